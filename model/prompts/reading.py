"""Where an answer looks in a document, and what it would be without one passage."""

from collections.abc import Sequence

import torch

from headscope.model.core.trace import Trace
from headscope.model.errors import check_index
from headscope.model.prompts.passages import without
from headscope.model.prompts.question import (
    Asked,
    answer_attention,
    answer_logits,
    answer_of,
    answer_probability,
    output_of,
    tokens_in,
    try_prompt,
)
from headscope.model.running.inputs import Input
from headscope.model.schema import Index, Matrix, Query, Result


class Focus(Query):
    layer: Index | None = None
    """With `head`, the one head to paint. By default the mean of all."""
    head: Index | None = None
    fact: Index | None = None
    """The index of the passage that matters."""


class Painted(Result):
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
    passages: list[Painted]
    elsewhere: Elsewhere
    fact_scores: Matrix | None
    """`[layer][head]`: each head's attention to the fact."""
    input: Input
    """Send this to any other call to explore the same run."""
    notes: list[str]


@torch.inference_mode()
def read_answer(asked: Asked, trace: Trace, focus: Focus) -> Reading:
    every_head, spans, tokens = answer_attention(asked, trace), asked.spans, trace.source.tokens
    attention = every_head
    for name, index in (("layer", focus.layer), ("head", focus.head)):
        check_index(name, index or 0, len(attention))
        attention = attention.mean(0) if index is None else attention[index]

    # Each token falls in one passage, or in one of four places after them.
    first, question, answer, other = range(len(spans), len(spans) + 4)
    starts, at = torch.tensor([span.start for span in spans]), torch.tensor([token.start for token in tokens])
    place = (torch.searchsorted(starts, at, right=True) - 1).clamp(min=0)
    place[at >= torch.tensor([span.end for span in spans])[place]] = other
    place[at >= len(asked.document)] = question
    place[[token.index for token in tokens if token.origin == "template" or token.special]] = other
    place[[token.index for token in tokens if token.origin == "generated"]] = answer
    place[0] = first
    shares = place.bincount(attention, other + 1).tolist()
    counts = place.bincount(minlength=other + 1).tolist()

    ends = [0, *(span.end for span in spans)]
    return Reading(
        answer=_text(asked, output_of(trace)[asked.measured]),
        lead_in=_text(asked, asked.lead_in),
        own_answer=_own_answer(asked, trace),
        probability=answer_probability(asked, trace),
        tokens=len(tokens),
        passages=[
            Painted(
                text=asked.document[start:end],
                gap=asked.document[ends[i] : start],
                tokens=counts[i],
                share=shares[i],
            )
            for i, (start, end) in enumerate(spans)
        ],
        elsewhere=Elsewhere(
            first_token=shares[first], question=shares[question], answer=shares[answer], other=shares[other]
        ),
        fact_scores=None
        if focus.fact is None
        else every_head[..., tokens_in(trace, asked.span(focus.fact))].sum(-1),
        input=asked.input(),
        notes=[*asked.notes, *trace.notes],
    )


def _text(asked: Asked, ids: Sequence[int]) -> str:
    tokenizer = asked.model.tokenizer
    return tokenizer.decode([id for id in ids if not tokenizer.is_special(id)]).strip()


def _own_answer(asked: Asked, trace: Trace) -> str:
    if asked.reply or trace.generation:
        reply = asked.reply or output_of(trace)
        return _text(asked, reply) + "…" * (reply[-1] not in asked.model.end_ids)
    given, likeliest = output_of(trace), answer_logits(asked, trace).argmax(-1).tolist()
    departs = next((step for step, id in enumerate(given) if id != likeliest[step]), None)
    return _text(asked, given) if departs is None else f"{_text(asked, likeliest[: departs + 1])}…"


class Removal(Result):
    probability: float
    """Of the answer, with the whole document."""
    probability_without: float
    answer_without: str
    """What the model writes once the passage is gone."""


def remove_fact(asked: Asked, trace: Trace, fact: int) -> Removal:
    probability, written = try_prompt(
        asked, without(asked.document, asked.span(fact)), answer_of(asked, trace)
    )
    return Removal(
        probability=answer_probability(asked, trace),
        probability_without=probability,
        answer_without=written,
    )
