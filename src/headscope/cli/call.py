import json
from pathlib import Path
from typing import Annotated, Any

import typer

from headscope.cli.options import read_text
from headscope.cli.terminal import fail, working
from headscope.model.writing import check_output, write_file


def call(
    name: Annotated[
        str | None, typer.Argument(help="Such as heads or long/read.", show_default="list them")
    ] = None,
    fields: Annotated[
        list[str] | None,
        typer.Argument(help="The REST call's fields, such as text=Hello query=[1].", show_default=False),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file in place of standard output.")
    ] = None,
) -> None:
    """Run any analysis of the REST API without a server, and print its result."""
    with working():
        import headscope
        from headscope.model.analysis.formats import encode
        from headscope.model.analysis.registry import analyses, find

        if name is None:
            return typer.echo(
                "\n".join(f"{name:<19} {each.description}" for name, each in analyses().items())
            )
        texts = {
            field
            for field, about in find(name).body.model_fields.items()
            if about.annotation in (str, str | None)
        }
        body = dict(_field(each, texts) for each in fields or [])
        check_output(output, *(body[name] for name in ("model", "media") if isinstance(body.get(name), str)))
        result = encode(headscope.call(name, **body), body.get("format", "json"))
        if output:
            write_file(output, result)
    if not output:
        typer.echo(result, nl=body.get("format", "json") == "json")
    return None


def _field(typed: str, texts: set[str]) -> tuple[str, Any]:
    """A value is JSON where it can be, unless its field is a text."""
    name, equals, value = typed.partition("=")
    if not equals:
        fail(f"“{typed}” is not a field. Write NAME=VALUE.")
    if (name := name.replace("-", "_")) in texts:
        return name, read_text(value) if name == "text" else value
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
