from pathlib import Path
from typing import Annotated

import typer

from headscope.cli.options import (
    BERT,
    ModelName,
    Scheduler,
)
from headscope.cli.tables import Column, Header, Quoted, ReadAs, Sheet, announced_table
from headscope.cli.terminal import echo_notices, tell, working
from headscope.model.writing import check_output, write_file


def scan(
    file: Annotated[
        Path, typer.Argument(help="Lines, CSV, TSV, JSON, CoNLL-U, Parquet or Excel.", show_default=False)
    ],
    model: ModelName = BERT,
    column: Column = None,
    header: Header = None,
    quoted: Quoted = None,
    sheet: Sheet = None,
    read_as: ReadAs = None,
    scheduler: Scheduler = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="For the Corpus page to open.", show_default="FILE.scan.json, here"
        ),
    ] = None,
) -> None:
    """Measure every head's roles over a corpus, and keep each head's strongest examples."""
    output = output or Path(f"{file.name}.scan.json")
    with working():
        check_output(output, model, file)
        table = announced_table(
            file, column=column, header=header, quoted=quoted, sheet=sheet, read_as=read_as
        )
        import headscope
        from headscope.cli.drawing import ranking
        from headscope.model.analysis.formats import to_json

        result = headscope.scan(table, model, scheduler=scheduler)
        write_file(output, to_json(result))
    typer.echo(f"{result.rows:,} rows scanned, {result.skipped.count:,} skipped, {result.cut.count:,} cut.")
    for name, role in result.roles.items():
        typer.echo(f"{name:<16} {'   '.join(ranking(role.scores, '.2f', 4))}")
    echo_notices(result.skipped)
    echo_notices(result.cut)
    tell(f"Wrote {output}. Open it on the Corpus page.")
