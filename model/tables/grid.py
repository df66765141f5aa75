"""From rows of cells, as in a CSV file or a sheet, to a table: where its header is, and which column is read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from headscope.model.errors import InputError
from headscope.model.tables.table import (
    HEADER_SEARCH_ROWS,
    Record,
    Table,
    TableOptions,
    column_question,
    quote,
)

MOST_COLUMNS = 16_384  # as in Excel


class Line(NamedTuple):
    number: int
    cells: Sequence[str]

    @property
    def width(self) -> int:
        """The number of cells, without the empty ones that spreadsheets add at the end."""
        return max((place for place, cell in enumerate(self.cells, 1) if cell.strip()), default=0)

    @property
    def could_be_header(self) -> bool:
        return self.width > 0 and all(_is_name(cell.strip()) for cell in self.cells if cell.strip())


def _is_name(cell: str) -> bool:
    """Neither a number nor a sentence."""
    return not cell[0].isdigit() and cell[-1] not in '.!?。"”' and len(cell.split()) <= 3 and len(cell) <= 40


def first_lines[T](lines: Iterator[T], options: TableOptions) -> list[T]:
    return list(islice(lines, HEADER_SEARCH_ROWS + (options.header or 0)))


def named_header(top: Sequence[Line], options: TableOptions) -> Line | None:
    """The first line that holds the column's name, unless the name is only a value there."""
    for index, line in enumerate(top):
        if (name := options.find(line.cells)) is None or options.header not in (None, line.number):
            continue
        if options.header:
            return line
        above = takewhile(lambda each: each.width, reversed(top[:index]))
        if any(each.width >= max(2, line.width) and each.could_be_header for each in above):
            return None
        recurs = any(name in each.cells and each.cells != line.cells for each in top)
        last = line.cells[line.width - 1].strip()
        is_prose = name.startswith(" ") or (" " in last and last.endswith((".", "!")))
        if line.could_be_header or not (recurs or is_prose):
            return line
    return None


def _likely_header(top: Sequence[Line], options: TableOptions) -> Line | None:
    """Where no line holds the column's name: the first line that is as wide as the table, if it holds names."""
    if options.header is not None:
        return next((line for line in top if line.number == options.header), None)
    if not (filled := [line for line in top if line.width]):
        return None
    widths = Counter(line.width for line in filled)
    width = max(widths, key=lambda each: (each > 1, widths[each], each))
    first, *rest = filled[next(index for index, line in enumerate(filled) if line.width >= width) :]
    if width == 1 and 2 * sum(line.could_be_header for line in rest) >= len(rest):
        return None  # a list of words or short phrases
    return first if first.could_be_header else None


def grid_table(
    name: str,
    format: str,
    lines: Callable[[], Iterator[Line]],
    top: Sequence[Line],
    options: TableOptions,
    too_wide: str = "has more cells than the header",
) -> Table:
    if wide := next((line for line in top if len(line.cells) > MOST_COLUMNS), None):
        raise InputError(
            f"Line {wide.number} of {name} has more than {MOST_COLUMNS:,} cells. "
            "If it is one text, set read_as to lines."
        )
    header = named_header(top, options) or _likely_header(top, options)
    width = max((line.width for line in top), default=0) or 1
    names = _distinct(header.cells) if header else [str(place + 1) for place in range(width)]
    columns = list(filter(None, names))

    def records() -> Iterator[Record]:
        for line in lines():
            if header and (line.number <= header.number or line.cells == header.cells):
                continue  # joined files repeat their header
            if filled := line.width:
                cells = {name: cell for name, cell in zip(names, line.cells, strict=False) if name}
                yield Record(line.number, cells, too_wide if filled > len(names) else None)

    column, question = options.find(columns), column_question(name, columns, options)
    if question and len(columns) == 1 and not options.column and (not header or options.header):
        column, question = columns[0], None
    elif question and not header:
        question = (
            f"{name} seems to have no header, so its columns go by their numbers, from 1 to {width}. "
            "Name the column to read, or the header's line."
        )
    elif question and options.header is None:
        question += (
            f" If line {header and header.number} is not the header, set header to the line that is, or to 0."
        )
    elif column and not options.column and f"{column} (2)" in columns:
        question = f"{name} has two columns {quote(column)}. Name the one to read: that, or {quote(f'{column} (2)')}."
    return Table(name, format, columns, column, records, question, header=header.number if header else 0)


def _distinct(cells: Sequence[str]) -> list[str]:
    """A name that comes again gets a number, so that no column hides another."""
    seen: Counter[str] = Counter()
    names = []
    for name in (cell.replace("\xa0", " ").strip() for cell in cells):
        seen[name] += 1
        names.append(f"{name} ({seen[name]})" if name and seen[name] > 1 else name)
    return names
