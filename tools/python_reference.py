"""Writes docs/python-reference.md from the docstrings of the public API. A test fails when that page is behind."""

import annotationlib
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

import headscope
from headscope.model.analysis.registry import Analysis, analyses
from headscope.model.core.inputs import Input

PAGE = Path(__file__).parents[1] / "docs/python-reference.md"
INTRODUCTION = """# Python reference

This page lists everything that `import headscope` offers. For examples, start with [Use it from Python](python.md).
It is written from the docstrings by `python tools/python_reference.py`, so make any change in those.

Failures that you can act on raise `headscope.HeadscopeError`. A misspelt or out-of-range option raises pydantic's
`ValidationError`."""


def reference() -> str:
    return "\n\n".join(_sections()) + "\n"


def _sections() -> Iterator[str]:
    yield INTRODUCTION
    yield "## Functions"
    for name in headscope.__all__:
        if inspect.isfunction(function := getattr(headscope, name)):
            yield from _member(f"headscope.{name}", function)
    yield from _class(headscope.Trace)
    yield "## Analyses of a Trace"
    yield "These are methods of a Trace too. They take keywords only, which are the fields of their REST calls."
    for name, analysis in analyses().items():
        if analysis.reads_trace and name.isidentifier() and name not in vars(headscope.Trace):
            yield from _analysis(f"Trace.{name}", analysis)
    yield from _class(headscope.Experiment)
    yield "## Long prompts"
    yield "These take keywords only. Besides those listed, they take `model`, `text` and the other input fields."
    for name in dir(headscope.long):
        yield from _analysis(f"headscope.long.{name}", analyses()[f"long/{name}"])


def _class(owner: type) -> Iterator[str]:
    yield f"## {owner.__name__}"
    yield _docstring(owner.__name__, owner)
    for name, member in vars(owner).items():
        if not name.startswith("_"):
            yield from _member(f"{owner.__name__}.{name}", member)


def _member(name: str, member: Any) -> Iterator[str]:
    yield f"### {name}"
    if not isinstance(member, property):
        yield f"```text\n{_signature(name, member)}\n```"
    yield _docstring(name, member)


def _docstring(name: str, documented: Any) -> str:
    if not (text := inspect.getdoc(documented)):
        raise ValueError(f"{name} is public, so it needs a docstring.")
    return text


def _signature(name: str, function: Any) -> str:
    """The parameters and their defaults, without types, and the return type as the source spells it."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    parameters = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    line = f"{name}{inspect.Signature(parameters)} -> {signature.return_annotation}"
    return textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)


def _analysis(name: str, analysis: Analysis) -> Iterator[str]:
    yield f"### {name}"
    yield analysis.description
    own = [field for field in analysis.request.model_fields if field not in Input.model_fields]
    if own:
        yield "| Keyword | Default | Meaning |\n|---|---|---|\n" + "\n".join(_rows(analysis.request, own))
    if isinstance(analysis.result, type):
        yield f"The result has {', '.join(f'`{field}`' for field in analysis.result.model_fields)}."


def _rows(request: type[BaseModel], names: list[str]) -> Iterator[str]:
    for name in names:
        field = request.model_fields[name]
        default = "required" if field.is_required() else f"`{field.get_default(call_default_factory=True)!r}`"
        meaning = " ".join((field.description or "").split())
        if choices := ", ".join(f"`{each}`" for each in _choices(field.annotation)):
            meaning = f"One of {choices}. {meaning}".strip()
        yield f"| `{name}` | {default} | {meaning} |"


def _choices(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif type(None) in get_args(annotation):
        for each in get_args(annotation):
            yield from _choices(each)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
