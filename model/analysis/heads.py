"""Score every head: by its attention between chosen tokens, or by the role it plays in this text."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, Self, get_args

import torch
from pydantic import model_validator
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape, weighing
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.weighting import Weighting, Weights
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, check_index
from headscope.model.progress import report
from headscope.model.schema import Index, Kind, Matrix, Request, Result, TokenOf

WORK = 1 << 28  # weights computed for one request; past it, evenly spaced rows stand for the rest

Metric = Literal[
    "previous_token",
    "next_token",
    "self",
    "first_token",
    "separator",
    "duplicate_token",
    "induction",
    "entropy",
    "distance",
]
_CROSS_METRICS = ("first_token", "separator", "entropy")
_NEEDS = {
    "separator": "special tokens, such as [SEP]",
    "duplicate_token": "a token that occurs twice",
    "induction": "a token that occurs twice",
}

Pattern = Callable[[Tensor], Tensor]  # a column of query positions -> what each key's weight counts for


class HeadsRequest(Request):
    kind: Kind | None = None
    """By default the model's first."""
    query: Annotated[tuple[Index, ...], TokenOf("queries", many=True)] = ()
    """Token indices to average over. With `metric`, all by default."""
    key: Annotated[tuple[Index, ...], TokenOf("keys", many=True)] = ()
    """Token indices to sum over."""
    metric: Metric | None = None
    """In place of `key`. `entropy` is in nats and `distance` in tokens; the others are shares of a row."""
    weighting: Weighting = "attention"
    """As in `/attention`."""

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if bool(self.metric) == bool(self.key) or (self.key and not self.query):
            raise ValueError("send either query and key, or metric")
        return self


class HeadScores(Result):
    scores: Matrix
    """`[layer][head]`."""
    rows: int
    """Queries that the score applies to."""
    rows_used: int
    """Those that were computed; fewer only when the text is long."""


def _cost(shape: Shape, request: HeadsRequest) -> Cost:
    rows = len(request.query) or shape.queries(request.kind)
    return weighing(min(WORK, shape.heads(request.kind) * rows * shape.keys(request.kind)))


def _roles(trace: Trace) -> Iterator[dict[str, Any]]:
    return ({"kind": kind, "metric": metric} for kind in trace.records for metric in get_args(Metric))


@analysis("heads", example={"query": [11], "key": [2]}, cost=_cost, saved=_roles)
def score_heads(trace: Trace, request: HeadsRequest) -> HeadScores:
    """Every head's attention from `query` to `key`, or its score for a role."""
    layers, count = trace.layers(request.kind), len(trace.queries(request.kind).tokens)
    check_index("query", max(request.query, default=0), count)
    check_index("key", max(request.key, default=0), layers[0].mask.keys)
    pattern = _pattern(trace, request)

    rows = torch.tensor(sorted(set(request.query))) if request.query else torch.arange(count)
    if request.metric not in (None, "entropy", "distance"):
        rows = torch.cat([block[pattern(block[:, None]).any(1)] for block in layers[0].blocks(rows, 1)])
    if not len(rows):
        needs = _NEEDS.get(request.metric or "", "more than one token")
        raise InputError(f"This role can be measured only on a text with {needs}. Try another text or role.")
    most = max(1, WORK // (sum(record.heads for record in layers) * layers[0].mask.keys))
    used = rows[torch.linspace(0, len(rows) - 1, min(most, len(rows))).round().long()]

    scores = torch.zeros(len(layers), max(record.heads for record in layers))
    blocks = layers[0].blocks(used)
    sources = [Weights(trace, request.kind, i, request.weighting).of(None) for i in range(len(layers))]
    for done, block in enumerate(blocks):
        report("Scoring heads", done, len(blocks))
        counts = pattern(block[:, None]).float()
        for layer, source in enumerate(sources):
            weights = source(block)
            if request.metric == "entropy":
                weights = -weights * weights.clamp(min=1e-30).log()
            scores[layer, : len(weights)] += weights.flatten(1) @ counts[:, : weights.shape[-1]].flatten()
    return HeadScores(scores=scores / len(used), rows=len(rows), rows_used=len(used))


def _pattern(trace: Trace, request: HeadsRequest) -> Pattern:
    if trace.kind(request.kind) == "cross" and request.metric not in (None, *_CROSS_METRICS):
        raise InputError(
            f"{request.metric} compares positions in one sequence, and cross-attention spans two. "
            f"Choose {', '.join(_CROSS_METRICS)}, or another kind."
        )
    keys = trace.keys(request.kind)
    if request.metric:
        return role_pattern(
            request.metric, torch.tensor(keys.ids), torch.tensor([t.special for t in keys.tokens])
        )
    chosen = torch.isin(torch.arange(len(keys.tokens)), torch.tensor(request.key))
    return lambda query: chosen.expand(len(query), -1)


def role_pattern(metric: Metric, ids: Tensor, special: Tensor) -> Pattern:
    """`ids` and `special` are `[..., key]`, for one text or a batch; the pattern is `[..., query, key]`."""
    key, own = torch.arange(ids.shape[-1]), ids[..., None, :]
    patterns: dict[Metric, Pattern] = {
        "previous_token": lambda query: key == query - 1,
        "next_token": lambda query: key == query + 1,
        "self": lambda query: key == query,
        "first_token": lambda _: key == 0,
        "separator": lambda _: special[..., None, :] & (key > 0),
        "duplicate_token": lambda query: (own == ids[..., query]) & (key < query),
        # What followed this token the last time it occurred.
        "induction": lambda query: (own.roll(1, -1) == ids[..., query]) & (key > 0) & (key <= query),
        "entropy": lambda _: key >= 0,
        "distance": lambda query: (key - query).abs(),
    }
    return lambda query: patterns[metric](query).expand(*ids.shape[:-1], len(query), -1)
