"""What a file of any format is read into, and the choices that say how to read it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import Field

from headscope.model.errors import InputError
from headscope.model.schema import Request
from headscope.model.text.tokens import visible

Layout = Literal["lines", "table", "json", "conllu"]
HEADER_SEARCH_ROWS = 30  # rows in which the header is looked for; a title and notes may stand above it
USUAL_NAMES = ("text", "sentence")


class TableOptions(Request):
    column: str | None = Field(None, max_length=300)
    """The column of texts; by default `text` or `sentence`. Without a header they are `1`, `2` and so on."""
    header: int | None = Field(None, ge=0, le=1000)
    """The line that names the columns, or 0 if none does."""
    quoted: bool | None = None
    """Whether quotes enclose cells, as spreadsheets write them, or are part of the text."""
    sheet: str | None = Field(None, max_length=300)
    """Which sheet of an Excel workbook to read."""
    read_as: Layout | None = None
    """For a text file whose name and first lines would have it read in another way."""

    def find(self, names: Iterable[str]) -> str | None:
        """Which of these names is the column of texts."""
        known = {name.strip().casefold(): name for name in reversed(list(names))}
        wanted = [self.column.strip().casefold()] if self.column else USUAL_NAMES
        return next((known[name] for name in wanted if name in known), None)


class Row(NamedTuple):
    line: int
    text: str
    problem: str | None = None  # why it cannot be used
    cells: Mapping[str, object] = {}  # in a table, the row's other columns


class Record(NamedTuple):
    """A row before its column of texts is chosen."""

    line: int
    cells: Mapping[str, object]
    problem: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    format: str  # in words, such as "a Parquet file"
    columns: Sequence[str]
    column: str | None
    records: Callable[[], Iterator[Record]]
    question: str | None = None  # what the user must settle before there are rows
    notes: tuple[str, ...] = ()  # where another reading would fit too
    layout: Layout | None = None  # these four are None where they do not apply to the format
    header: int | None = None
    quoted: bool | None = None
    sheet: str | None = None
    sheets: Sequence[str] = ()

    def rows(self) -> Iterator[Row]:
        if self.question:
            raise InputError(self.question)
        return map(self.row_of, self.records())

    def row_of(self, record: Record) -> Row:
        others = {name: _plain(cell) for name, cell in record.cells.items()}
        text = others.pop(self.column or "", None)
        if record.problem or not (isinstance(text, str) and text):
            return Row(record.line, "", record.problem or "has no text")
        return Row(record.line, text, None, others)

    def description(self) -> str:
        parts = [f"{self.name} is read as {self.format}"]
        if self.sheet is not None:
            parts.append(f"from the sheet {quote(self.sheet)}")
        if self.header is not None:
            parts.append(f"with its header on line {self.header}" if self.header else "with no header")
        chosen = self.column and not self.question and len(self.columns) > 1
        return f"{', '.join(parts)}." + (
            f" The texts are in the column {quote(self.column or '')}." * bool(chosen)
        )


def column_question(name: str, columns: Sequence[str], options: TableOptions) -> str | None:
    if options.find(columns) is not None:
        return None
    wanted = " or ".join(map(quote, [options.column] if options.column else USUAL_NAMES))
    return f"{name} has no column {wanted}; it has {listed(columns)}. Name the column to read."


def quote(name: str) -> str:
    """A name from a file, without the control characters that a terminal would obey."""
    return f"“{' '.join(map(visible, name[:40].split()))}”"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 12:,} more" * (len(names) > 12)
    return ", ".join(map(quote, names[:12])) + more or "none"


def _plain(cell: object) -> object:
    """Trim a text, and replace lone surrogates, which JSON allows but UTF-8 cannot encode."""
    return (
        cell.encode(errors="replace").decode().replace("\xa0", " ").strip() if isinstance(cell, str) else cell
    )
