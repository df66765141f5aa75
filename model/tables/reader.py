"""Chooses a file's format, from its first bytes, its first lines and its name."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

from headscope.model.errors import InputError
from headscope.model.tables.conllu import looks_like_conllu, read_conllu
from headscope.model.tables.delimited import looks_delimited, read_delimited
from headscope.model.tables.excel import read_excel
from headscope.model.tables.grid import first_lines
from headscope.model.tables.json_records import looks_like_json, read_json
from headscope.model.tables.parquet import read_parquet
from headscope.model.tables.source import FileSource
from headscope.model.tables.table import Layout, Record, Table, TableOptions, column_question

_LAYOUTS: dict[str, Layout] = {
    ".csv": "table",
    ".tsv": "table",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".conllu": "conllu",
}
_SAVE_AGAIN = "Save it as .xlsx or CSV UTF-8."
_UNPACK = "Unpack it first; only gzip is read as it is."
_NOT_READ = {
    **dict.fromkeys(
        (".xls", ".xlsb", ".ods", ".numbers"), f"a kind of workbook that is not read. {_SAVE_AGAIN}"
    ),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"), f"an archive. {_UNPACK}"),
    **dict.fromkeys(
        (".docx", ".doc", ".odt", ".pdf"), "a document. Save its text as UTF-8, one text a line."
    ),
}


class FileRequest(TableOptions):
    """A request that carries a file, as text or as bytes."""

    file: str | None = None
    """The file's bytes in base64, in place of its text: for gzip, Parquet and Excel."""
    name: str = Field("corpus.txt", max_length=300)
    """The file's name, whose ending says what it holds."""

    def file_amounts(self, text: str) -> dict[str, float]:
        """What can be counted without reading the rows, which is what takes time."""
        return {
            "scan_characters": len(text) + len(self.file or "") * 3 // 4,
            "scan_lines": max(map(text.count, "\r\n")),
        }

    def open_table(self, text: str) -> Table:
        if self.file is not None and text:
            raise InputError("Send the file once: as text, or in “file”.")
        source = (
            FileSource.of_text(text, self.name)
            if self.file is None
            else FileSource.of_base64(self.file, self.name)
        )
        return read_table(source, self)


def read_table(source: FileSource, options: TableOptions) -> Table:
    if what := _NOT_READ.get(source.suffix):
        raise InputError(f"{source.name} is {what}")
    start = source.start()
    if start.startswith(b"PK\x03\x04") or source.suffix in (".xlsx", ".xlsm"):
        return read_excel(source, options)
    if options.sheet is not None:
        raise InputError(f"{source.name} is not an Excel workbook, so it has no sheets. Leave sheet out.")
    if start.startswith(b"PAR1\x15") or source.suffix == ".parquet":
        return read_parquet(source, options)
    readers = {"lines": _read_lines, "table": read_delimited, "json": read_json, "conllu": read_conllu}
    table = readers[options.read_as or _layout(source, options)](source, options)
    if table.question and not options.read_as and table.layout == "table":
        return replace(table, question=f"{table.question} If each line is one text, set read_as to lines.")
    return table


def _layout(source: FileSource, options: TableOptions) -> Layout:
    start, named = first_lines(source.lines(), options), _LAYOUTS.get(source.suffix)
    if looks_like_conllu(start):
        return "conllu"
    if looks_like_json(start):
        return "json"
    if named:
        return named
    has_columns = options.column or options.header is not None or options.quoted is not None
    return "table" if has_columns or looks_delimited(start, options) else "lines"


def _read_lines(source: FileSource, options: TableOptions) -> Table:
    def records() -> Iterator[Record]:
        return (
            Record(number, {"text": line}) for number, line in enumerate(source.lines(), 1) if line.strip()
        )

    question = column_question(source.name, ["text"], options)
    return Table(source.name, "one text a line", ["text"], "text", records, question, layout="lines")
