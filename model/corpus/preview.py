"""How a file is read, with its first rows, so that the user can check it and choose the column."""

from itertools import islice

from headscope.model.analysis.registry import analysis
from headscope.model.corpus.notices import Notice, Notices
from headscope.model.schema import Result
from headscope.model.tables.reader import FileRequest
from headscope.model.tables.table import Layout, Record, Table

SHOWN_ROWS = 5
SHOWN_COLUMNS = 100
SHOWN_CHARACTERS = 300
COUNTED_ROWS = 100_000


class CorpusRequest(FileRequest):
    text: str = ""
    """The whole corpus file."""

    def amounts(self) -> dict[str, float]:
        return self.file_amounts(self.text)

    def table(self) -> Table:
        return self.open_table(self.text)


class ShownRow(Result):
    line: int
    cells: list[str]
    """One for each column. A long one ends in `…`."""


class TablePreview(Result):
    description: str
    question: str | None
    """What must be settled before the file can be used, such as which column to read."""
    notes: list[str]
    """Where another reading would fit too."""
    columns: list[str]
    first: list[ShownRow]
    rows: int
    """Counted up to 100,000."""
    skipped: Notices
    column: str | None
    """This and the next four are as the file was read, and null where they do not apply to it."""
    header: int | None
    quoted: bool | None
    sheet: str | None
    read_as: Layout | None
    sheets: list[str]


@analysis("corpus/read", example={"text": "id,message\n1,Birds sing.", "column": "message"})
def read(request: CorpusRequest) -> TablePreview:
    """How a corpus or a table of examples is read, with its columns and its first rows."""
    table = request.table()
    columns = [
        name for place, name in enumerate(table.columns) if place < SHOWN_COLUMNS or name == table.column
    ]
    first, skipped, rows = list[ShownRow](), list[Notice](), 0
    for record in islice(table.records(), COUNTED_ROWS):
        rows += 1
        if rows <= SHOWN_ROWS:
            first.append(ShownRow(line=record.line, cells=[_shown(record, name) for name in columns]))
        if not table.question and (problem := table.row_of(record).problem):
            skipped.append(Notice(line=record.line, reason=problem))
    return TablePreview(
        description=table.description(),
        question=table.question,
        notes=list(table.notes),
        columns=columns,
        first=first,
        rows=rows,
        skipped=Notices.of(skipped),
        column=table.column,
        header=table.header,
        quoted=table.quoted,
        sheet=table.sheet,
        read_as=table.layout,
        sheets=list(table.sheets),
    )


def _shown(record: Record, column: str) -> str:
    cell = record.cells.get(column)
    text = "" if cell is None else str(cell).strip().encode(errors="replace").decode()
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…"
