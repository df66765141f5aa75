"""Move one fact through a document and measure the answer at each place."""

import random
from statistics import fmean, stdev

from pydantic import Field

from headscope.model.analysis.cost import PASS_TOKENS, Cost, Shape
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.errors import InputError
from headscope.model.long_context.question import (
    TOWNS,
    PreparedQuestion,
    Question,
    answer_attention,
    answer_of,
    answer_probability,
    answered,
    answering_cost,
    tokens_in,
)
from headscope.model.progress import report, step
from headscope.model.running.run import run
from headscope.model.schema import Index, Result, Size
from headscope.model.text.passages import Span, separator, split, tidy


class MoveRequest(Question):
    fact: Index
    """The index of the passage to move."""
    places: int = Field(5, ge=2, le=1000)
    """Evenly spaced, from first to last."""
    shuffles: Size = 3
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


def _places(request: MoveRequest, passages: int) -> list[int]:
    return sorted({round(i * (passages - 1) / (request.places - 1)) for i in range(request.places)})


def _cost(shape: Shape, request: MoveRequest) -> Cost:
    runs = len(_places(request, len(split(tidy(request.text), request.unit)))) * request.shuffles
    return answering_cost(shape, request, runs) + Cost(
        amounts={"moved_tokens": runs * max(shape.length, PASS_TOKENS)}
    )


@analysis("long/move", example=TOWNS | {"fact": 1, "places": 3, "shuffles": 2}, cost=_cost)
def move_fact(request: MoveRequest, session: Session) -> Curve:
    """The answer's probability and the attention on a fact as it moves through the document."""
    prepared, trace = answered(session, request)
    spans, fact_span, answer = prepared.spans, prepared.span(request.fact), answer_of(prepared, trace)
    fact, between = prepared.document[slice(*fact_span)], separator(prepared.document, spans)
    others = [prepared.document[slice(*span)] for span in spans if span != fact_span]
    if len(spans) == 1:
        raise InputError("The document is a single passage, so the fact has nowhere to move. Add more text.")
    positions = _places(request, len(spans))
    runs = len(positions) * request.shuffles
    # Every place is tested with the same orders, so that the shuffles add no noise to the curve's shape.
    draw = random.Random(request.seed)
    orders = [others, *(sorted(others, key=lambda _: draw.random()) for _ in range(request.shuffles - 1))]

    places: list[Place] = []
    for position in positions:
        measured: list[tuple[float, float]] = []
        for order in orders:
            with step("Moving the fact", len(places) * len(orders) + len(measured), runs):
                before = "".join(passage + between for passage in order[:position])
                document = before + between.join([fact, *order[position:]])
                measured.append(
                    measure(prepared, document, Span(len(before), len(before) + len(fact)), answer)
                )
        probability, attention = map(_spread, zip(*measured, strict=True))
        places.append(Place(position=position, probability=probability, attention=attention))
        report("Moving the fact", len(places) * len(orders), runs, places[-1])
    return Curve(places=places, passages=len(spans))


def measure(
    prepared: PreparedQuestion, document: str, fact: Span, answer: tuple[int, ...]
) -> tuple[float, float]:
    """The answer's probability after a document, and its attention on the fact there."""
    trace = run(prepared.model, prepared.input(document, answer))
    return answer_probability(prepared, trace), float(
        answer_attention(prepared, trace).mean((0, 1))[tokens_in(trace, fact)].sum()
    )


def _spread(values: tuple[float, ...]) -> Spread:
    return Spread(
        values=list(values), mean=fmean(values), deviation=stdev(values) if len(values) > 1 else 0.0
    )
