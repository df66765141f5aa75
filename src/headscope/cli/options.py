"""Options that several subcommands share."""

import io
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from headscope.cli.terminal import fail

BERT = "google-bert/bert-base-uncased"  # the catalogue's default, which --help should not wait to import

ModelName = Annotated[
    str,
    typer.Option(
        "--model", "-m", help="A catalogue or hub name, or a folder. Add @REVISION or +ADAPTER for those."
    ),
]
Text = Annotated[
    str, typer.Argument(help="The text, or - to read it from standard input.", show_default=False)
]
Kind = Annotated[
    str | None, typer.Option(help="encoder, decoder or cross.", show_default="the model's first")
]
Over = Annotated[
    str | None, typer.Option(help="For a sweep: heads, mlps or positions.", show_default="heads")
]
MediaFile = Annotated[
    Path | None, typer.Option(help="A picture or a clip. An image-text model takes a text too.")
]
Messages = Annotated[
    Path | None,
    typer.Option(help="A JSON file of turns, each with a role and a content. The text comes after them."),
]
Chat = Annotated[bool, typer.Option("--chat", help="Use the model's chat template.")]
Truncate = Annotated[bool, typer.Option("--truncate", help="Cut a text that is too long.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]


def read_text(text: str) -> str:
    return decoded(typer.get_binary_stream("stdin").read(), "Standard input") if text == "-" else text


def read_messages(path: Path | None) -> Any:
    """A list of turns, alone or as a chat request has it."""
    try:
        found = json.loads(decoded(path.read_bytes(), path.name)) if path else ()
    except json.JSONDecodeError as error:
        fail(f"The messages are not JSON: {error}.")
    return found.get("messages", found) if isinstance(found, dict) else found


def decoded(data: bytes, source: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read().rstrip("\n")
    except UnicodeDecodeError:
        fail(f"{source} is not UTF-8 text. Save it as UTF-8.")
