"""Find a circuit on some examples, and test it on the others."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import inf
from statistics import median_low
from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Heading
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.circuits import layout
from headscope.model.circuits.edges import Edges
from headscope.model.circuits.graph import STEPS, Graph, PairedBatch
from headscope.model.circuits.heads import Heads
from headscope.model.circuits.nodes import nodes_of
from headscope.model.circuits.results import Circuit, Edge, Subcircuit
from headscope.model.circuits.wiring import wiring_of
from headscope.model.core.model import Model
from headscope.model.corpus.notices import Notice
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.examples.batches import MEASURES, ExampleBatch, batches_of, each_reported, encode_all
from headscope.model.examples.bootstrap import Bootstrap, Estimate, plain
from headscope.model.examples.encoding import Encoded
from headscope.model.examples.example import Example
from headscope.model.examples.job import SHARD_EXAMPLES, Job
from headscope.model.examples.reading import no_examples
from headscope.model.examples.request import GPT2, TWO_EXAMPLES, ExamplesRequest, MeasureName, MeasureOption
from headscope.model.examples.sweep import LEAST_GAP
from headscope.model.running.batching import BATCH_TOKENS
from headscope.model.running.editing import require_qkv

SIZES = (5, 10, 20, 50, 100, 200, 400, 1000, 2000)  # smaller circuits that are tested too
ROLE_EXAMPLES = 4


class CircuitRequest(ExamplesRequest, MeasureOption):
    size: int = Field(400, ge=1, le=5000)
    """How many edges to keep."""
    check: bool = True
    """Search on half of the examples and test on the others. Otherwise search on all, and do not test."""
    format: Literal["json", "csv"] = "json"
    """`csv` is the table of edges."""


def _cost(shape: Shape, request: CircuitRequest) -> Cost:
    longest = min(shape.model.limit, max(each.size() for each in request.examples))
    passes = 2 + 3 * STEPS / (1 + request.check) + request.check * len(SIZES) / 2
    tokens = sum(min(each.size(), longest) for each in request.examples)
    rows, layer_bytes = (
        max(longest, min(STEPS * tokens, BATCH_TOKENS)),
        shape.model.token_bytes // shape.layers,
    )
    # Beside the graph: a gradient for each head of one layer, every head's change, and the heads' input matrices.
    gradients = 5 * rows * layer_bytes * shape.heads(None) // shape.layers
    changes = max(longest, rows // STEPS) * layer_bytes * shape.heads(None) // 3
    work = request.cost(shape, passes, gradient_tokens=longest)
    searching = shape.graph_bytes(rows) + gradients + changes + shape.model.nbytes // 2
    return replace(work, memory=max(work.memory, searching))


@analysis("circuit", example={"model": GPT2, "examples": TWO_EXAMPLES, "size": 10}, cost=_cost)
def circuit(request: CircuitRequest, session: Session) -> Circuit:
    """The edges that carry a behaviour, and how much of it they keep on held-out examples."""
    return circuit_of(Job.of(request, session), request)


def circuit_of(job: Job, request: CircuitRequest) -> Circuit:
    require_qkv(job.model)
    if job.model.last_stack not in job.model.kinds:
        raise UnsupportedError(
            f"{job.model.name} has no layers of heads to make a circuit of. Choose a transformer."
        )
    graph = _graph(job.model)
    keys = {_key(each) for each in islice(job.examples(), SHARD_EXAMPLES)}
    if request.check and len(keys) < 2:
        raise InputError(
            "Testing a circuit takes two or more different examples. Add some, or turn check off."
        )
    plan = _Plan(
        request.without_examples(), job.measure(request.measure), median_low(keys) if request.check else inf
    )

    scores, searched, first = _search(job, plan)
    order = scores.abs().argsort(descending=True, stable=True)[: request.size]
    sizes = [size for size in SIZES if size < len(order)] + [len(order)]
    held_out, kept, untested = (
        _test(job, plan, [order[:size] for size in sizes])
        if request.check
        else _TestResult(0, [None] * len(sizes), "They have not been tested.")
    )

    links, strengths = [graph.link(index) for index in order.tolist()], scores[order].abs().tolist()
    parts = {part: None for link in links for part in (link.source, link.target) if part}
    items, _ = encode_all(job.model, first, request, lambda item: item)
    return Circuit(
        **job.stored(job.model.last_stack),
        labels=_heading(job, graph, plan.measure, searched, held_out if kept[-1] else 0),
        unit=graph.unit,
        measure=plan.measure,
        candidates=len(scores),
        searched=searched,
        held_out=held_out,
        edges=[
            Edge(source=source.name, target=target and target.name, input=input, score=score or 0)
            for (source, target, input), score in zip(links, plain(scores[order]), strict=True)
        ],
        nodes=nodes_of(sorted(parts, key=lambda part: (part.depth, part.head or ())), items),
        stages=[
            Subcircuit(
                size=size,
                kept=share,
                summary=_summary(f"{size:,} of {len(scores):,} {graph.unit}", share, held_out, untested),
                places=layout.places(links[:size], strengths[:size]),
            )
            for size, share in zip(sizes, kept, strict=True)
        ],
        example=items[0].example,
    )


def _graph(model: Model) -> Graph:
    blocks = wiring_of(model)
    return Edges(model, blocks) if blocks else Heads(model)


def _key(example: Example) -> int:
    """The same for a repeated example, or one with its two texts swapped, so that neither is tested on itself."""
    return zlib.crc32("\n".join(sorted((example.text, example.corrupted_text or ""))).encode())


def _search(job: Job, plan: _Plan) -> tuple[Tensor, int, list[Example]]:
    """The mean scores, how many examples gave them, and the first of those."""
    total, count, first = torch.zeros(()), 0, list[Example]()
    for scores, examples, skipped in job.map(plan.search, "Scoring edges"):
        job.skip(skipped)
        total, count, first = total + scores, count + len(examples), (first + examples)[:ROLE_EXAMPLES]
    if not count:
        raise no_examples(job.skipped)
    return total / count * (-1 if plan.measure == "kl" else 1), count, first


class _TestResult(NamedTuple):
    held_out: int
    kept: list[Estimate | None]  # for each circuit
    untested: str = ""  # why `kept` holds no shares


def _test(job: Job, plan: _Plan, circuits: list[Tensor]) -> _TestResult:
    shares, gap = Bootstrap(), 0.0
    for tested, skipped in job.map(partial(plan.test, circuits), "Testing the circuit"):
        job.skip(skipped)
        for restored, gaps in tested:
            shares.add(restored, gaps[:, None])
            gap += float(gaps.sum())
    if not shares.examples:
        raise InputError("None of the held-out examples can be used. Add more examples, or turn check off.")
    if abs(gap := gap / shares.examples) < LEAST_GAP:
        # A few examples can cancel out by chance. The search is still valid, so its edges are returned.
        untested = (
            f"They cannot be tested, because the held-out contrasts move the {MEASURES[plan.measure]} by only "
            f"{abs(gap):.2g} on average. Add examples, or choose contrasts that change the model's mind."
        )
        return _TestResult(shares.examples, [None] * len(circuits), untested)
    bounds = shares.bounds()
    return _TestResult(shares.examples, [bounds.at(index) for index in range(len(circuits))])


def _heading(job: Job, graph: Graph, measure: MeasureName, searched: int, held_out: int) -> Heading:
    subject = f"Circuit for the {MEASURES[measure]}"
    notes = [f"Scores are estimated by integrated gradients, as means over {searched:,} of the examples."]
    if held_out:
        notes.append(
            f"It is tested on the other {held_out:,}, with all other {graph.unit} carrying the contrast."
        )
    if graph.unit == "heads":
        notes.append("Edges are not defined in this architecture, so this is a circuit of whole heads.")
    return Heading(title=f"{job.model.name}: {subject}", subject=subject, notes=[*notes, *job.notes()])


def _summary(chosen: str, kept: Estimate | None, held_out: int, untested: str) -> str:
    if kept is None:
        return f"These are the strongest {chosen}. {untested}"
    interval = "" if kept.low is None else f" (95% interval {kept.low:.0%} to {kept.high:.0%})"
    examples = f"{held_out:,} held-out example{'s' * (held_out > 1)}"
    return f"The strongest {chosen} keep {kept.mean:.0%} of the behaviour on {examples}{interval}."


class _TestedBatch(NamedTuple):
    restored: Tensor  # [example, circuit]: the measure, less that on the contrast
    gaps: Tensor  # [example]: the same for the whole model


@dataclass(frozen=True)
class _Plan:
    """What a worker needs for its shard."""

    request: CircuitRequest
    measure: MeasureName
    last_searched: float  # examples with a greater key are held out

    def search(self, model: Model, examples: list[Example]) -> tuple[Tensor, list[Example], list[Notice]]:
        graph, (batches, used, skipped) = _graph(model), self._batches(model, examples, held_out=False)
        scores = each_reported(batches, lambda batch: graph.scores(self._pair(graph, batch)[0]))
        return sum(scores, torch.zeros(())), used, skipped

    def test(
        self, circuits: list[Tensor], model: Model, examples: list[Example]
    ) -> tuple[list[_TestedBatch], list[Notice]]:
        graph, (batches, _, skipped) = _graph(model), self._batches(model, examples, held_out=True)

        def tested(batch: ExampleBatch) -> _TestedBatch:
            pair, on_text, on_contrast = self._pair(graph, batch)
            return _TestedBatch(
                graph.measured_with(pair, circuits) - on_contrast[:, None], on_text - on_contrast
            )

        return list(each_reported(batches, tested)), skipped

    def _batches(
        self, model: Model, examples: list[Example], *, held_out: bool
    ) -> tuple[Iterator[ExampleBatch], list[Example], list[Notice]]:
        own = [each for each in examples if held_out == (_key(each) > self.last_searched)]
        items, skipped = encode_all(model, own, self.request, self._finish)
        unusable = {each.line for each in skipped}
        return (
            batches_of(items, self.request, STEPS),
            [each for each in own if each.line not in unusable],
            skipped,
        )

    def _finish(self, item: Encoded) -> Encoded:
        return item.measured_by(self.measure).with_contrast()

    def _pair(self, graph: Graph, batch: ExampleBatch) -> tuple[PairedBatch, Tensor, Tensor]:
        """Run the texts and their contrasts. Returns the pair, and the measure on each of the two."""
        (own, on_text), (other, on_contrast) = (
            batch.text.start(graph.points),
            batch.contrast.start(graph.points),
        )
        measure = batch.measure(self.measure, own)
        return (
            PairedBatch(batch.text, batch.contrast, on_text, on_contrast, measure),
            measure(own),
            measure(other),
        )
