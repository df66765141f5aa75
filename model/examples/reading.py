"""From a table, a template or a set's name to the examples that an experiment takes."""

from collections import Counter
from typing import Self

from pydantic import Field, model_validator

from headscope.model.analysis.cost import Cost
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.corpus.notices import Notice, Notices
from headscope.model.errors import InputError
from headscope.model.examples.example import Example, from_rows, unmarked
from headscope.model.examples.templates import Template, shipped
from headscope.model.schema import Result
from headscope.model.tables.reader import FileRequest


class ReadRequest(FileRequest):
    set: str | None = Field(None, max_length=100)
    """`indirect-objects`, `agreement`, `induction` or `pronouns`."""
    template: Template | None = None
    table: str | None = None
    """A whole file, with a column `text` and any of `contrast`, `answer` and `rival`."""
    name: str = Field("examples.csv", max_length=300)
    """The file's name, as in `/scan`. `.toml` is a template."""
    count: int | None = Field(None, ge=1)
    """How many to make from a set."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(each is not None for each in (self.set, self.template, self.table, self.file)) != 1:
            raise ValueError("send one of set, template and table, or a table as file")
        return self

    def amounts(self) -> dict[str, float]:
        if (template := self.as_template()) is None:
            return self.file_amounts(self.table or "")
        return {"examples": template.count, "scan_characters": template.count * template.longest()}

    def as_template(self) -> Template | None:
        template = self.template
        if self.set is not None:
            template = Template.parse(shipped(self.set), self.set)
        elif self.table is not None and self.name.lower().endswith(".toml"):
            template = Template.parse(self.table, self.name)
        return template and template.replace(count=self.count or template.count)


class ExampleSet(Result):
    examples: list[Example]
    columns: dict[str, int]
    """How many different values each has."""
    spans: list[str]
    """The names that are marked in the texts."""
    skipped: Notices
    notes: list[str]
    """Where another reading of the table would fit too."""
    toml: str | None
    """A set's template, to change and send as a `table` whose name ends in `.toml`."""


@analysis("examples/read", example={"set": "indirect-objects", "count": 2})
def read(request: ReadRequest, session: Session) -> ExampleSet:
    """The examples that a table, a template or a set stands for."""
    notes: tuple[str, ...] = ()
    if template := request.as_template():
        rows: list[Example | Notice] = list(template.examples())
    else:
        table = request.open_table(request.table or "")
        session.check(Cost(amounts={"examples": sum(not row.problem for row in table.rows())}))
        rows, notes = list(from_rows(table.rows())), table.notes
    examples = [row for row in rows if isinstance(row, Example)]
    skipped = [row for row in rows if isinstance(row, Notice)]
    if not examples:
        raise no_examples(Notices.of(skipped))
    values = {(name, each.column(name)): None for each in examples for name in each.columns()}
    return ExampleSet(
        examples=examples,
        columns=Counter(name for name, _ in values),
        spans=list({name: None for each in examples for name in unmarked(each.text)[1]}),
        skipped=Notices.of(skipped),
        notes=list(notes),
        toml=request.set and shipped(request.set),
    )


def no_examples(skipped: Notices) -> InputError:
    why = f" Line {skipped.first[0].line} {skipped.first[0].reason}." if skipped.first else " Add some."
    return InputError(f"There is no example that can be used.{why}")
