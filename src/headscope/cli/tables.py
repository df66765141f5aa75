"""The options that say how a table is read, and what is printed about it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from headscope.cli.terminal import tell

if TYPE_CHECKING:
    from headscope.model.tables.table import Table

_PANEL = "Reading a table"

Column = Annotated[
    str | None,
    typer.Option(help="The column of texts.", show_default="text or sentence", rich_help_panel=_PANEL),
]
Header = Annotated[int | None, typer.Option(help="The header's line, or 0 for none.", rich_help_panel=_PANEL)]
Quoted = Annotated[
    bool | None,
    typer.Option(help="Whether quotes enclose cells, or are part of the text.", rich_help_panel=_PANEL),
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of an Excel workbook.", rich_help_panel=_PANEL)]
ReadAs = Annotated[
    Literal["lines", "table", "json", "conllu"] | None,
    typer.Option(help="In place of what the file's name and first lines say.", rich_help_panel=_PANEL),
]


def announced_table(path: Path, **options: Any) -> Table:
    """Says how the file is read before the long work, so that a wrong reading can be stopped."""
    from headscope.api.tables import open_table

    table = open_table(path, **options)
    first = next((row.text for row in table.rows() if not row.problem), "")
    tell(table.description() + f" The first text is “{first[:80]}{'…' * (len(first) > 80)}”." * bool(first))
    for note in table.notes:
        tell(note)
    return table
