"""Opens the files that Python and the command line name."""

import warnings
from pathlib import Path
from typing import Any

from headscope.model.errors import InputError
from headscope.model.progress import report
from headscope.model.tables.reader import read_table
from headscope.model.tables.source import FileSource
from headscope.model.tables.table import Table, TableOptions

_PACKAGE = str(Path(__file__).parent)


def open_table(path: str | Path, **options: Any) -> Table:
    """Every row is read once, so that a fault late in the file is found before the long work."""
    table = read_table(FileSource.of_path(Path(path)), TableOptions(**options))
    for done, _ in enumerate(table.rows()):
        if done % 10_000 == 0:
            report("Reading", done, 0)
    return table


def table_of(file: str | Path | Table, **options: Any) -> Table:
    """Open the file as a table, and warn if it could also be read in another way."""
    if isinstance(file, Table):
        return file
    table = open_table(file, **options)
    for note in table.notes:
        warnings.warn(note, skip_file_prefixes=(_PACKAGE,), stacklevel=2)
    return table


def refuse_options(options: dict[str, Any]) -> None:
    """Raise an error if options for reading a file were given for rows that come from no file."""
    if given := [name for name, value in TableOptions(**options) if value is not None]:
        raise InputError(f"{given[0]} says how to read a table's file, and this is none. Leave it out.")
