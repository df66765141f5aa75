from pathlib import Path
from typing import Annotated, Any

import typer

from headscope.cli.options import BERT, Kind, ModelName, Text, read_text
from headscope.cli.terminal import fail, working

SHOWN_NOTICES = 10


def sweep(
    text: Text,
    answer: Annotated[str, typer.Option(help="One token, or a class.", show_default=False)],
    rival: Annotated[str, typer.Option(help="What it is weighed against.", show_default=False)],
    model: ModelName = BERT,
    method: Annotated[
        str | None, typer.Option(help="zero, mean or patch.", show_default="patch with a contrast, else zero")
    ] = None,
    corrupted_text: Annotated[str | None, typer.Option(help="The contrast text to patch into.")] = None,
    kind: Kind = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every effect as JSON.")] = None,
) -> None:
    """Measure every head's effect on an answer, and list the strongest."""
    options: dict[str, Any] = {"method": method, "kind": kind}
    with working():
        import headscope
        from headscope.cli.drawing import ranking
        from headscope.model.analysis.formats import to_json

        result = headscope.run(read_text(text), model).sweep(
            answer, rival, corrupted_text=corrupted_text, **options
        )
        if output:
            output.write_bytes(to_json(result))
    typer.echo(f"{result.answer.label} leads {result.rival.label} by {result.baseline:+.3f} logits.")
    typer.echo(
        "Share restored by patching:" if result.corrupted_baseline is not None else "Change in that lead:"
    )
    typer.echo("\n".join(ranking(result.effects, "+.3f", 10)))


def scan(
    file: Annotated[
        Path, typer.Argument(help="One text a line, or a .csv, .tsv or .jsonl table.", show_default=False)
    ],
    model: ModelName = BERT,
    column: Annotated[
        str | None, typer.Option(help="The table's column.", show_default="text or sentence")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="For the Corpus page to open.", show_default="FILE.scan.json, here"
        ),
    ] = None,
) -> None:
    """Measure every head's roles over a corpus, and keep each head's strongest examples."""
    output = output or Path(f"{file.name}.scan.json")
    if not output.parent.is_dir() or output.is_dir() or output.resolve() == file.resolve():
        fail(f"The scan cannot be written to {output}. Name a new file in a folder that exists.")
    with working():
        file.open().close()  # before a model is loaded for nothing
        import headscope
        from headscope.cli.drawing import ranking
        from headscope.model.analysis.formats import to_json

        result = headscope.scan(file, model, column=column, scheduler=scheduler)
        output.write_bytes(to_json(result))
    typer.echo(f"{result.rows:,} rows scanned, {result.skipped.count:,} skipped, {result.cut.count:,} cut.")
    for name, role in result.roles.items():
        typer.echo(f"{name:<16} {'   '.join(ranking(role.scores, '.2f', 4))}")
    for notice in (*result.skipped.first[:SHOWN_NOTICES], *result.cut.first[:SHOWN_NOTICES]):
        typer.echo(f"Line {notice.line} {notice.reason}.", err=True)
    typer.echo(f"Wrote {output}. Open it on the Corpus page.", err=True)
