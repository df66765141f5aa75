"""Read a corpus row by row: lines of text, one column of a CSV file, or one field of JSON Lines."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import NamedTuple

from headscope.model.errors import InputError

HEADER_WITHIN = 30  # lines; a title and notes may stand above it
_USUAL_NAMES = ("text", "sentence")
_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    line: int
    text: str
    problem: str | None = None  # why it cannot be used
    cells: Mapping[str, object] = {}  # in a table, the row's other columns


def read_file(path: Path, column: str | None = None) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig", newline=None) as file:
        try:
            yield from read_lines(file, path.name, column)
        except UnicodeDecodeError:
            raise _not_text(path.name) from None


def read_whole(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise _not_text(path.name) from None


def read_lines(lines: Iterable[str], name: str, column: str | None = None) -> Iterator[Row]:
    """The file's name says what it is. Blank lines are not rows."""
    suffix, lines = PurePath(name).suffix.lower(), _checked(lines, name)
    if suffix in (".csv", ".tsv"):
        return _table(lines, name, column)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json_lines(lines, name, column)
    if column:
        raise InputError(
            f"{name} is read as one text a line, so it has no columns. Name a table .csv or .jsonl."
        )
    return (Row(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())


def _not_text(name: str) -> InputError:
    return InputError(f"{name} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, “CSV UTF-8”).")


def _checked(lines: Iterable[str], name: str) -> Iterator[str]:
    for line in lines:
        if "\0" in line:
            raise _not_text(name)
        yield line.lstrip("\ufeff").replace("\xa0", " ")  # joined files have a byte order mark at each seam


def _find(names: Iterable[str], column: str | None) -> str | None:
    known = {name.strip().casefold(): name for name in reversed(list(names))}
    return next(
        (known[each] for each in ([column.strip().casefold()] if column else _USUAL_NAMES) if each in known),
        None,
    )


def _no_column(name: str, column: str | None, names: Iterable[str]) -> InputError:
    wanted = f"“{column}”" if column else " or ".join(f"“{each}”" for each in _USUAL_NAMES)
    listed = ", ".join(f"“{each.strip()[:30]}”" for each in islice(names, 12))
    return InputError(
        f"{name} has no column {wanted}; it begins with {listed or 'nothing'}. Name the column to read."
    )


def _table(lines: Iterator[str], name: str, column: str | None) -> Iterator[Row]:
    """The header is the first line that holds the column's name; it also shows the delimiter."""
    top = list(islice(lines, HEADER_WITHIN))
    headers = (
        (number, delimiter, cells)
        for number, line in enumerate(top, 1)
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True)
        if _find(cells := next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), column)
    )
    if (header := next(headers, None)) is None:
        first = next((line for line in top if line.strip()), "")
        raise _no_column(name, column, filter(str.strip, first.split(max(_DELIMITERS, key=first.count))))
    above, delimiter, names = header
    at = names.index(_find(names, column) or "")
    table = csv.reader(
        chain(top[above:], lines), delimiter=delimiter, skipinitialspace=len(names) > 1, strict=True
    )
    line = above + 1
    try:
        for cells in table:
            if len(names) == 1:  # with one column, a comma can only be part of the text
                cells = [delimiter.join(cells)]
            if any(map(str.strip, cells[len(names) :])):
                yield Row(
                    line,
                    "",
                    f"has more cells than the header; a “{delimiter}” in a text needs quotes around it",
                )
            elif any(map(str.strip, cells)) and cells != names:
                text = cells[at].strip() if at < len(cells) else ""
                others = {name: cell for name, cell in zip(names, cells, strict=False) if name != names[at]}
                yield Row(line, text, None if text else "has no text", others)
            line = above + table.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name} cannot be read from line {line} on: {error}. Check the quotes there."
        ) from None


def _json_lines(lines: Iterator[str], name: str, column: str | None) -> Iterator[Row]:
    started = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if not started and (line.lstrip().startswith("[") or line.strip() == "{"):
            raise InputError(
                f"{name} is one JSON document. Save it as JSON Lines, with one object on each line."
            )
        try:
            record = json.loads(line)
        except ValueError, RecursionError:
            yield Row(number, "", "is not JSON")
            continue
        others = {}
        if isinstance(record, dict):
            if (key := _find(record, column)) is None and not started:
                raise _no_column(name, column, record)
            others, record = record, record.pop(key, None)
        started = True
        usable = isinstance(record, str) and record.strip()
        yield (
            Row(number, record.encode(errors="replace").decode().replace("\xa0", " ").strip(), None, others)
            if usable
            else Row(number, "", "has no text")
        )
