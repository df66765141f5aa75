"""What an experiment over examples gives. As JSON, this is also its file."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from headscope.model.analysis.formats import Records, Tidy
from headscope.model.analysis.labels import Labels
from headscope.model.corpus.notices import Notices
from headscope.model.examples.bootstrap import Estimate
from headscope.model.examples.example import Example
from headscope.model.schema import Kind, Result

Grid = list[list[float | None]]


class Stored(Tidy):
    format: Literal["headscope-experiment"] = "headscope-experiment"
    version: Literal[1] = 1
    model: str
    kind: Kind
    input: dict[str, bool | list[dict[str, str | int | float | None]]]
    """`chat`, `truncate` and `edits` where they were used, with which an example can be run again."""
    skipped: Notices


class Means(Result):
    examples: int
    mean: Grid
    """`[row][column]` of `labels`; null where no example has a value."""
    low: Grid
    """With `high`, the 95% bootstrap interval."""
    high: Grid
    overall: dict[str, Estimate]
    """What has one value for each example, such as `baseline`."""


class Group(Means):
    column: str
    value: str


class Sample(Result):
    example: Example
    """As the model read it."""
    values: Grid
    overall: dict[str, float]
    tokens: list[int]
    """A query and a key to open it on in the explorer; -1 leaves the choice to the page."""


class GridResult(Stored, Means):
    labels: Labels
    quantity: str
    """What the values are."""
    groups: list[Group]
    samples: list[Sample]
    """The first examples, each with its own values."""

    @model_validator(mode="after")
    def _check_consistent(self) -> Self:
        means: list[Means] = [self, *self.groups]
        grids = [grid for each in means for grid in (each.mean, each.low, each.high)]
        shape = [len(self.labels.columns)] * len(self.labels.rows)
        if not any(shape) or any(
            list(map(len, grid)) != shape for grid in (*grids, *(s.values for s in self.samples))
        ):
            raise ValueError("its grids do not fit its labels")
        return self

    def strongest(self, count: int) -> list[tuple[int, int]]:
        """The cells whose means are furthest from zero."""
        return sorted(self.cells(), key=lambda cell: -abs(self.mean[cell[0]][cell[1]] or 0))[:count]

    def tables(self) -> dict[str, Records]:
        return {"means": list(self._means()), "examples": list(self._examples())}

    def cells(self) -> Iterator[tuple[int, int]]:
        rows = enumerate(self.mean)
        return ((row, column) for row, means in rows for column, mean in enumerate(means) if mean is not None)

    def _place(self, row: int, column: int) -> dict[str, str | int]:
        title, label = self.labels.column_title.lower(), self.labels.columns[column]
        return {"layer": row, title: int(label) if title == "head" and label.isdigit() else label}

    def _means(self) -> Iterator[dict[str, object]]:
        for each in (self, *self.groups):
            group = {"column": each.column, "value": each.value} if isinstance(each, Group) else {}
            common = ({"column": None, "value": None} if self.groups else {}) | group
            for row, column in self.cells():
                bounds = {name: getattr(each, name)[row][column] for name in Estimate.model_fields}
                yield common | self._place(row, column) | bounds | {"examples": each.examples}

    def _examples(self) -> Iterator[dict[str, object]]:
        for sample in self.samples:
            fields = sample.example.model_dump(exclude_none=True)
            for row, column in self.cells():
                own = self._place(row, column) | {"value": sample.values[row][column]} | sample.overall
                yield {f"{name}_" if name in own else name: cell for name, cell in fields.items()} | own
