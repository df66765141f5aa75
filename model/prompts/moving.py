"""Move one fact through a document and measure the answer at each place."""

import random
from statistics import fmean, stdev

import torch
from pydantic import Field

from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, TooMuchError
from headscope.model.progress import report, step
from headscope.model.prompts.passages import Span, separator
from headscope.model.prompts.question import Asked, answer_attention, answer_of, answer_probability, tokens_in
from headscope.model.running.run import run
from headscope.model.schema import Index, Query, Result

MAX_WORK = 400_000  # runs × tokens


class Moves(Query):
    fact: Index
    """The index of the passage to move."""
    places: int = Field(5, ge=2, le=32)
    """Evenly spaced, from first to last."""
    shuffles: int = Field(3, ge=1, le=32)
    """Orders of the other passages; the first is the document's own."""
    seed: int = Field(0, ge=0, lt=2**53)


class Spread(Result):
    values: list[float]
    """One for each shuffle."""
    mean: float
    deviation: float


class Place(Result):
    position: int
    """How many passages come before the fact."""
    probability: Spread
    attention: Spread
    """On the fact: the mean over all heads and the rows that write the answer."""


class Curve(Result):
    places: list[Place]
    passages: int


def admit_moves(asked: Asked, trace: Trace, moves: Moves) -> list[int]:
    """The places to try, unless they are too many."""
    if not (others := len(asked.spans) - 1):
        raise InputError("The document is a single passage, so the fact has nowhere to move. Add more text.")
    positions = sorted({round(i * others / (moves.places - 1)) for i in range(moves.places)})
    runs, tokens = len(positions) * moves.shuffles, len(trace.source.tokens)
    if runs * tokens > MAX_WORK:
        raise TooMuchError(
            f"At {tokens:,} tokens the limit is {MAX_WORK // tokens} runs, and these are {runs}. "
            "Ask for fewer places or shuffles."
        )
    return positions


@torch.inference_mode()
def move_fact(asked: Asked, trace: Trace, moves: Moves) -> Curve:
    spans, fact_span, answer = asked.spans, asked.span(moves.fact), answer_of(asked, trace)
    fact, between = asked.document[slice(*fact_span)], separator(asked.document, spans)
    others = [asked.document[slice(*span)] for span in spans if span != fact_span]
    positions = admit_moves(asked, trace, moves)
    runs = len(positions) * moves.shuffles
    # Every place meets the same orders, so the curve's shape is not the luck of the draw.
    draw = random.Random(moves.seed)
    orders = [others, *(sorted(others, key=lambda _: draw.random()) for _ in range(moves.shuffles - 1))]

    places: list[Place] = []
    for position in positions:
        measured: list[tuple[float, float]] = []
        for order in orders:
            with step("Moving the fact", len(places) * len(orders) + len(measured), runs):
                before = "".join(passage + between for passage in order[:position])
                document = before + between.join([fact, *order[position:]])
                measured.append(measure(asked, document, Span(len(before), len(before) + len(fact)), answer))
        probability, attention = map(_spread, zip(*measured, strict=True))
        places.append(Place(position=position, probability=probability, attention=attention))
        report("Moving the fact", len(places) * len(orders), runs, places[-1])
    return Curve(places=places, passages=len(spans))


def measure(asked: Asked, document: str, fact: Span, answer: tuple[int, ...]) -> tuple[float, float]:
    """The answer's probability after a document, and its attention on the fact there."""
    trace = run(asked.model, asked.input(document, answer))
    return answer_probability(asked, trace), float(
        answer_attention(asked, trace).mean((0, 1))[tokens_in(trace, fact)].sum()
    )


def _spread(values: tuple[float, ...]) -> Spread:
    return Spread(
        values=list(values), mean=fmean(values), deviation=stdev(values) if len(values) > 1 else 0.0
    )
