"""Options that several subcommands share."""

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


def read_text(text: str) -> str:
    if text != "-":
        return text
    try:
        return typer.get_binary_stream("stdin").read().decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError:
        fail("Standard input is not UTF-8 text. Save it as UTF-8.")
