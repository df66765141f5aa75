"""Examples from wherever Python users keep them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from headscope.model.corpus.notices import Notice
from headscope.model.corpus.readers import read_file, read_whole
from headscope.model.errors import InputError
from headscope.model.examples.example import Example, from_fields, from_rows
from headscope.model.examples.templates import Template, shipped

Examples = str | Path | Mapping[str, Any] | Iterable[Any]
"""A set's name, a table's or a template's file, a template, a DataFrame, or texts or dicts."""


def rows_of(examples: Examples, count: int | None) -> Callable[[], Iterable[Example | Notice]]:
    """A function, because an experiment reads them more than once and a long file is never held whole."""
    if template := _template(examples):
        return Template.model_validate(
            dict(template) | {"count": template.count if count is None else count}
        ).examples
    if count is not None:
        raise InputError(
            "count says how many examples to make from a set or a template. Leave it out for a table."
        )
    if isinstance(examples, str | Path):
        return partial(_table, Path(examples))
    rows = examples.to_dict("records") if hasattr(examples, "to_dict") else examples
    return [_example(row, line) for line, row in enumerate(rows, 1)].copy


def _template(examples: Examples) -> Template | None:
    if isinstance(examples, Mapping):
        return Template.model_validate(examples)
    if not isinstance(examples, str | Path):
        return None
    if not (path := Path(examples)).suffix and not path.is_file():
        return Template.parse(shipped(str(examples)), path.name)
    return Template.parse(read_whole(path), path.name) if path.suffix.lower() == ".toml" else None


def _table(path: Path) -> Iterable[Example | Notice]:
    return from_rows(read_file(path))


def _example(row: Any, line: int) -> Example | Notice:
    if isinstance(row, Example | Mapping):
        return from_fields(dict(row), line)
    return from_fields({"text": row}, line)
