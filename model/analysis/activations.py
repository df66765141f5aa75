"""The value at any point of the model, or the gradient there."""

from typing import Annotated

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.registry import analysis
from headscope.model.core.points import Point, PointName
from headscope.model.core.trace import Trace, choose_kind
from headscope.model.errors import InputError
from headscope.model.running.measure import Answer, last_position, measure_of
from headscope.model.running.replay import Replay, resolved
from headscope.model.schema import Array, Index, Kind, Request, Result, TokenOf

HEAD_SIZE = 64  # the usual one, for the estimate


class ActivationsRequest(Request):
    point: PointName
    layer: Index | None = None
    """Needed for all but `embedding` and `logits`."""
    kind: Kind | None = None
    """By default the model's first."""
    answer: Answer | None = None
    """With `rival`, asks for the gradient of logit(answer) - logit(rival) in place of the value."""
    rival: Answer | None = None
    position: Annotated[Index | None, TokenOf("positions")] = None
    """As in `/sweep`; also the row whose `logits` are given."""


class Activations(Result):
    values: Array
    """`[token][width]`; `[head][token][dim]` for `q`, `k`, `v` and `head_output`; `[head][query][key]` for `scores`."""


def _cost(shape: Shape, request: ActivationsRequest) -> Cost:
    heads = shape.model.kinds[choose_kind(shape.model, request.kind)].heads
    cells = shape.length * heads * (shape.length if request.point == "scores" else HEAD_SIZE)
    passes, graph = (
        shape.passes(1 if request.answer is None else 3),
        shape.length * (request.answer is not None),
    )
    return passes + Cost(
        0, 32 * cells + shape.graph_bytes(graph), {"map_cells": cells, "gradient_tokens": graph}
    )


@analysis("activations", example={"point": "residual", "layer": 3, "text": "Hello"}, cost=_cost)
def activations(trace: Trace, request: ActivationsRequest) -> Activations:
    """The value at a named point of the model, or the gradient of an answer's lead there."""
    point = resolved(trace.info, Point(request.point, request.layer, request.kind))
    if request.answer is None and request.rival is None:
        at = [last_position(trace, request.position)] if point.name == "logits" else []
        return Activations(values=Replay.of(trace, at).read([point])[0][0])
    if request.answer is None or request.rival is None:
        raise InputError("A gradient needs both an answer and a rival. Give the other, or neither.")
    measure = measure_of(trace, request.answer, request.rival, request.position)
    return Activations(values=Replay.of(trace, [measure.position]).gradients([point], measure)[0][0])
