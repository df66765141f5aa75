"""Excel workbooks, through openpyxl. Cells become text, as they would in a CSV file."""

import warnings
import zipfile
from dataclasses import replace
from datetime import datetime, time
from functools import partial
from itertools import chain

from headscope.model.errors import HeadscopeError, InputError, LimitError, missing_extra
from headscope.model.tables.grid import Line, first_lines, grid_table
from headscope.model.tables.source import FileSource
from headscope.model.tables.table import Table, TableOptions, listed, quote

_CELL_BYTES = 8  # what even an empty cell takes in memory
# openpyxl takes about 6 µs for each XML element, and a server knows a workbook's rows only after reading it.
# This many, in a request, still lets it refuse too many rows within a second.
MOST_ELEMENTS = 100_000


def read_excel(source: FileSource, options: TableOptions) -> Table:
    tables = {
        sheet: grid_table(
            source.name, "a workbook", partial(iter, lines), first_lines(iter(lines), options), options
        )
        for sheet, lines in _sheets(source, options.sheet).items()
    }
    if not (names := list(tables)):
        raise InputError(f"{source.name} has no sheet with anything on it.")
    if options.sheet is not None and options.sheet not in tables:
        raise InputError(f"{source.name} has no sheet {quote(options.sheet)}; it has {listed(names)}.")
    fitting = [name for name, table in tables.items() if table.header and not table.question]
    sheet = options.sheet or (fitting or names)[0]
    table = replace(tables[sheet], sheet=sheet, sheets=names)
    if options.sheet is None and len(names) > 1 and len(fitting) != 1:
        return replace(
            table, question=f"{source.name} has the sheets {listed(names)}. Name the sheet to read."
        )
    return table


def _sheets(source: FileSource, named: str | None) -> dict[str, list[Line]]:
    """The lines of each sheet that is not empty. A hidden sheet is read only if it is named."""
    try:
        import openpyxl
        from openpyxl.utils.escape import unescape
    except ImportError:
        raise missing_extra(f"{source.name} is an Excel workbook, which", "excel") from None

    sheets: dict[str, list[Line]] = {}
    size = rows = 0
    # openpyxl warns about styles that it does not know.
    with source.open() as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_archive(source, zipfile.ZipFile(file))
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False):
                if sheet.sheet_state != "visible" and sheet.title != named:
                    continue
                sheet.reset_dimensions()  # some programs state a wrong size
                lines, blank = list[Line](), False
                for number, values in enumerate(sheet.values, 1):
                    cells = ["" if value is None else unescape(_text(value)) for value in values]
                    size, rows = size + _CELL_BYTES * (len(cells) + 1) + sum(map(len, cells)), rows + 1
                    _check_size(source, size, rows)
                    if any(cells) or not blank:
                        lines.append(Line(number, cells))
                    blank = not any(cells)
                if any(chain.from_iterable(line.cells for line in lines)):
                    sheets[sheet.title] = lines
        except HeadscopeError:
            raise
        except Exception:  # openpyxl has no error of its own for a damaged file
            raise source.damaged("Excel workbook (.xlsx)") from None
    return sheets


def _check_archive(source: FileSource, archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that is too large, without parsing any of it."""
    _check_size(source, sum(part.file_size for part in archive.infolist()))
    if not source.in_request:
        return
    parts = (archive.read(part) for part in archive.infolist() if not part.filename.startswith("xl/media/"))
    if sum(xml.count(b"<") - xml.count(b"</") for xml in parts) > MOST_ELEMENTS:
        raise LimitError(
            f"{source.name} has more than {MOST_ELEMENTS:,} XML elements, or about 30,000 cells, which is the "
            "most for a workbook in a request. Save it as CSV, or use `headscope scan` or `headscope experiment`."
        )


def _check_size(source: FileSource, size: int, rows: int = 0) -> None:
    source.check_unpacked(size, rows)
    source.check_in_memory(size, f"Unpacked, {source.name}")


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value).upper() if isinstance(value, bool) else str(value)
