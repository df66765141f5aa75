from pathlib import Path
from typing import Annotated, Any

import typer

from headscope.cli.options import (
    BERT,
    Kind,
    ModelName,
    Over,
    Text,
    read_text,
)
from headscope.cli.terminal import one_line, working
from headscope.model.writing import check_output, write_file


def sweep(
    text: Text,
    answer: Annotated[str, typer.Option(help="One token, or a class.", show_default=False)],
    rival: Annotated[str, typer.Option(help="What it is weighed against.", show_default=False)],
    model: ModelName = BERT,
    method: Annotated[
        str | None, typer.Option(help="zero, mean or patch.", show_default="patch with a contrast, else zero")
    ] = None,
    corrupted_text: Annotated[str | None, typer.Option(help="The contrast text to patch into.")] = None,
    over: Over = None,
    kind: Kind = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every effect as JSON.")] = None,
) -> None:
    """Measure every head's effect on an answer, and list the strongest."""
    options: dict[str, Any] = {"method": method, "kind": kind, "over": over or "heads"}
    with working():
        check_output(output, model)
        import headscope
        from headscope.cli.drawing import ranking
        from headscope.model.analysis.formats import to_json

        result = headscope.run(read_text(text), model).sweep(
            answer, rival, corrupted_text=corrupted_text, **options
        )
        if output:
            write_file(output, to_json(result))
    typer.echo(f"{result.answer.label} leads {result.rival.label} by {result.baseline:+.3f} logits.")
    typer.echo(
        "Share restored by patching:" if result.corrupted_baseline is not None else "Change in that lead:"
    )
    typer.echo("\n".join(map(one_line, ranking(result.effects, "+.3f", 10, result.labels))))
