"""Every head's effect on an answer, found by changing one head at a time.

The heads of a layer are the rows of one batch, which resumes at that layer and asks for one logit row.
"""

from typing import Annotated, Literal

import torch

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, run_notes, title_of
from headscope.model.analysis.registry import analysis
from headscope.model.core.edits import Patch
from headscope.model.core.points import Point, Site
from headscope.model.core.predictions import Candidate
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.progress import step
from headscope.model.running.batching import BATCH_TOKENS
from headscope.model.running.editing import ZERO, mean_output, require_qkv
from headscope.model.running.measure import Answer, Measure, measure_of
from headscope.model.running.predict import candidate, positions_read, probabilities_of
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


class SweepRequest(Request):
    kind: Kind | None = None
    """By default the model's first."""
    method: Literal["zero", "mean", "patch"] | None = None
    """By default `patch` where there is a `corrupted_text`, and otherwise `zero`."""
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
    """`[layer][head]`. `zero` and `mean`: the change in logit(answer) - logit(rival). `patch`: the share of
    the gap between the two texts that is restored."""
    baseline: float
    """logit(answer) - logit(rival) on the text."""
    corrupted_baseline: float | None
    answer: Candidate
    rival: Candidate
    position: int

    def table(self) -> Table:
        return Table(self.labels, self.effects, self.effects.isfinite())


def _cost(shape: Shape, request: SweepRequest) -> Cost:
    work = shape.heads(request.kind) * shape.length
    # On average a head's pass resumes half way up.
    return shape.passes(work / 2 / BATCH_TOKENS, max(shape.length, BATCH_TOKENS)) + Cost(
        amounts={"sweep_tokens": work}
    )


@analysis("sweep", example=_EXAMPLE, cost=_cost)
def sweep(trace: Trace, request: SweepRequest) -> Effects:
    """Every head's effect on logit(answer) - logit(rival)."""
    return sweep_against(trace, request, None)


@torch.no_grad()
def sweep_against(trace: Trace, request: SweepRequest, contrast: Trace | None) -> Effects:
    """`contrast` is a Trace to patch into, in place of `corrupted_text`."""
    require_qkv(model := trace.model)
    kind, method = (
        trace.kind(request.kind),
        request.method or ("patch" if contrast or request.corrupted_text else "zero"),
    )
    measure = measure_of(trace, request.answer, request.rival, request.position)
    subject = _replay(trace, measure)
    logits = subject.start().logits
    assert logits is not None
    origin = baseline = float(measure(logits))
    if method == "patch":
        subject = _corrupted(trace, measure, request.corrupted_text, contrast)
        origin = float(measure(subject.start().logits))
        if abs(baseline - origin) < 1e-3:
            raise InputError(
                "Both texts give the answer the same lead over the rival, so there is nothing to restore. "
                "Choose a contrast text that changes the model's mind."
            )
    plain = unedited(model, trace.input) if method == "mean" else trace

    size = model.kinds[kind]
    effects = torch.zeros(size.layers, size.heads)
    for layer in size.attending():
        site, values = Site(kind, layer), ZERO
        if method != "zero":
            values = (
                mean_output(plain, site)
                if method == "mean"
                else trace.dot_product(*site).output()[:, subject.cached :]
            )
        for heads in torch.arange(size.heads).split(
            max(1, BATCH_TOKENS // trace.length) if model.repeats else 1
        ):
            patch = Patch(heads[:, None] == torch.arange(size.heads), values)
            with step("Testing heads", layer * size.heads + int(heads[0]), effects.numel()):
                changed = subject.resume(site, {Point("head_output", layer, kind): patch}, len(heads))
            effects[layer, heads] = measure(changed.logits) - origin

    probabilities = probabilities_of(model, logits.flatten())
    answer, rival = (candidate(model, probabilities, id) for id in (measure.answer, measure.rival))
    title = f"“{answer.label}” against “{rival.label}”"
    into = contrast.source.text if contrast else request.corrupted_text or ""
    how = {"zero": "set to zero", "mean": "set to its mean", "patch": f"patched into “{into[:200]}”"}
    return Effects(
        labels=Labels(
            title=title_of(trace, kind, title),
            subject=title,
            notes=[f"Each head in turn is {how[method]}.", *run_notes(trace, kind)],
            row_title="Layer",
            rows=[str(layer) for layer in range(size.layers)],
            column_title="Head",
            columns=[str(head) for head in range(size.heads)],
        ),
        effects=effects / (baseline - origin) if method == "patch" else effects,
        baseline=baseline,
        corrupted_baseline=origin if method == "patch" else None,
        answer=answer,
        rival=rival,
        position=measure.position,
    )


def _replay(trace: Trace, measure: Measure, text: list[int] | None = None) -> Replay:
    """`text` replaces the Trace's own."""
    replay = Replay.of(trace, [measure.position])
    if text:
        replay.batch = replay.batch._replace(source=torch.tensor([text + trace.source.ids[len(text) :]]))
    return replay.up_to(measure.position)


def _corrupted(trace: Trace, measure: Measure, text: str | None, contrast: Trace | None) -> Replay:
    model = trace.model
    if contrast:
        own, other = trace.source.ids, contrast.source.ids
    elif text:
        own, other = (prepare(model, input).ids for input in (trace.input, trace.input.replace(text=text)))
    else:
        raise InputError("Patching needs a contrast text. Give corrupted_text, or choose zero or mean.")
    if len(own) != len(other):
        raise InputError(
            f"The text has {len(own)} tokens and the contrast text {len(other)}. Patching swaps "
            "outputs position by position, so reword one until they are equally long."
        )
    if model.task == "masked_word" and positions_read(model, other) != positions_read(model, own):
        raise InputError(
            "The two texts have their masks in different places. Reword one so that they line up."
        )
    replay = _replay(contrast, measure) if contrast else _replay(trace, measure, other)
    if model.task == "next_token" and not contrast:
        # In a causal model, a patch changes nothing before the first token where the two texts differ.
        replay.cache_prefix(min(measure.position, shared_length(own, other)))
    return replay
