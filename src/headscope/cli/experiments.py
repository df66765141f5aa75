from pathlib import Path
from typing import Annotated, Any

import typer

from headscope.cli.options import (
    BERT,
    Kind,
    MediaFile,
    Messages,
    ModelName,
    Over,
    Scheduler,
    Text,
    read_messages,
    read_text,
)
from headscope.cli.tables import Column, Header, Quoted, ReadAs, Sheet, announced_table
from headscope.cli.terminal import echo_notices, one_line, tell, working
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
    chat: Annotated[bool, typer.Option("--chat", help="Use the model's chat template.")] = False,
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
