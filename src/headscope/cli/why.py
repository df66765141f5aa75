from pathlib import Path
from typing import Annotated, Any

import typer

from headscope.cli.options import (
    BERT,
    Chat,
    MediaFile,
    Messages,
    ModelName,
    Text,
    read_messages,
    read_text,
)
from headscope.cli.terminal import one_line, working
from headscope.model.writing import check_output, write_file


def why(
    text: Text = "",
    model: ModelName = BERT,
    answer: Annotated[
        str | None, typer.Option(help="What to explain.", show_default="the model's own")
    ] = None,
    rival: Annotated[str | None, typer.Option(help="A token or class to weigh it against.")] = None,
    unit: Annotated[
        str | None,
        typer.Option(help="token, word, sentence, paragraph, turn or patch.", show_default="by length"),
    ] = None,
    text_pair: Annotated[str | None, typer.Option(help="A second segment, such as a passage.")] = None,
    media: MediaFile = None,
    messages: Messages = None,
    max_new_tokens: Annotated[int | None, typer.Option(help="Let a decoder write, and explain that.")] = None,
    chat: Chat = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every score as JSON.")] = None,
) -> None:
    """List what an answer rests on, and check it by deleting."""
    options: dict[str, Any] = {"text_pair": text_pair, "max_new_tokens": max_new_tokens, "chat": chat}
    with working():
        check_output(output, model, media, messages)
        import headscope
        from headscope.model.analysis.formats import to_json

        trace = headscope.run(
            read_text(text), model, media=media, messages=read_messages(messages), **options
        )
        result = trace.attribute(answer=answer, rival=rival, unit=unit)
        if output:
            write_file(output, to_json(result))
    strongest = sorted(result.sources, key=lambda source: -abs(source.score))[:10]
    lines = [
        f"{source.score:+7.2f}  {source.label}" for source in sorted(strongest, key=lambda each: -each.score)
    ]
    for line in (f"{result.labels.subject}?", *lines, result.summary):
        typer.echo(one_line(line))
