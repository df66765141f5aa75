"""Take examples through an experiment a shard at a time, and add up what it measures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from headscope.model.analysis.labels import Labels, describe_edit
from headscope.model.analysis.session import Session
from headscope.model.core.model import Model
from headscope.model.core.trace import require_even_heads
from headscope.model.corpus.notices import Notice, Notices
from headscope.model.corpus.shards import ThisProcess, Workers, shards
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.examples.bootstrap import Bootstrap, plain
from headscope.model.examples.example import Example
from headscope.model.examples.reading import no_examples
from headscope.model.examples.request import ExamplesRequest, MeansRequest, MeasureName
from headscope.model.examples.results import Grid, Group, Means, Sample
from headscope.model.running.measure import require_choices
from headscope.model.schema import Kind

SHARD_EXAMPLES = 128
MOST_GROUPS = 64


@dataclass
class Job:
    """`rows` is read once for each stage of the work, so a long file is never held whole."""

    model: Model
    request: ExamplesRequest
    rows: Callable[[], Iterable[Example | Notice]]
    workers: Workers
    skipped: Notices = field(default_factory=Notices)

    def __post_init__(self) -> None:
        if self.model.reads != "text":
            raise UnsupportedError(f"{self.model.name} does not read text. Choose a model that does.")
        require_even_heads(self.model)
        for row in self.rows():  # so a file that cannot be read is found before the long work
            self.skip([row] if isinstance(row, Notice) else [])
        if not self.count:
            raise no_examples(self.skipped)

    @classmethod
    def of(cls, request: ExamplesRequest, session: Session) -> Self:
        model = session.model(request.model)
        return cls(model, request, lambda: request.examples, ThisProcess(model))

    def examples(self) -> Iterator[Example]:
        for line, row in enumerate(self.rows(), 1):
            if isinstance(row, Example):
                defaults = {name: getattr(self.request, name) for name in ("answer", "rival", "position")}
                missing = {
                    name: value for name, value in defaults.items() if getattr(row, name) in (None, "")
                }
                yield row.replace(**missing, line=line if row.line is None else row.line)

    @cached_property
    def count(self) -> int:
        return sum(1 for _ in self.examples())

    def any_has(self, name: str) -> bool:
        return any(each.column(name) for each in self.examples())

    def measure(self, asked: MeasureName | None) -> MeasureName:
        require_choices(self.model)
        named: MeasureName = "logit_difference" if self.any_has("rival") else "log_probability"
        named = asked or (named if self.any_has("answer") else "kl")
        if named == "kl" and self.model.multi_label:
            raise UnsupportedError(
                f"The labels of {self.model.name} form no distribution. Choose another measure."
            )
        return named

    def map[T](self, work: Callable[[Model, list[Example]], T], stage: str) -> Iterator[T]:
        return self.workers.map(work, shards(self.examples(), SHARD_EXAMPLES), stage, self.count)

    def skip(self, notices: list[Notice]) -> None:
        if notices:
            self.skipped = self.skipped.plus(Notices.of(notices))

    def stored(self, kind: Kind) -> dict[str, Any]:
        """The fields that every experiment's result has."""
        input = self.request.model_dump(include={"chat", "truncate", "edits"}, mode="json", exclude_none=True)
        used = {name: value for name, value in input.items() if value}
        return {"model": self.request.model, "kind": kind, "input": used, "skipped": self.skipped}

    def notes(self) -> list[str]:
        edits = "; ".join(describe_edit(edit) for edit in self.request.edits)
        masked = self.model.task == "masked_word" and (self.request.predicts or self.any_has("answer"))
        return [
            *["A text without a mask is given one at its end."] * masked,
            *[f"The model is edited: {edits}."] * bool(edits),
            *["Each text is a turn in the model's chat template."] * self.request.chat,
            *["A text that is too long is cut to fit."] * self.request.truncate,
            *[f"This leaves out {self.skipped.count:,} of the rows, which could not be used."]
            * bool(self.skipped.count),
        ]


class Measured(NamedTuple):
    """What an experiment finds on one example."""

    example: Example
    values: Tensor  # [row, column], NaN where it has none
    overall: dict[str, float]
    tokens: tuple[int, int] = (-1, -1)


Shard = tuple[list[Measured], list[Notice]]


@dataclass
class Tally:
    """The means over all examples and over each group, and the first examples themselves."""

    job: Job
    request: MeansRequest
    whole: Bootstrap = field(default_factory=Bootstrap)
    groups: dict[tuple[str, str], Bootstrap] = field(default_factory=lambda: defaultdict(Bootstrap))
    kept: list[Measured] = field(default_factory=list)

    @classmethod
    def of(cls, job: Job, request: MeansRequest, shards: Iterable[Shard]) -> Self:
        tally = cls(job, request)
        tally._check_groups()
        for measured, skipped in shards:
            job.skip(skipped)
            tally._add(sorted(measured, key=lambda each: each.example.line or 0))
        if not tally.whole.examples:
            raise no_examples(job.skipped)
        return tally

    def fields(
        self, kind: Kind, subject: str, notes: list[str], title: str, columns: list[str]
    ) -> dict[str, Any]:
        """Those of a GridResult. Where there are fewer `columns` than were measured, they are the last ones."""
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
