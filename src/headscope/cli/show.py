import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from headscope.cli.options import (
    BERT,
    Chat,
    Kind,
    MediaFile,
    Messages,
    ModelName,
    Text,
    Truncate,
    read_messages,
    read_text,
)
from headscope.cli.terminal import fail, tell, working
from headscope.model.writing import check_output

SUFFIXES = (".html", ".svg", ".png", ".csv", ".json", ".npy")


def show(
    text: Text = "",
    model: ModelName = BERT,
    head: Annotated[
        str, typer.Option(help="As layer.head, such as 8.10; a layer alone gives its mean.")
    ] = "0.0",
    query: Annotated[
        str | None, typer.Option(help="A token's index or text: its row alone, or in HTML the selected one.")
    ] = None,
    kind: Kind = None,
    level: Annotated[
        Literal["token", "word"], typer.Option(help="word merges each word's tokens.")
    ] = "token",
    text_pair: Annotated[str | None, typer.Option(help="A second segment.")] = None,
    target: Annotated[str | None, typer.Option(help="A seq2seq model's output.")] = None,
    media: MediaFile = None,
    messages: Messages = None,
    max_new_tokens: Annotated[int | None, typer.Option(help="Tokens to generate.")] = None,
    chat: Chat = False,
    truncate: Truncate = False,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Ask a running Headscope, which has the model loaded already."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=f"Write a file: {', '.join(SUFFIXES)}.")
    ] = None,
) -> None:
    """Show one head: as shaded tokens in the terminal, or in a file."""
    if not (place := re.fullmatch(r"(\d+)(?:\.(\d+))?", head)):
        fail(f"“{head}” is not a head. Write layer.head, such as 8.10.")
    if output and output.suffix.lower() not in SUFFIXES:
        fail(f"{output.name} does not say its format. End its name with one of {', '.join(SUFFIXES)}.")
    chosen = {"kind": kind, "level": level == "word" and level, "combine": place[2] is None and "mean"}
    view: dict[str, Any] = {"layer": int(place[1]), "head": int(place[2] or 0)} | {
        k: v for k, v in chosen.items() if v
    }

    with working():
        check_output(output, model, media, messages)
        fields: dict[str, Any] = {"text_pair": text_pair, "target": target, "max_new_tokens": max_new_tokens}
        fields |= {
            "text": read_text(text),
            "messages": read_messages(messages),
            "chat": chat,
            "truncate": truncate,
        }
        if server:
            from headscope.cli.remote import show_from

            notes, picture = show_from(server, fields | {"model": model}, media, view, query, output)
        else:
            import headscope
            from headscope.cli import drawing

            trace = headscope.run(model=model, media=media, **fields)
            notes = trace.notes
            picture = (
                drawing.write(trace, view, query, output) if output else drawing.shaded(trace, view, query)
            )
    for note in notes:
        tell(note)
    from headscope.cli.shading import CONSOLE

    CONSOLE.print(picture)
