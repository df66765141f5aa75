"""CSV and TSV: which character separates the cells, and whether quotes enclose them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, zip_longest

from headscope.model.errors import InputError
from headscope.model.tables.grid import Line, first_lines, grid_table, named_header
from headscope.model.tables.source import MOST_IN_MEMORY, FileSource
from headscope.model.tables.table import Table, TableOptions

_DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}

csv.field_size_limit(
    max(csv.field_size_limit(), MOST_IN_MEMORY)
)  # the module has only this one, global limit


def read_delimited(source: FileSource, options: TableOptions) -> Table:
    start = first_lines(source.lines(), options)
    found = _delimiter(start, options)
    delimiter = found or ("\t" if source.suffix == ".tsv" else ",")
    quoted = options.quoted
    notes: tuple[str, ...] = ()
    if quoted is None and delimiter == "\t":
        quoted, notes = _tsv_quoting(source, _split(start, delimiter), options)

    def lines() -> Iterator[Line]:
        try:
            for number, cells in _parsed(source.lines(), delimiter, quoted is not False, bool(found)):
                # With one column, a comma can only be part of the text.
                yield Line(number, cells if found else [delimiter.join(cells)])
        except _QuoteError as error:
            raise InputError(
                f"{source.name} cannot be read from line {error.args[0]:,} on, where a quote is not closed at the "
                "end of its cell. Mend it, or turn “quoted” off if quotes are part of the text."
            ) from None

    format = f"a table with {_DELIMITERS[found]} between its cells" if found else "a table of one column"
    too_wide = f"has more cells than the header; {_DELIMITERS[delimiter]} in a text need quotes around it"
    table = grid_table(source.name, format, lines, first_lines(lines(), options), options, too_wide)
    has_quotes = quoted is not None or any('"' in line for line in start)
    return replace(table, layout="table", quoted=quoted is not False if has_quotes else None, notes=notes)


def looks_delimited(start: Sequence[str], options: TableOptions) -> bool:
    """Whether these first lines of a text file are a table's. Prose has commas too, but with spaces after them."""
    for delimiter in _DELIMITERS:
        top = [line for line in _split(start, delimiter) if line.width]
        header = named_header(top, options) or next(iter(top), None)
        below = [line for line in top if header and line.number > header.number]
        if not header or not below or not _looks_like_cells(header):
            continue
        fitting = sum(len(line.cells) == len(header.cells) for line in below) / len(below)
        if options.find(header.cells) is not None and fitting >= 0.5:
            return True
        if fitting == 1 and (header.could_be_header or (delimiter == "\t" and header.cells[0].strip())):
            return True
    return False


def _delimiter(start: Sequence[str], options: TableOptions) -> str | None:
    """The delimiter that reveals a header, or else the one that splits most lines alike. None for one column."""
    tops = {delimiter: _split(start, delimiter) for delimiter in _DELIMITERS}
    headers = {each: header for each, top in tops.items() if (header := named_header(top, options))}
    alike = {delimiter: _split_alike(top) for delimiter, top in tops.items()}
    commonest = max(alike, key=alike.__getitem__)
    if not headers:
        return commonest if alike[commonest] else None
    best = min(headers, key=lambda each: (headers[each].number, -len(headers[each].cells)))
    return best if len(headers[best].cells) > 1 else None


def _split_alike(top: Sequence[Line]) -> int:
    """How many lines have as many cells as the next, not counting prose."""
    lines = [line for line in top if line.width]
    if len({len(line.cells) for line in lines}) == 1 and len(lines[0].cells) > 1:
        return len(lines) + any(map(_looks_like_cells, lines))
    return sum(
        _looks_like_cells(one) and _looks_like_cells(two) and len(one.cells) == len(two.cells)
        for one, two in pairwise(lines)
    )


def _looks_like_cells(line: Line) -> bool:
    """Whether it has several cells, and the second follows its delimiter at once."""
    return len(line.cells) > 1 and not line.cells[1].startswith(" ")


def _split(start: Sequence[str], delimiter: str) -> list[Line]:
    """Split each line separately, so that a stray quote cannot affect the next."""
    lines = (line.replace(f'{delimiter} "', f'{delimiter}"') for line in start)
    return [
        Line(number, next(csv.reader([line], delimiter=delimiter), []))
        for number, line in enumerate(lines, 1)
    ]


class _QuoteError(Exception):
    """Its argument is the line on which the row began."""


def _parsed(lines: Iterable[str], delimiter: str, quoted: bool, trim: bool = True) -> Iterator[Line]:
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar='"' if quoted else None, skipinitialspace=trim, strict=True
    )
    number = 1
    try:
        for cells in reader:
            yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error:
        raise _QuoteError(number) from None


def _tsv_quoting(
    source: FileSource, top: Sequence[Line], options: TableOptions
) -> tuple[bool | None, tuple[str, ...]]:
    """Spreadsheets quote a TSV's cells and research data does not, so the whole file is read in both ways.

    Returns None where they agree, and a note where both fit.
    """
    header = named_header(top, options) or max(top, key=lambda line: len(line.cells), default=Line(0, []))

    def read(quoted: bool) -> Iterator[Line]:
        return _parsed(source.lines(), "\t", quoted)

    def measure(quoted: bool) -> tuple[int, int]:
        """The rows that are not as wide as the header, and all rows."""
        misfits = rows = 0
        for line in read(quoted):
            rows += 1
            misfits += (
                line.number > header.number and bool(line.cells) and len(line.cells) != len(header.cells)
            )
        return misfits, rows

    with suppress(_QuoteError):
        differing = next((one for one, other in zip_longest(read(False), read(True)) if one != other), None)
        if differing is None:
            return None, ()
        (misfits, rows), (plain_misfits, lines) = measure(True), measure(False)
        if differing.number <= header.number or (plain_misfits and not misfits):
            return True, ()
        if misfits and not plain_misfits:
            return False, ()
        quoted = misfits < plain_misfits or rows == lines  # where both fit, lines are never merged
        return quoted, (_ambiguity_note(source.name, differing.number, quoted),)
    return False, ()


def _ambiguity_note(name: str, line: int, quoted: bool) -> str:
    taken = (
        "They are taken to enclose cells, as spreadsheets write them. Turn “quoted” off to keep them in the text."
        if quoted
        else "They are kept in the text, and each line is a row. Turn “quoted” on if a spreadsheet wrote the file."
    )
    return f"The quotes in {name} can be read in two ways, first on line {line:,}. {taken}"
