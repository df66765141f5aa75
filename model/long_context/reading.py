"""Where an answer looks in a document, and what it would be without one passage."""

from collections.abc import Sequence
from functools import partial

import torch

from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.core.inputs import Input
from headscope.model.core.trace import Trace
from headscope.model.errors import check_index
from headscope.model.long_context.question import (
    TOWNS,
    PreparedQuestion,
    Question,
    answer_attention,
    answer_logits,
    answer_of,
    answer_probability,
    answered,
    answering_cost,
    output_of,
    tokens_in,
    try_prompt,
)
from headscope.model.schema import Index, Matrix, Result
from headscope.model.text.passages import without


class LongReadRequest(Question):
    layer: Index | None = None
    """With `head`, the one head to measure. By default the mean of all."""
    head: Index | None = None
    fact: Index | None = None
    """The index of the passage that matters."""


class PassageScore(Result):
    text: str
    gap: str
    """The whitespace before it."""
    tokens: int
    share: float
    """Of the attention of the rows that write the answer."""


class Elsewhere(Result):
    """The shares of attention outside the passages. With theirs, they sum to 1."""

    first_token: float
    question: float
    answer: float
    other: float
    """The chat template, and whitespace between passages."""


class Reading(Result):
    answer: str
    """The answer that is measured: the given one, or else the model's own."""
    lead_in: str
    """In a chat: the words after which the given answer is measured, usually the start of the model's own reply."""
    own_answer: str
    """What the model writes by itself. Without `chat`, up to the first token that departs from `answer`."""
    probability: float
    """Of the whole answer."""
    tokens: int
    passages: list[PassageScore]
    elsewhere: Elsewhere
    fact_scores: Matrix | None
    """`[layer][head]`: each head's attention to the fact."""
    input: Input
    """Send this to any other call to explore the same run."""
    case: dict[str, tuple[int, int]]
    """`span` and `within`: with `input`, these ask `/attribute` which passages the answer rests on."""
    notes: list[str]


@analysis("long/read", example=TOWNS | {"fact": 1}, cost=answering_cost)
def read_answer(request: LongReadRequest, session: Session) -> Reading:
    """The answer's attention on each passage of a document, and the heads that retrieve a marked fact."""
    prepared, trace = answered(session, request)
    every_head, spans, tokens = answer_attention(prepared, trace), prepared.spans, trace.source.tokens
    attention = every_head
    for name, index in (("layer", request.layer), ("head", request.head)):
        check_index(name, index or 0, len(attention))
        attention = attention.mean(0) if index is None else attention[index]

    # Each token falls in one passage, or in one of four places after them.
    first, question, answer, other = range(len(spans), len(spans) + 4)
    starts, at = torch.tensor([span.start for span in spans]), torch.tensor([token.start for token in tokens])
    place = (torch.searchsorted(starts, at, right=True) - 1).clamp(min=0)
    place[at >= torch.tensor([span.end for span in spans])[place]] = other
    place[at >= len(prepared.document)] = question
    place[[token.index for token in tokens if token.origin == "template" or token.special]] = other
    place[[token.index for token in tokens if token.origin == "generated"]] = answer
    place[0] = first
    shares = place.bincount(attention, other + 1).tolist()
    counts = place.bincount(minlength=other + 1).tolist()

    ends = [0, *(span.end for span in spans)]
    return Reading(
        answer=_text(prepared, output_of(trace)[prepared.measured]),
        lead_in=_text(prepared, prepared.lead_in),
        own_answer=_own_answer(prepared, trace),
        probability=answer_probability(prepared, trace),
        tokens=len(tokens),
        passages=[
            PassageScore(
                text=prepared.document[start:end],
                gap=prepared.document[ends[i] : start],
                tokens=counts[i],
                share=shares[i],
            )
            for i, (start, end) in enumerate(spans)
        ],
        elsewhere=Elsewhere(
            first_token=shares[first], question=shares[question], answer=shares[answer], other=shares[other]
        ),
        fact_scores=None
        if request.fact is None
        else every_head[..., tokens_in(trace, prepared.span(request.fact))].sum(-1),
        input=prepared.input(),
        case={
            "span": (len(prepared.lead_in), len(answer_of(prepared, trace))),
            "within": (0, len(prepared.document)),
        },
        notes=[*prepared.notes, *trace.notes],
    )


def _text(prepared: PreparedQuestion, ids: Sequence[int]) -> str:
    tokenizer = prepared.model.tokenizer
    return tokenizer.decode([id for id in ids if not tokenizer.is_special(id)]).strip()


def _own_answer(prepared: PreparedQuestion, trace: Trace) -> str:
    if prepared.reply or trace.generation:
        reply = prepared.reply or output_of(trace)
        return _text(prepared, reply) + "…" * (reply[-1] not in prepared.model.end_ids)
    given, likeliest = output_of(trace), answer_logits(prepared, trace).argmax(-1).tolist()
    departs = next((step for step, id in enumerate(given) if id != likeliest[step]), None)
    return _text(prepared, given) if departs is None else f"{_text(prepared, likeliest[: departs + 1])}…"


class LongWithoutRequest(Question):
    fact: Index
    """The index of the passage to take out."""


class Removal(Result):
    probability: float
    """Of the answer, with the whole document."""
    probability_without: float
    answer_without: str
    """What the model writes once the passage is gone."""


@analysis("long/without", example=TOWNS | {"fact": 1}, cost=partial(answering_cost, others=1))
def remove_fact(request: LongWithoutRequest, session: Session) -> Removal:
    """The answer's probability, and the model's own answer, once a passage is taken out."""
    prepared, trace = answered(session, request)
    probability, written = try_prompt(
        prepared, without(prepared.document, prepared.span(request.fact)), answer_of(prepared, trace)
    )
    return Removal(
        probability=answer_probability(prepared, trace),
        probability_without=probability,
        answer_without=written,
    )
