"""Options that several subcommands share."""

import io
from typing import Annotated

import typer

from headscope.cli.terminal import fail

BERT = "google-bert/bert-base-uncased"  # the catalogue's default, which --help should not wait to import

ModelName = Annotated[str, typer.Option("--model", "-m", help="A catalogue or hub name, or a folder.")]
Text = Annotated[
    str, typer.Argument(help="The text, or - to read it from standard input.", show_default=False)
]
Kind = Annotated[
    str | None, typer.Option(help="encoder, decoder or cross.", show_default="the model's first")
]
Over = Annotated[
    str | None, typer.Option(help="For a sweep: heads, mlps or positions.", show_default="heads")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]


def read_text(text: str) -> str:
    return decoded(typer.get_binary_stream("stdin").read(), "Standard input") if text == "-" else text


def decoded(data: bytes, source: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read().rstrip("\n")
    except UnicodeDecodeError:
        fail(f"{source} is not UTF-8 text. Save it as UTF-8.")
