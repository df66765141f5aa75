"""Examples from wherever Python users keep them."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from headscope.api.tables import refuse_options, table_of
from headscope.model.corpus.notices import Notice
from headscope.model.errors import InputError
from headscope.model.examples.example import Example, from_fields, from_rows
from headscope.model.examples.templates import Template, shipped
from headscope.model.tables.source import FileSource
from headscope.model.tables.table import Table

Examples = str | Path | Table | Mapping[str, Any] | Iterable[Any]
"""A set's name, a table's or a template's file, a template, a DataFrame, or texts or dicts."""


def rows_of(
    examples: Examples, count: int | None, **options: Any
) -> Callable[[], Iterable[Example | Notice]]:
    """Return a function that yields the examples.

    An experiment reads them more than once, and this way a long file is never held in memory whole.
    """
    if not is_table(examples):
        refuse_options(options)
    if template := _template(examples):
        return Template.model_validate(
            dict(template) | {"count": template.count if count is None else count}
        ).examples
    if count is not None:
        raise InputError(
            "count says how many examples to make from a set or a template. Leave it out for a table."
        )
    if isinstance(examples, str | Path | Table):
        table = table_of(examples, **options)
        return lambda: from_rows(table.rows())
    rows = examples.to_dict("records") if hasattr(examples, "to_dict") else examples
    return [_example(row, line) for line, row in enumerate(rows, 1)].copy


def is_table(examples: Examples) -> bool:
    """Whether it is a file of rows, and so neither a set nor a template."""
    if not isinstance(examples, str | Path):
        return isinstance(examples, Table)
    path = Path(examples)
    return path.suffix.lower() != ".toml" if path.suffix else path.exists() and not path.is_dir()


def _template(examples: Examples) -> Template | None:
    if isinstance(examples, Mapping):
        return Template.model_validate(examples)
    if not isinstance(examples, str | Path) or is_table(examples):
        return None
    path = Path(examples)
    return Template.parse(
        FileSource.of_path(path).text() if path.suffix else shipped(str(examples)), path.name
    )


def _example(row: Any, line: int) -> Example | Notice:
    if isinstance(row, Example | Mapping):
        return from_fields(dict(row), line)
    return from_fields({"text": row}, line)
