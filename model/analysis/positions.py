"""How the model was told where each token is, judged from what it computed and not from its config."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.core.records import DotProduct
from headscope.model.core.trace import Trace
from headscope.model.errors import check_index
from headscope.model.loading.model import Model
from headscope.model.schema import Index, Indices, Kind, Matrix, Query, Result, Vector


class Place(Query):
    kind: Kind | None = None
    """By default the model's first."""
    layer: Index = 0
    """Some models rotate at different rates in different layers."""
    size: int | None = Field(None, ge=1, le=8192)
    """Return at most this many positions, from the first."""
    query: Index | None = None
    """A token whose place in a table is compared with every other's."""


class Positions(Result):
    scheme: Literal["learned", "sinusoidal", "rotary", "relative_bias", "none", "unknown"]
    description: str
    values: Matrix | None = None
    """A table: `[position][dimension]`. Rotary: radians, `[position][pair]`. A bias: `[head][distance]`."""
    frequencies: Vector | None = None
    """Rotary: radians a token, for each pair of dimensions."""
    distances: Indices | None = None
    """A bias: the key's position minus the query's, for each column."""
    similarity: Vector | None = None
    """A table, with `query`: the cosine between its position's vector and each other's."""


@torch.inference_mode()
def positions(model: Model, trace: Trace, place: Place) -> Positions:
    kind = trace.kind(place.kind)
    record = trace.record(kind, place.layer)
    if list(model.kinds) == ["cross"]:
        return Positions(
            scheme="none", description="A recurrent network needs none: it reads one token after another."
        )
    if kind == "cross":
        return Positions(
            scheme="none",
            description="Cross-attention adds no positions of its own: order reaches it through the two stacks.",
        )
    seen = trace.positions[kind]
    layer_type = model.layer_types[place.layer] if place.layer < len(model.layer_types) else ""
    if (turns := seen.get(f"rotary {layer_type}", seen.get("rotary"))) is not None:
        return _rotary(turns, place.size)
    if (table := seen.get("table")) is not None:
        check_index("query", place.query or 0, len(table))
        alike = None if place.query is None else torch.cosine_similarity(table, table[place.query])
        return _table(table, place.size).model_copy(update={"similarity": alike if table.any() else None})
    if isinstance(record, DotProduct) and record.bias and record.bias.relative:
        distances = torch.arange(record.bias.values.shape[1]) - record.bias.queries + 1
        near = distances.abs() < (place.size or len(distances))
        near &= distances <= (0 if record.mask.shape == "causal" else len(distances))
        return Positions(
            scheme="relative_bias",
            description="No position is added to the tokens. Each head adds a learned number to the score, "
            "chosen by how far the key is from the query.",
            values=record.bias.values[:, near],
            distances=distances[near],
        )
    if isinstance(record, DotProduct) and record.bias_removed:
        return _OFF
    if model.built_in:
        return Positions(scheme="none", description="This model was built and trained without positions.")
    return Positions(
        scheme="unknown",
        description="This model uses no table, rotation or bias that Headscope can read. It may mix positions "
        "into its scores in a way of its own, as DeBERTa and BLOOM do; its weights are exact all the same.",
    )


_OFF = Positions(scheme="none", description="An edit has switched the positions off.")


def _table(table: Tensor, size: int | None) -> Positions:
    if not table.any():
        return _OFF
    # Each sine has its cosine beside it or half a row away, and their squares sum to 1.
    squares, half = table.square(), table.shape[1] // 2
    pairings = (
        squares[:, : 2 * half : 2] + squares[:, 1::2],
        squares[:, :half] + squares[:, half : 2 * half],
    )
    if any((total - 1).abs().max() < 1e-2 for total in pairings):
        return Positions(
            scheme="sinusoidal",
            description="Fixed sines and cosines are added to each token. The first dimensions turn fastest.",
            values=table[:size].clone(),
        )
    return Positions(
        scheme="learned",
        description="Each position has its own vector, learned in training and added to the token there.",
        values=table[:size].clone(),
    )


def _rotary(turns: Tensor, size: int | None) -> Positions:
    """`turns` is `[position, dimension, cos and sin]`; most models list each pair's angle twice."""
    half = turns.shape[1] // 2
    if torch.equal(turns[:, :half], turns[:, half:]):
        turns = turns[:, :half]
    elif torch.equal(turns[:, ::2], turns[:, 1::2]):
        turns = turns[:, ::2]
    angles = torch.atan2(turns[..., 1], turns[..., 0]).double()
    if len(angles) > 1 and not angles.any():
        return _OFF
    # No pair turns by half a circle from one token to the next, so whole turns can be counted back in.
    steps = (angles.diff(dim=0) + torch.pi).remainder(2 * torch.pi) - torch.pi
    return Positions(
        scheme="rotary",
        description="Nothing is added to the tokens. Each pair of dimensions in q and k is turned by an angle "
        "that grows with position, so their dot product depends on the distance between them.",
        values=torch.cat([angles[:1], steps]).cumsum(0).float()[:size],
        frequencies=steps[0].float() if len(steps) else None,
    )
