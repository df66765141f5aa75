"""Who wrote the answer: its lead over a rival, split among everything that wrote to the residual stream."""

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, run_notes
from headscope.model.analysis.registry import analysis
from headscope.model.core.points import Point, Site
from headscope.model.core.predictions import Candidate
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.residual.outcome import AnswerRequest, Choices
from headscope.model.residual.writers import GRADIENT_PASS, Split, Writers, kinds_in
from headscope.model.running.measure import SAME_ANSWERS, Answer
from headscope.model.running.replay import Replay
from headscope.model.schema import Array, Vector

MARY = "When Mary and John went to the store, John gave a drink to"
DIRECT_EFFECTS_NOTE = "These are direct effects, with every norm's scale held at its value in this run."


class ContributionsRequest(AnswerRequest):
    rival: Answer | None = None
    """By default the likeliest of the others."""
    top: int = Field(5, ge=1, le=1_000_000)
    """How many tokens each head's part is split among: those with the largest parts."""


class Contributions(Split, Tabular):
    answer: Candidate
    rival: Candidate | None
    """A regression head's score has none."""
    position: int
    tokens: Array
    """`[layer][head][rank]`: the indices of the tokens that a head read its part from."""
    by_token: Array
    """`[layer][head][rank]`: what it read from each. Over all tokens they add up to its part."""
    parts: Vector
    """Every part, in the order of `labels.rows`."""

    def table(self) -> Table:
        return Table(self.labels, self.parts[:, None], self.parts[:, None].isfinite())


def _cost(shape: Shape, request: ContributionsRequest) -> Cost:
    tokens = 1 if shape.model.task == "next_token" else shape.length
    cells = shape.heads(None) * min(request.top, shape.length)
    return shape.passes(2, tokens) + Cost(0, shape.trace_bytes() * 3 // 2, {"map_cells": cells})


@analysis(
    "contributions",
    example={"model": "openai-community/gpt2", "text": MARY, "answer": " Mary", "rival": " John"},
    cost=_cost,
)
def contributions(trace: Trace, request: ContributionsRequest) -> Contributions:
    """The answer's lead over a rival, split among the embedding, each head and each feed-forward layer.

    With `examples`, it is /examples/contributions.
    """
    choices, stack, writers = Choices.of(trace, request), trace.info.last_stack, Writers(trace.info)
    replay = Replay.of_rows(trace, [choices.position])
    with writers.linearised:
        given = replay.run(writers.hooks(stack), **GRADIENT_PASS).logits
    with torch.enable_grad():
        logits = choices.logits(given).flatten()
        answer = choices.answer(logits)
        rival = _rival(choices, request.rival, logits.detach(), answer)
        split, gradients = writers.split(logits[answer] - (0 if rival is None else logits[rival]), stack)

    reads = [
        _by_token(trace, Site(kind, layer), gradients.get(Point("head_output", layer, kind)), replay.cached)
        for layer in range(len(split.mlps))
        for kind in kinds_in(trace.info, stack)
    ]
    read = torch.nn.utils.rnn.pad_sequence([head for layer in reads for head in layer], batch_first=True)
    read = read.unflatten(0, split.heads.shape)
    tokens = read.abs().topk(min(request.top, read.shape[-1])).indices
    probabilities = choices.probabilities(logits.detach())
    winner, other = (None if id is None else choices.candidate(probabilities, id) for id in (answer, rival))
    assert winner
    subject = f"Who wrote “{winner.label}”" + (f" and not “{other.label}”" if other else "")
    names, parts = zip(*split.named(trace.info), strict=True)
    return Contributions(
        **dict(split),
        labels=Labels(
            title=f"{trace.info.name}: {subject}",
            subject=subject,
            notes=[DIRECT_EFFECTS_NOTE, *run_notes(trace, stack)],
            row_title="Part",
            rows=list(names),
            column_title="Measure",
            columns=["Logits of lead" if other else "Score"],
        ),
        answer=winner,
        rival=other,
        position=choices.position,
        tokens=tokens,
        by_token=read.gather(-1, tokens),
        parts=torch.tensor(parts),
    )


def _rival(choices: Choices, name: str | int | None, logits: Tensor, answer: int) -> int | None:
    if name is None:
        others = logits.index_fill(0, torch.tensor(answer), -torch.inf)
        return (
            int(others.argmax()) if choices.trace.info.task != "score" and others.isfinite().any() else None
        )
    if (rival := choices.id_of(name)) == answer:
        raise InputError(SAME_ANSWERS)
    return rival


def _by_token(trace: Trace, site: Site, gradient: Tensor | None, first: int) -> Tensor:
    """`[head, key]`: each weight times its value, along the gradient at the head's output."""
    record = trace.record(*site)
    parts = torch.zeros(record.heads, record.mask.keys)
    if gradient is None:
        return parts
    record, along = trace.dot_product(*site), gradient[0].cpu()
    for rows in record.blocks(along.any(0).any(1).nonzero()[:, 0]):
        gains = (along[:, rows].unflatten(0, (len(record.v), -1)) @ record.v[:, None].mT).flatten(0, 1)
        parts += (record.weights(None, rows + first) * gains).sum(1)
    return parts * record.reading[:, None]
