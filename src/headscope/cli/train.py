from pathlib import Path
from typing import Annotated

import typer

from headscope.cli.options import decoded
from headscope.cli.terminal import fail, one_line, working
from headscope.model.writing import check_output, write_file


def train(
    what: Annotated[
        str,
        typer.Argument(
            help="A shipped model to make again (tiny-encoder, tiny-decoder, tiny-seq2seq, tiny-rnn) "
            "or a task (reverse, copy, sort, translate, pronoun, repeat, text)."
        ),
    ],
    settings: Annotated[
        list[str] | None, typer.Argument(help="Fields of the recipe, such as layers=2 positions=none.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Decides the weights and the data.", show_default="0")
    ] = None,
    text: Annotated[Path | None, typer.Option(help="A UTF-8 file for the task `text`.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file to write.", show_default="WHAT.safetensors"),
    ] = None,
) -> None:
    """Train a built-in model and save it."""
    from headscope.model.builtin.recipe import Recipe
    from headscope.model.builtin.shipped import SHIPPED
    from headscope.model.builtin.tasks import ABOUT
    from headscope.model.builtin.training import Trainer

    if what not in SHIPPED and what not in ABOUT:
        fail(f"There is no model or task “{what}”. Choose from {', '.join([*SHIPPED, *ABOUT])}.")
    fields: dict[str, object] = SHIPPED[what].recipe.model_dump() if what in SHIPPED else {"task": what}
    for setting in settings or []:
        name, equals, value = setting.partition("=")
        if not equals or (name := name.replace("-", "_")) not in Recipe.model_fields:
            fail(
                f"“{setting}” is not a setting. Write NAME=VALUE with one of {', '.join(Recipe.model_fields)}."
            )
        fields[name] = value
    if seed is not None:
        fields["seed"] = seed
    output = output or Path(f"{what}.safetensors")

    newest: dict[str, bytes] = {}
    with working():
        check_output(output, text)
        if text:
            fields["text"] = decoded(text.read_bytes(), str(text))
        run = Trainer(Recipe.model_validate(fields)).run(lambda file: newest.update(file=file))
        if run.note:
            fail(run.note)
        write_file(output, newest["file"])
    last = run.frames[-1]
    typer.echo(
        f"{one_line(str(output))}: {run.parameters:,} parameters, {last.accuracy:.2%} held-out accuracy "
        f"after {last.step:,} steps in {last.seconds:.1f} s"
    )
