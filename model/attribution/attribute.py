"""Attribute an answer to its sources. Gates estimate the scores, and real deletions refine and check them."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, run_notes
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.attribution.checks import Deletion, deletion_of, noun
from headscope.model.attribution.deleting import Case
from headscope.model.attribution.gates import by_head, gate_gradients, levels_for
from headscope.model.attribution.outcome import OutcomeValue, name_of
from headscope.model.attribution.refining import ranking, refined_scores
from headscope.model.attribution.request import EXAMPLE, CaseRequest, case_of
from headscope.model.attribution.sources import PASSAGES, Unit
from headscope.model.core.trace import Trace
from headscope.model.progress import report
from headscope.model.running.runner import GRAPH_TOKENS
from headscope.model.schema import Kind, Result, Vector

EXHAUSTIVE_TOKENS = 2048  # every source is deleted in turn if that reads no more tokens than this
DELETED_TOKENS = 6000  # otherwise, as many as read about this many
FEWEST_DELETIONS, MOST_DELETIONS = 2, 6
PATCH_SHARES = (0.05, 0.15, 0.4)  # one patch alone never matters
NAMED_HEADS = 4


class AttributeRequest(CaseRequest):
    deletions: Annotated[int, Field(ge=0)] | None = None
    """How many of the top sources are really deleted, one at a time. 0 gives the gates' estimate unchecked. By
    default all on a short text, else from 6 down to 2 as the text grows."""

    def amounts(self) -> dict[str, float]:
        return super().amounts() | {"deletions": self.deletions or 0}


class SourceHead(Result):
    layer: int
    head: int
    score: float
    """What the outcome gains by this head's attention from the outcome's rows to the source."""


class Source(Result):
    label: str
    start: int | float | None
    """With `end`, its place in the text in code points, or in a clip in seconds."""
    end: int | float | None
    segment: int
    """1 in `text_pair`, the turn's index in a conversation, and else 0."""
    box: tuple[float, float, float, float] | None
    """A patch's left, top, right and bottom, as shares of the picture."""
    tokens: list[int]
    score: float
    """Positive where it supports the outcome: about how far `value` falls without it."""
    attention: float
    """The mean over all heads, from the outcome's rows."""
    probability_without: float | None
    """Of the outcome, where this source alone was really deleted."""
    heads: list[SourceHead]
    """The heads that carry it to the outcome, the strongest first."""


class Attribution(Tabular):
    outcome: str
    rival: str | None
    value: float
    """The outcome's log-odds, its lead over the rival, or the score."""
    probability: float | None
    kind: Kind
    rows: list[int]
    """The positions that the outcome is read from."""
    unit: Unit
    sources: list[Source]
    scores: Vector
    order: list[int]
    """The sources' indices, from the highest score."""
    check: Deletion | None
    """The fewest top sources whose deletion matters or, where none does, the most that were tried."""
    summary: str

    def table(self) -> Table:
        return Table(self.labels, self.scores[:, None], self.scores[:, None].isfinite())


def _deletions(asked: int | None, sources: int, tokens: int) -> int:
    if asked is None and sources * tokens > EXHAUSTIVE_TOKENS:
        return min(MOST_DELETIONS, max(FEWEST_DELETIONS, DELETED_TOKENS // tokens))
    return sources if asked is None else asked


def _cost(shape: Shape, request: AttributeRequest) -> Cost:
    copies, deletions = (
        levels_for(shape.length),
        _deletions(request.deletions, shape.source.word, shape.length),
    )
    # Past its limit, only each block's input is kept. The answer's logits and their gradient come on top.
    graph = shape.graph_bytes(min(copies * shape.length, GRAPH_TOKENS)) + (48 << 20)
    return shape.passes(4 * copies + deletions + 3) + Cost(memory=graph)


@analysis("attribute", example=EXAMPLE, cost=_cost)
def attribute(trace: Trace, request: AttributeRequest, session: Session) -> Attribution:
    """The words, passages, patches or sounds that an answer rests on, checked by deleting them."""
    case = case_of(trace, request, session)
    estimate, outputs = gate_gradients(case)
    heads = by_head(case), by_head(case, outputs)
    first = _result(case, estimate, heads, {}, None)
    if request.deletions == 0:
        return first
    report("Deleting sources", partial=first)

    chosen = _chosen(case, request.deletions, estimate, heads[0].mean((0, 1)))
    if case.kind == "decoder" and case.parts[0].tokens == (0,) and 0 not in chosen:
        chosen.append(0)  # the first token is the attention sink, which has no gate
    readings = dict(zip(chosen, case.read([[index] for index in chosen]), strict=True))
    scores = refined_scores(case, estimate, readings)
    return _result(case, scores, heads, readings, _check(case, scores, readings))


def _chosen(case: Case, asked: int | None, estimate: Tensor, attention: Tensor) -> list[int]:
    """The sources to delete one at a time."""
    count, order = _deletions(asked, len(case.parts), case.trace.length), ranking(estimate)
    if asked is None and case.unit == "patch":
        return []
    if asked is None and case.unit in PASSAGES:
        # The gates can miss a passage that the model still reads well at half strength. Attention does not.
        order = list(
            dict.fromkeys([*order[:2], *ranking(attention)[:2], *ranking(estimate.abs())[:2], *order])
        )
    return order[:count]


def _check(case: Case, scores: Tensor, readings: dict[int, OutcomeValue]) -> Deletion:
    order, total = ranking(scores), len(case.parts)
    supporting = max(1, int((scores > 0).sum()))
    if case.unit == "patch":
        counts = [max(1, round(share * total)) for share in PATCH_SHARES]
    else:
        counts = [min(supporting, each) for each in (1, 3, max(1, total // 2))]
    if case.has_text_besides_sources:
        # Delete all sources first. A small model's answer may change with any one passage, yet need none.
        (bare,) = case.read([order])
        if not case.outcome.matters(case.baseline, bare):
            return deletion_of(case, order, bare)
        counts = [*counts[:2], total]
    else:
        counts = [max(1, min(count, total - 1)) for count in counts]
    for count in sorted(set(counts)):
        group = order[:count]
        after = readings[group[0]] if count == 1 and group[0] in readings else case.read([group])[0]
        if case.outcome.matters(case.baseline, after):
            break
    return deletion_of(case, group, after, top=True)


def _summary(case: Case, check: Deletion | None) -> str:
    if check is None:
        return "These scores are estimates. Nothing has been deleted to check them."
    if check.matters:
        return check.summary
    if len(check.sources) == len(case.parts):
        return f"No {noun(case)} matters: the model knew this, or made it up. {check.summary}"
    return (
        f"No few {noun(case, 2)} decide this: it rests on the whole input, or on none of it. {check.summary}"
    )


def _result(
    case: Case,
    scores: Tensor,
    heads: tuple[Tensor, Tensor],
    readings: dict[int, OutcomeValue],
    check: Deletion | None,
) -> Attribution:
    outcome, trace, (attention, gains) = case.outcome, case.trace, heads
    rival = None if outcome.rival is None else name_of(trace.model, outcome.rival)
    signed = (gains * torch.where(scores < 0, -1, 1)).flatten(0, 1)
    strongest = signed.topk(min(NAMED_HEADS, len(signed)), 0).indices.T.tolist()
    sources = [
        Source(
            **part._asdict(),
            score=score,
            attention=share,
            probability_without=readings[index].probability if index in readings else None,
            heads=[
                SourceHead(layer=layer, head=head, score=float(gains[layer, head, index]))
                for layer, head in (divmod(each, gains.shape[1]) for each in strongest[index])
                if signed[layer * gains.shape[1] + head, index] > 0
            ],
        )
        for index, (part, score, share) in enumerate(
            zip(case.parts, scores.tolist(), attention.mean((0, 1)).tolist(), strict=True)
        )
    ]
    subject = f"Why “{outcome.label[:60]}”" + (f" and not “{rival}”" if rival else "")
    how = (
        f"{len(readings)} of the {len(sources)} {noun(case, len(sources))} were really deleted, one at a time"
    )
    way = "fading each patch towards grey" if case.fades else "turning down the attention to each source"
    method = f"Scores are estimated by {way}"
    return Attribution(
        labels=Labels(
            title=f"{trace.info.name}: {subject}",
            subject=subject,
            notes=[f"{method}; {how}." if readings else f"{method}.", *run_notes(trace, "encoder")],
            row_title=noun(case).capitalize(),
            rows=[part.label for part in case.parts],
            column_title="Measure",
            columns=["Score"],
        ),
        outcome=outcome.label,
        rival=rival,
        **case.baseline._asdict(),
        kind=case.kind,
        rows=case.rows if trace.picture else list(outcome.rows),
        unit=case.unit,
        sources=sources,
        scores=scores,
        order=ranking(scores),
        check=check,
        summary=_summary(case, check),
    )
