"""JSON Lines, and a JSON array. Each item is an object or a text."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from headscope.model.errors import InputError
from headscope.model.tables.source import FileSource
from headscope.model.tables.table import HEADER_SEARCH_ROWS, Record, Table, TableOptions, column_question


def looks_like_json(start: Sequence[str]) -> bool:
    return bool(
        re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^\n]*"\s*[,\]]\s*("|$)', "".join(start)[:5000])
    )


def read_json(source: FileSource, options: TableOptions) -> Table:
    # Skipping a comment or a Markdown fence here keeps an array below it from being read as JSON Lines.
    start = (line.strip() for line in islice(filter(str.strip, source.lines()), HEADER_SEARCH_ROWS))
    first = next((line for line in start if line.startswith(("[", "{", '"'))), "")
    if first == "{":
        raise InputError(
            f"{source.name} is one JSON object. Save its rows as an array, or as JSON Lines with one on each line."
        )
    if first.startswith("["):
        items = _array(source)
        return _table(source, "a JSON array", lambda: _records(enumerate(items, 1), options), options)
    return _table(source, "JSON Lines", lambda: _records(_lines(source), options), options)


def _table(
    source: FileSource, format: str, records: Callable[[], Iterator[Record]], options: TableOptions
) -> Table:
    columns = list({name: None for record in islice(records(), HEADER_SEARCH_ROWS) for name in record.cells})
    question = column_question(source.name, columns, options) if columns else None
    return Table(source.name, format, columns, options.find(columns), records, question, layout="json")


def _array(source: FileSource) -> list[object]:
    text = source.text()
    try:
        return list(json.loads(text))
    except (ValueError, RecursionError) as error:
        place = (
            f" at line {error.lineno:,}, column {error.colno:,}"
            if isinstance(error, json.JSONDecodeError)
            else ""
        )
        raise InputError(
            f"{source.name} holds a JSON array, but is not JSON{place}. Mend it, or set read_as to lines."
        ) from None


def _lines(source: FileSource) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                yield number, error


def _records(items: Iterator[tuple[int, object]], options: TableOptions) -> Iterator[Record]:
    for number, item in items:
        if isinstance(item, Exception):
            yield Record(number, {}, "is not JSON")
        elif isinstance(item, dict):
            yield Record(
                number, {name.encode(errors="replace").decode(): cell for name, cell in item.items()}
            )
        else:
            yield Record(number, {options.column or "text": item})
