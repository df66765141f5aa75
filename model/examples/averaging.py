"""Average what an experiment measures on each example, over all of them and by group."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from headscope.model.analysis.labels import Labels
from headscope.model.corpus.notices import Notice
from headscope.model.errors import InputError
from headscope.model.examples.bootstrap import Bootstrap, plain
from headscope.model.examples.example import Example
from headscope.model.examples.job import Job
from headscope.model.examples.reading import no_examples
from headscope.model.examples.request import MeansRequest
from headscope.model.examples.results import Grid, Group, Means, Sample
from headscope.model.schema import Kind

MOST_GROUPS = 64


class Measured(NamedTuple):
    """What an experiment finds on one example."""

    example: Example
    values: Tensor  # [row, column], NaN where it has none
    overall: dict[str, float]
    tokens: tuple[int, int] = (-1, -1)


Shard = tuple[list[Measured], list[Notice]]


@dataclass
class Averages:
    """The means over all examples and over each group, and the first examples themselves."""

    job: Job
    request: MeansRequest
    whole: Bootstrap = field(default_factory=Bootstrap)
    groups: dict[tuple[str, str], Bootstrap] = field(default_factory=lambda: defaultdict(Bootstrap))
    kept: list[Measured] = field(default_factory=list)

    @classmethod
    def of(cls, job: Job, request: MeansRequest, shards: Iterable[Shard]) -> Self:
        averages = cls(job, request)
        averages._check_groups()
        for measured, skipped in shards:
            job.skip(skipped)
            averages._add(sorted(measured, key=lambda each: each.example.line or 0))
        if not averages.whole.examples:
            raise no_examples(job.skipped)
        return averages

    def fields(
        self, kind: Kind, subject: str, notes: list[str], title: str, columns: list[str]
    ) -> dict[str, Any]:
        """The fields of a GridResult. If fewer `columns` are named than were measured, the last ones are kept."""
        (rows, width), names = self.kept[0].values.shape, self.kept[0].overall

        def grid(values: Tensor) -> Grid:
            return [plain(row) for row in values[: rows * width].view(rows, width)[:, -len(columns) :]]

        def means(bootstrap: Bootstrap) -> dict[str, Any]:
            bounds = bootstrap.bounds()
            overall = {name: bounds.at(rows * width + at) for at, name in enumerate(names)}
            grids = dict(zip(("mean", "low", "high"), map(grid, bounds), strict=True))
            return dict(Means(examples=bootstrap.examples, overall=overall, **grids))

        count = f"{self.whole.examples:,} example{'s' * (self.whole.examples > 1)}"
        labels = Labels(
            title=f"{self.job.model.name}: {subject}",
            subject=subject,
            notes=[*notes, f"Means over {count}, with 95% bootstrap intervals.", *self.job.notes()],
            row_title="Layer",
            rows=[str(layer) for layer in range(rows)],
            column_title=title,
            columns=columns,
        )
        groups = [
            Group(column=column, value=value, **means(each)) for (column, value), each in self.groups.items()
        ]
        samples = [
            Sample(
                example=each.example,
                values=grid(each.values.flatten()),
                overall=each.overall,
                tokens=each.tokens,
            )
            for each in self.kept[: self.request.keep]
        ]
        return (
            self.job.stored(kind)
            | means(self.whole)
            | {"labels": labels, "groups": groups, "samples": samples}
        )

    def _add(self, measured: list[Measured]) -> None:
        if not measured:
            return
        values = torch.stack(
            [torch.cat([each.values.flatten(), torch.tensor([*each.overall.values()])]) for each in measured]
        )
        self.whole.add(values)
        members = defaultdict(list)
        for column in dict.fromkeys(self.request.group_by):
            for index, each in enumerate(measured):
                members[column, each.example.column(column) or "(empty)"].append(index)
        for group, indices in members.items():
            self.groups[group].add(values[indices])
        self.kept += measured[: max(1, self.request.keep) - len(self.kept)]

    def _check_groups(self) -> None:
        groups, columns = set(), dict[str, None]()
        for example in self.job.examples():
            columns |= dict.fromkeys(example.columns())
            groups |= {(name, example.column(name)) for name in self.request.group_by}
            if len(groups) > MOST_GROUPS:
                raise InputError(
                    f"That makes more than {MOST_GROUPS} groups. Group by a column with fewer values."
                )
        if missing := [name for name in self.request.group_by if name not in columns]:
            raise InputError(
                f"There is no column “{missing[0]}”. The examples have {', '.join(columns)[:300] or 'none'}."
            )
