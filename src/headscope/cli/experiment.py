"""The subcommands for experiments over many examples."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated, Any

import typer

from headscope.cli.options import BERT, Chat, Kind, ModelName, Over, Scheduler, Truncate
from headscope.cli.tables import Column, Header, Quoted, ReadAs, Sheet, announced_table
from headscope.cli.terminal import echo_notices, fail, one_line, tell, working
from headscope.model.writing import check_output, write_file

SHOWN = 10

Outputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", help="A .json, .csv, .svg, .png or .pdf file. Give it again for more."),
]


class Name(StrEnum):
    preview = auto()
    sweep = auto()
    contributions = auto()
    heads = auto()
    circuit = auto()


def experiment(
    name: Annotated[Name, typer.Argument(help="The experiment.", show_default=False)],
    examples: Annotated[
        str,
        typer.Argument(
            help="A table, a .toml template, or a set: indirect-objects, agreement, induction or pronouns.",
            show_default=False,
        ),
    ],
    model: ModelName = BERT,
    count: Annotated[
        int | None, typer.Option(help="How many examples to make from a set or template.")
    ] = None,
    answer: Annotated[str | None, typer.Option(help="For examples that have none.")] = None,
    rival: Annotated[str | None, typer.Option(help="For examples that have none.")] = None,
    measure: Annotated[str | None, typer.Option(help="logit_difference, log_probability or kl.")] = None,
    group_by: Annotated[
        list[str] | None, typer.Option(help="A column whose values get means of their own.")
    ] = None,
    over: Over = None,
    method: Annotated[str | None, typer.Option(help="For sweep: zero, mean or patch.")] = None,
    spans: Annotated[
        list[str] | None, typer.Option("--span", help="For positions: a span to change.")
    ] = None,
    kind: Kind = None,
    query: Annotated[
        str | None, typer.Option(help="For heads: the span that looks.", show_default="last")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="For heads: the span it looks at.", show_default="answer")
    ] = None,
    size: Annotated[int | None, typer.Option(help="For circuit: how many edges.", show_default="400")] = None,
    check: Annotated[
        bool | None, typer.Option(help="For circuit: test it on held-out examples.", show_default="check")
    ] = None,
    keep: Annotated[
        int | None, typer.Option(help="How many examples keep their own values.", show_default="100")
    ] = None,
    chat: Chat = False,
    truncate: Truncate = False,
    column: Column = None,
    header: Header = None,
    quoted: Quoted = None,
    sheet: Sheet = None,
    read_as: ReadAs = None,
    scheduler: Scheduler = None,
    output: Outputs = None,
) -> None:
    """Run one experiment on many examples, and list the strongest results with their intervals."""
    fields = {
        field: value
        for field, value in locals().items()
        if value is not None and field not in ("name", "output")
    }
    with working():
        import headscope
        from headscope.api.examples import is_table
        from headscope.api.experiments import format_of
        from headscope.model.analysis.formats import encode
        from headscope.model.tables.table import TableOptions

        for path in output or ():
            check_output(path, model, examples)
            if format_of(path) not in ("json", "csv") and name == "preview":
                fail("A preview has no figure. Write it as .json or .csv.")
        if is_table(examples):
            options = {name: fields.pop(name, None) for name in TableOptions.model_fields}
            fields["examples"] = announced_table(Path(examples), **options)
        result = getattr(headscope, name)(**fields)
        for path in output or ():
            write_file(path, encode(result, format_of(path))) if name == "preview" else result.save(path)
    typer.echo("\n".join({"preview": _preview, "circuit": _circuit}.get(name, _means)(result)))
    echo_notices(result.skipped)


def export(
    files: Annotated[
        list[Path], typer.Argument(help="Saved experiments, one for each panel.", show_default=False)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .svg, .png, .pdf, .csv or .json file.")],
    size: Annotated[int | None, typer.Option(help="The most edges to draw.", show_default="50")] = None,
    column: Annotated[str | None, typer.Option(help="The column whose groups are drawn.")] = None,
    table: Annotated[str | None, typer.Option(help="means or examples; edges, nodes or sizes.")] = None,
) -> None:
    """Make one figure or table from saved experiments."""
    with working():
        check_output(output, *files)
        from headscope.api.experiments import Experiment
        from headscope.model.figures.stored import opened

        first, *others = (Experiment(each) for file in files for each in opened(file.read_bytes(), file.name))
        first.save(output, *others, size=size, column=column, table=table)
    tell(f"Wrote {output}.")


def _preview(result: Any) -> list[str]:
    problems = [
        f"Line {each.example.line} {each.contrast_problem}."
        for each in result.outcomes
        if each.contrast_problem
    ]
    return [result.summary, *map(one_line, problems[:SHOWN])]


def _circuit(result: Any) -> list[str]:
    edges = [
        f"{edge.score:+8.3f}  {edge.source}"
        + (f" → {edge.target} {edge.input or ''}".rstrip() if edge.target else "")
        for edge in result.edges[:SHOWN]
    ]
    return [result.labels.title, *edges, *(stage.summary for stage in result.stages)]


def _means(result: Any) -> list[str]:
    lines = []
    for means in (result, *result.groups):
        group = result.quantity if means is result else f"{means.column} = {means.value}"
        lines.append(one_line(f"{group} (examples: {means.examples:,})"))
        for row, column in result.strongest(SHOWN if means is result else 3):
            mean, low, high = (grid[row][column] for grid in (means.mean, means.low, means.high))
            interval = "" if low is None else f"  [{low:+.3f}, {high:+.3f}]"
            lines += (
                []
                if mean is None
                else [f"  {one_line(result.labels.name_of(row, column)):<18} {mean:+.3f}{interval}"]
            )
    return lines
