"""Attention on matrices small enough to check by hand, through the same function that serves real models."""

from typing import Annotated

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from headscope.model.analysis.registry import analysis
from headscope.model.core.attention import attend, attend_additive, mix
from headscope.model.errors import InputError
from headscope.model.schema import Matrix, Request, Result

MAX_SIDE = 64

_EYE, _ROWS = [[1, 0], [0, 1]], [[1, 2], [0, 1]]  # for the examples


def _rectangular(rows: list[list[object]]) -> list[list[object]]:
    if len({len(row) for row in rows}) > 1:
        raise ValueError("every row must be as long as the first")
    return rows


_SIDE = Field(min_length=1, max_length=MAX_SIDE)
Row = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], _SIDE]
Rows = Annotated[list[Row], _SIDE, AfterValidator(_rectangular)]
Allowed = Annotated[list[Annotated[list[bool], _SIDE]], _SIDE, AfterValidator(_rectangular)]


class DotProductProblem(Request):
    q: Rows
    """One row for each query."""
    k: Rows
    v: Rows
    scaled: bool = True
    """Divide by the square root of the keys' width."""
    mask: Allowed | None = None
    """`[query][key]`, true where attention is allowed."""


class DotProductSteps(Result):
    q: Matrix
    k: Matrix
    v: Matrix
    dot: Matrix
    scale: float
    scores: Matrix
    """Before the mask."""
    weights: Matrix
    context: Matrix


class Head(Request):
    w_q: Rows
    w_k: Rows
    w_v: Rows


class LayerProblem(Request):
    x: Rows
    """One embedding a row. Matrices multiply from the right: Q = X W_Q."""
    heads: list[Head] = Field(min_length=1, max_length=16)
    scaled: bool = True
    w_o: Rows | None = None
    """Applied to the heads' contexts, joined side by side."""
    w_c: Rows | None = None
    """A classifier on the output, with one column for each class."""


class LayerSteps(Result):
    heads: list[DotProductSteps]
    joined: Matrix
    output: Matrix
    logits: Matrix | None
    probabilities: Matrix | None


class AdditiveProblem(Request):
    q: Rows
    k: Rows
    """The keys may be wider or narrower than the queries."""
    v: Rows | None = None
    """By default the keys themselves."""
    w_q: Rows
    w_k: Rows
    w: Row


class WorkedAdditive(Result):
    projected_q: Matrix
    projected_k: Matrix
    hidden: Matrix
    """tanh(q W_q + k W_k), one row for each pair: the first query with every key, then the second."""
    scores: Matrix
    weights: Matrix
    context: Matrix


@analysis("worked/dot-product", example={"q": _ROWS, "k": _EYE, "v": _ROWS})
def dot_product(request: DotProductProblem) -> DotProductSteps:
    """Scaled dot-product attention on your own Q, K and V, with every step."""
    q, k, v = map(_tensor, (request.q, request.k, request.v))
    mask = None if request.mask is None else torch.tensor(request.mask)
    if mask is not None and mask.shape != (len(q), len(k)):
        raise InputError(f"The mask is {_shape(mask)}. Make it {len(q)} × {len(k)}: queries by keys.")
    return _head(q, k, v, request.scaled, mask)


@analysis("worked/layer", example={"x": _ROWS, "heads": [{"w_q": _EYE, "w_k": _ROWS, "w_v": _EYE}]})
def layer(request: LayerProblem) -> LayerSteps:
    """From embeddings through one or more heads and W_O to a classifier."""
    x = _tensor(request.x)
    projected = ([_times(x, "x", w, name) for name, w in head] for head in request.heads)
    heads = [_head(q, k, v, request.scaled) for q, k, v in projected]
    joined = torch.cat([head.context for head in heads], 1)
    output = _times(joined, "The joined context", request.w_o, "w_o") if request.w_o else joined
    logits = _times(output, "The output", request.w_c, "w_c") if request.w_c else None
    probabilities = None if logits is None else logits.softmax(1)
    return LayerSteps(heads=heads, joined=joined, output=output, logits=logits, probabilities=probabilities)


@analysis("worked/additive", example={"q": [[1]], "k": _ROWS, "w_q": [[1, -1]], "w_k": _EYE, "w": [1, 2]})
def additive(request: AdditiveProblem) -> WorkedAdditive:
    """Additive attention, which scores a pair with w · tanh(q W_q + k W_k)."""
    q = _times(_tensor(request.q), "q", request.w_q, "w_q")
    k = _times(_tensor(request.k), "k", request.w_k, "w_k")
    v, w = _tensor(request.v or request.k), torch.tensor(request.w, dtype=torch.float64)
    if not q.shape[1] == k.shape[1] == len(w):
        raise InputError(
            f"w_q has {q.shape[1]} columns, w_k has {k.shape[1]} and w has {len(w)} numbers. Make all three equal."
        )
    _check_values(k, v)
    steps = attend_additive(q[None], k[None], v[None], w[None], scale=1.0, mask=None)
    return WorkedAdditive(
        projected_q=q,
        projected_k=k,
        hidden=mix(q, k).flatten(0, 1),
        scores=steps.scores[0],
        weights=steps.weights[0],
        context=steps.context[0],
    )


def _head(q: Tensor, k: Tensor, v: Tensor, scaled: bool, mask: Tensor | None = None) -> DotProductSteps:
    if q.shape[1] != k.shape[1]:
        raise InputError(
            f"The queries are {q.shape[1]} wide and the keys {k.shape[1]}. A dot product needs equal widths; "
            "additive attention does not."
        )
    _check_values(k, v)
    scale = k.shape[1] ** -0.5 if scaled else 1.0
    steps = attend(q[None], k[None], v[None], scale=scale, mask=mask)
    stages = {name: getattr(steps, name)[0] for name in ("dot", "scores", "weights", "context")}
    return DotProductSteps(q=q, k=k, v=v, scale=scale, **stages)


def _check_values(k: Tensor, v: Tensor) -> None:
    if len(k) != len(v):
        raise InputError(f"There are {len(k)} keys and {len(v)} values. Give one row of v for each key.")


def _times(left: Tensor, left_name: str, rows: list[list[float]], name: str) -> Tensor:
    right = _tensor(rows)
    if left.shape[1] != len(right):
        raise InputError(
            f"{left_name} is {_shape(left)} and {name} is {_shape(right)}. Give {name} {left.shape[1]} rows."
        )
    return left @ right


def _tensor(rows: list[list[float]]) -> Tensor:
    return torch.tensor(rows, dtype=torch.float64)


def _shape(matrix: Tensor) -> str:
    return " × ".join(map(str, matrix.shape))
