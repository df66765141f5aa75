"""A sweep over examples."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.core.model import Model
from headscope.model.core.points import Point
from headscope.model.core.trace import choose_kind
from headscope.model.corpus.notices import Notice
from headscope.model.errors import InputError
from headscope.model.examples.averaging import Averages, Measured, Shard
from headscope.model.examples.batches import MEASURES, ExampleBatch, batches_of, each_reported, encode_all
from headscope.model.examples.encoding import Encoded
from headscope.model.examples.example import Example
from headscope.model.examples.job import Job
from headscope.model.examples.request import GPT2, TWO_EXAMPLES, MeansRequest, MeasureName, MeasureOption
from headscope.model.examples.results import Grid, GridResult
from headscope.model.experiments.components import NAMES, Components, Method, Totals
from headscope.model.experiments.sweep import SweepOptions, components_in
from headscope.model.running.editing import require_editable

LAST_TOKENS = 32  # a sweep over positions tests this many, unless it is given spans
LEAST_GAP = 0.05  # between the measure on a text and on its contrast; a share of less would be mostly noise


class ExamplesSweepRequest(MeansRequest, SweepOptions, MeasureOption):
    spans: tuple[str, ...] = Field((), max_length=LAST_TOKENS)
    """For `positions`: the spans to change, each as a whole. By default single tokens, counted from the end."""


class MeanEffects(GridResult):
    experiment: Literal["sweep"] = "sweep"
    method: Method
    measure: MeasureName
    effects: Grid
    """The same as `mean`: the mean of what `/sweep` gives for each example."""


def _cost(shape: Shape, request: ExamplesSweepRequest) -> Cost:
    positions = len(request.spans) or min(LAST_TOKENS, max(each.size() for each in request.examples))
    cells = components_in(shape, request, positions)
    return request.cost(shape, 2 + cells / 2, **request.cells(cells))


@analysis("examples/sweep", example={"model": GPT2, "examples": TWO_EXAMPLES, "over": "mlps"}, cost=_cost)
def sweep(request: ExamplesSweepRequest, session: Session) -> MeanEffects:
    """The mean effect of every head, feed-forward layer or position over examples."""
    return sweep_of(Job.of(request, session), request)


def sweep_of(job: Job, request: ExamplesSweepRequest) -> MeanEffects:
    require_editable(job.model)
    components = Components(job.model.info, request.over, choose_kind(job.model, request.kind))
    if request.spans and (request.over != "positions" or components.stack != next(iter(job.model.kinds))):
        raise InputError("Spans name positions in the text. Sweep over its positions, or leave them out.")
    method = request.method or ("patch" if job.any_has("corrupted_text") else "zero")
    plan = _Plan(request.without_examples(), components, method, job.measure(request.measure))

    def shards() -> Iterator[Shard]:
        totals: dict[Point, Totals] = {}
        for more in job.map(plan.totals_of, "Finding the mean") if method == "mean" else ():
            totals = _added(totals, more)
        yield from job.map(replace(plan, totals=totals).shard, "Sweeping")

    averages = Averages.of(job, request, shards())
    longest = int(averages.whole.bounds().mean[:LAST_TOKENS].isfinite().sum())
    title, columns = components.columns(
        list(request.spans) or [f"−{n}" if n else "last" for n in range(longest)][::-1]
    )
    measured = MEASURES[plan.measure]
    how = {
        "zero": "set to zero",
        "mean": "set to its mean over the examples",
        "patch": "patched into the contrast",
    }
    notes = [f"Each {NAMES[request.over]} in turn is {how[method]}."]
    if request.over == "positions" and not request.spans:
        notes.append(f"Tokens are counted from the end, and at most the last {LAST_TOKENS} are tested.")
    quantity = f"Share of the {measured} restored" if method == "patch" else f"Change in the {measured}"
    fields = averages.fields(components.kind, quantity, notes, title, columns)
    return MeanEffects(
        **fields, quantity=quantity, method=method, measure=plan.measure, effects=fields["mean"]
    )


def _added(totals: dict[Point, Totals], more: dict[Point, Totals]) -> dict[Point, Totals]:
    return totals | {point: totals[point] + each if point in totals else each for point, each in more.items()}


@dataclass(frozen=True)
class _Plan:
    """What a worker needs for its shard."""

    request: ExamplesSweepRequest
    components: Components
    method: Method
    measure: MeasureName
    totals: dict[Point, Totals] = field(default_factory=dict)

    def totals_of(self, model: Model, examples: list[Example]) -> dict[Point, Totals]:
        points, totals = list(self.components.points.values()), dict[Point, Totals]()

        def of(batch: ExampleBatch) -> dict[Point, Totals]:
            values = zip(points, batch.text.read(points), strict=True)
            return {point: Totals.of(value, len(batch.items)) for point, value in values}

        items, _ = encode_all(model, examples, self.request, self._finish)
        for more in each_reported(batches_of(items, self.request), of):
            totals = _added(totals, more)
        return totals

    def shard(self, model: Model, examples: list[Example]) -> Shard:
        items, skipped = encode_all(model, examples, self.request, self._finish)
        copies = len(self.components.columns([*self.request.spans] or [""] * 8)[1])
        found = [
            each
            for batch in each_reported(batches_of(items, self.request, copies), self._batch)
            for each in batch
        ]
        measured = [each for each in found if isinstance(each, Measured)]
        return measured, skipped + [each for each in found if isinstance(each, Notice)]

    def _finish(self, item: Encoded) -> Encoded:
        for name in self.request.spans:
            item.span(name)
        item = item.measured_by(self.measure)
        return item.with_contrast() if self.method == "patch" else item

    def _batch(self, batch: ExampleBatch) -> list[Measured | Notice]:
        subject, patches = batch.text, self.method == "patch"
        logits, values = subject.start(list(self.components.points.values()) if patches else [])
        measure = batch.measure(self.measure, logits)
        origin = baseline = measure(logits)
        if patches:
            subject = batch.contrast
            origin = measure(subject.start()[0])
        places = torch.stack([self._places(each) for each in batch.items])
        values |= {point: each.mean(places.shape[-1]) for point, each in self.totals.items()}
        effects = self.components.effects(subject, origin, measure, values, places)
        if self.components.over == "positions":
            effects = effects.where(places.any(-1)[:, None], torch.nan)
        return list(
            map(self._measured, batch.items, effects, baseline.tolist(), origin.tolist(), strict=False)
        )

    def _measured(self, item: Encoded, effects: Tensor, baseline: float, origin: float) -> Measured | Notice:
        if self.method != "patch":
            return Measured(item.example, effects, {"baseline": baseline})
        if abs(gap := baseline - origin) < LEAST_GAP:
            reason = f"has a contrast that moves the measure by only {abs(gap):.2g}, so there is nothing to restore"
            return Notice(line=item.example.line or 0, reason=reason)
        return Measured(item.example, effects / gap, {"baseline": baseline, "corrupted_baseline": origin})

    def _places(self, item: Encoded) -> Tensor:
        """`[column, token]`."""
        source, _, _, target = item.to_run()
        tokens = torch.arange(
            (source if target is None or self.components.stack == "encoder" else target).shape[1]
        )
        if self.request.spans:
            return torch.stack(
                [torch.isin(tokens, torch.tensor(item.span(name))) for name in self.request.spans]
            )
        # A decoder goes on to read the answer, which is not part of the text.
        causal = self.components.stack == "decoder"
        last = item.position if causal else len(tokens) - 1
        return tokens == torch.arange(last - LAST_TOKENS + 1, last + 1)[:, None]
