"""The effect on an answer of every head, feed-forward layer or position, found by changing one at a time."""

from typing import Annotated

import torch

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, row_label, run_notes, shortened, title_of
from headscope.model.analysis.registry import analysis
from headscope.model.core.predictions import Candidate
from headscope.model.core.trace import Trace, choose_kind
from headscope.model.errors import InputError
from headscope.model.experiments.components import NAMES, Components, Method, Over, Totals
from headscope.model.running.batching import BATCH_TOKENS
from headscope.model.running.editing import check_aligned, require_editable
from headscope.model.running.measure import Answer, Measure, measure_of
from headscope.model.running.predict import candidate, probabilities_of
from headscope.model.running.prompt import prepare
from headscope.model.running.reader import shared_length
from headscope.model.running.replay import Replay
from headscope.model.running.run import unedited
from headscope.model.schema import Index, Kind, Matrix, Request, TokenOf

_EXAMPLE = {
    "model": "openai-community/gpt2",
    "text": "When Mary and John went to the store, John gave a drink to",
    "corrupted_text": "When Mary and John went to the store, Mary gave a drink to",
    "answer": " Mary",
    "rival": " John",
}


class SweepOptions(Request):
    kind: Kind | None = None
    """By default the model's first."""
    over: Over = "heads"
    """What is changed: each head's output, each feed-forward layer's, or each layer's input at each position."""
    method: Method | None = None
    """By default `patch` where there is a `corrupted_text`, and otherwise `zero`."""


class SweepRequest(SweepOptions):
    answer: Answer
    """One token, a class name, or the id of either."""
    rival: Answer
    corrupted_text: str | None = None
    """For `patch`: a text of as many tokens, for which the model leans to the rival."""
    position: Annotated[Index | None, TokenOf("positions")] = None
    """The row that predicts the answer. By default the last token, the first mask, or the step of a
    seq2seq output that writes the answer (else its first)."""


class Effects(Tabular):
    effects: Matrix
    """`[layer][head]`, or by the columns of `labels`. `zero` and `mean`: the change in logit(answer) -
    logit(rival). `patch`: the share of the gap between the two texts that is restored."""
    baseline: float
    """logit(answer) - logit(rival) on the text."""
    corrupted_baseline: float | None
    answer: Candidate
    rival: Candidate
    position: int

    def table(self) -> Table:
        return Table(self.labels, self.effects, self.effects.isfinite())


def components_in(shape: Shape, request: SweepOptions, positions: int) -> int:
    size = shape.model.kinds[choose_kind(shape.model, request.kind)]
    return size.layers * {"heads": size.heads, "mlps": 1, "positions": positions}[request.over]


def _cost(shape: Shape, request: SweepRequest) -> Cost:
    work = components_in(shape, request, shape.queries(request.kind)) * max(
        shape.length, shape.queries(request.kind)
    )
    # On average a head's pass resumes half way up.
    return shape.passes(work / 2 / BATCH_TOKENS, max(shape.length, BATCH_TOKENS)) + Cost(
        amounts={"sweep_tokens": work}
    )


@analysis("sweep", example=_EXAMPLE, cost=_cost)
def sweep(trace: Trace, request: SweepRequest) -> Effects:
    """Every head's effect on logit(answer) - logit(rival). With `examples`, it is /examples/sweep."""
    return sweep_against(trace, request, None)


@torch.no_grad()
def sweep_against(trace: Trace, request: SweepRequest, contrast: Trace | None) -> Effects:
    """`contrast` is a Trace to patch into, in place of `corrupted_text`."""
    require_editable(model := trace.model)
    kind, method = (
        trace.kind(request.kind),
        request.method or ("patch" if contrast or request.corrupted_text else "zero"),
    )
    measure = measure_of(trace, request.answer, request.rival, request.position)
    components, subject = Components(model, request.over, kind), _replay(trace, measure)
    points = list(components.points.values())
    tokens = trace.queries(kind).tokens[: _length(subject, components, trace)]
    logits, values = subject.start(points if method == "patch" else [])
    assert logits is not None
    origin = baseline = float(measure(logits))
    if method == "patch":
        subject = _corrupted(trace, measure, request.corrupted_text, contrast)
        origin = float(measure(subject.start()[0]))
        if abs(baseline - origin) < 1e-3:
            raise InputError(
                "Both texts give the answer the same lead over the rival, so there is nothing to restore. "
                "Choose a contrast text that changes the model's mind."
            )
    elif method == "mean":
        plain = Replay.of(unedited(model, trace.input) if model.repeats else trace).read(points)
        values = {
            point: Totals.of(each, 1).mean(len(tokens)) for point, each in zip(points, plain, strict=True)
        }
    places = torch.eye(len(tokens) if request.over == "positions" else 0, dtype=torch.bool)[None]
    effects = components.effects(subject, torch.tensor([origin]), measure, values, places)[0]

    probabilities = probabilities_of(model, logits.flatten())
    answer, rival = (candidate(model, probabilities, id) for id in (measure.answer, measure.rival))
    title = f"“{answer.label}” against “{rival.label}”"
    into = contrast.source.text if contrast else request.corrupted_text or ""
    how = {
        "zero": "set to zero",
        "mean": "set to its mean",
        "patch": f"patched into “{shortened(into, 200)}”",
    }
    column_title, columns = components.columns([row_label(token) for token in tokens])
    return Effects(
        labels=Labels(
            title=title_of(trace, kind, title),
            subject=title,
            notes=[f"Each {NAMES[request.over]} in turn is {how[method]}.", *run_notes(trace, kind)],
            row_title="Layer",
            rows=[str(layer) for layer in range(len(effects))],
            column_title=column_title,
            columns=columns,
        ),
        effects=effects / (baseline - origin) if method == "patch" else effects,
        baseline=baseline,
        corrupted_baseline=origin if method == "patch" else None,
        answer=answer,
        rival=rival,
        position=measure.position,
    )


def _length(replay: Replay, components: Components, trace: Trace) -> int:
    """How many tokens the swept stack reads."""
    source, _, _, target = replay.batch
    if components.stack == "encoder" or not trace.model.repeats:
        return len(trace.queries(components.kind).tokens)
    return (source if target is None else target).shape[1]


def _replay(trace: Trace, measure: Measure, text: list[int] | None = None) -> Replay:
    """`text` replaces the Trace's own."""
    replay = Replay.of(trace, [measure.position])
    if text:
        replay = replay.reading(torch.tensor([text + trace.source.ids[len(text) :]]))
    return replay.up_to(measure.position)


def _corrupted(trace: Trace, measure: Measure, text: str | None, contrast: Trace | None) -> Replay:
    model = trace.model
    if contrast:
        own, other = trace.source.ids, contrast.source.ids
    elif text:
        own, other = (prepare(model, input).ids for input in (trace.input, trace.input.reading(text)))
    else:
        raise InputError("Patching needs a contrast text. Give corrupted_text, or choose zero or mean.")
    check_aligned(model, own, other)
    replay = _replay(contrast, measure) if contrast else _replay(trace, measure, other)
    if model.task == "next_token" and not contrast:
        # In a causal model, a patch changes nothing before the first token where the two texts differ.
        replay.cache_prefix(min(measure.position, shared_length(own, other)))
    return replay
