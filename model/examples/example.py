"""One example of a behaviour, and how a row of a table becomes one."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

import regex
from pydantic import ConfigDict, Field, StrictInt, ValidationError, model_validator

from headscope.model.corpus.notices import Notice
from headscope.model.errors import invalid_field
from headscope.model.schema import Index, Request
from headscope.model.tables.table import Row

Cell = Annotated[str, Field(min_length=0)] | bool | int | float | None
MARK = regex.compile(r"(?<![\w\])])\[([^\[\]\n]{1,200})\]\((\w{1,40})\)")  # as in: because [she](pronoun) was
# In a file, columns with these names are the user's own, and must not overwrite the fields below.
_RENAMED = {"line": "line_", "position": "position_", "text": "text_"}


class Example(Request):
    """Any further field is a column, to group by or to name a span."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Annotated[str, Field(min_length=0)], Cell]

    text: str = ""
    """`[she](pronoun)` marks a span and names it."""
    corrupted_text: str | None = None
    """The contrast: a text of as many tokens, for which the model should lean to the rival."""
    answer: str | StrictInt | None = None
    """One or more tokens, a class name, or the id of either."""
    rival: str | StrictInt | None = None
    position: Index | None = None
    """As in `/sweep`."""
    text_pair: str | None = None
    target: str | None = None
    line: int | None = Field(None, ge=0, lt=2**53)
    """The number by which messages name it. By default its place in the list, from 1."""

    @model_validator(mode="before")
    @classmethod
    def _with_usual_names(cls, fields: Any) -> Any:
        """`contrast` is `corrupted_text`, and a header may have capitals and spaces."""
        return (
            {_field(str(name)): cell for name, cell in fields.items()} if isinstance(fields, dict) else fields
        )

    def column(self, name: str) -> str | None:
        value = getattr(self, name) if name in Example.model_fields else (self.model_extra or {}).get(name)
        return None if value is None or value == "" else str(value)

    def columns(self) -> list[str]:
        """The names of the columns that it can be grouped by."""
        return [name for name in ("answer", "rival", *(self.model_extra or {})) if self.column(name)]

    def size(self) -> int:
        """About how many tokens the model reads."""
        text = max(self.text, self.corrupted_text or "", key=len)
        return len(f"{text}{self.text_pair or ''}{self.target or ''}{self.answer}".encode()) // 4 + 1


def unmarked(text: str) -> tuple[str, dict[str, list[range]]]:
    """The text without its marks, and the characters that each name stands for there."""
    spans: dict[str, list[range]] = {}
    removed = 0
    for mark in MARK.finditer(text):
        start = mark.start() - removed
        spans.setdefault(mark[2], []).append(range(start, start + len(mark[1])))
        removed += len(mark[0]) - len(mark[1])
    return MARK.sub(r"\1", text), spans


def from_rows(rows: Iterable[Row]) -> Iterator[Example | Notice]:
    for line, text, problem, cells in rows:
        fields = {_RENAMED.get(_field(name), name): cell for name, cell in cells.items()}
        yield Notice(line=line, reason=problem) if problem else from_fields(fields | {"text": text}, line)


def from_fields(fields: Mapping[Any, Any], line: int) -> Example | Notice:
    """Cells that are empty or NaN, or that hold a list or an object, are left out."""
    given = {
        name: cell if isinstance(cell, str | int | float) else str(cell)
        for name, cell in fields.items()
        if name != "" and not isinstance(cell, list | dict | None) and cell != "" and cell == cell
    }
    try:
        return Example.model_validate({"line": line} | given)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        return Notice(line=line, reason=f"cannot be read: {invalid_field(error, error['loc'][:1])[:-1]}")


def _field(name: str) -> str:
    plain = name.strip().casefold().replace(" ", "_")
    return (
        "corrupted_text" if plain == "contrast" else plain if plain in Example.model_fields else name.strip()
    )
