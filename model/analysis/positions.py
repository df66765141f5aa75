"""How the model was told where each token is, judged from what it computed and not from its config."""

from typing import Annotated, Literal

import torch
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, run_notes, title_of
from headscope.model.analysis.registry import analysis
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, check_index
from headscope.model.schema import Index, Indices, Kind, Matrix, Request, Result, Size, TokenOf, Vector


class PositionsRequest(Request):
    kind: Kind | None = None
    """By default the model's first."""
    layer: Index = 0
    """Some models rotate at different rates in different layers."""
    size: Size | None = None
    """Return at most this many positions, from the first."""
    query: Annotated[Index | None, TokenOf("queries")] = None
    """A token whose place in a table is compared with every other's."""


Scheme = Literal["learned", "sinusoidal", "rotary", "relative_bias", "none", "unknown"]
_TITLES: dict[Scheme, str] = {
    "learned": "A learned table",
    "sinusoidal": "Sinusoids",
    "rotary": "Rotary positions",
    "relative_bias": "A relative bias",
    "none": "No positions",
    "unknown": "A scheme of its own",
}


class Encoding(Result):
    scheme: Scheme
    description: str
    values: Matrix | None = None
    """A table: `[position][dimension]`. Rotary: radians, `[position][pair]`. A bias: `[head][distance]`."""
    sines: Matrix | None = None
    """Rotary: the sine of each angle, which is what is drawn."""
    frequencies: Vector | None = None
    """Rotary: radians a token, for each pair of dimensions."""
    distances: Indices | None = None
    """A bias: the key's position minus the query's, for each column."""
    similarity: Vector | None = None
    """A table, with `query`: the cosine between its position's vector and each other's."""


class Positions(Encoding, Tabular):
    def table(self) -> Table:
        if (values := self.values if self.sines is None else self.sines) is None:
            raise InputError(f"There are no values to save. {self.description}")
        return Table(self.labels, values, torch.ones_like(values, dtype=torch.bool))


def _cost(shape: Shape, request: PositionsRequest) -> Cost:
    return Cost(0.02 * shape.length / 1000, 32_000 * min(shape.length, request.size or shape.length))


@analysis("positions", example={"size": 4}, cost=_cost)
def positions(trace: Trace, request: PositionsRequest) -> Positions:
    """The positional scheme and the values that the model used for this text."""
    kind = trace.kind(request.kind)
    found, tokens = _find(trace, kind, request), trace.queries(kind).tokens
    rows, columns = (0, 0) if found.values is None else found.values.shape
    by_distance, subject = found.distances is not None, _TITLES[found.scheme]
    cut = f"Distances under {request.size}" if by_distance else f"The first {request.size} positions"
    labels = Labels(
        title=title_of(trace, kind, f"{subject}, layer {request.layer}"),
        subject=subject,
        notes=[f"{cut} are shown."] * bool(rows and request.size and request.size < len(tokens))
        + run_notes(trace, kind),
        row_title="Head" if by_distance else "Position",
        rows=[str(row) if by_distance else f"{tokens[row].label} {row}" for row in range(rows)],
        column_title={"relative_bias": "Key's position minus query's", "rotary": "Pair of dimensions"}.get(
            found.scheme, "Dimension"
        ),
        columns=[
            str(column).replace("-", "−")
            for column in (range(columns) if found.distances is None else found.distances.tolist())
        ],
    )
    return Positions(labels=labels, **vars(found))


def rotation_of(trace: Trace, site: Site) -> Tensor | None:
    """The cosines and sines that this layer turns its queries and keys by."""
    rotations = trace.info.rotations
    name = "rotary" if rotations is None else rotations.get(site.layer, "")
    return trace.positions.get(site.kind, {}).get(name)


def _find(trace: Trace, kind: Kind, request: PositionsRequest) -> Encoding:
    record, site = trace.record(kind, request.layer), Site(kind, request.layer)
    model, tables = trace.info, trace.positions.get(kind, {})
    if request.layer in model.kinds[kind].without_attention:
        return _none("This layer has no attention. It knows order from the way that it mixes its tokens.")
    if list(model.kinds) == ["cross"]:
        return _none("A recurrent network needs none: it reads one token after another.")
    if kind == "cross":
        return _none("Cross-attention adds no positions of its own: order reaches it through the two stacks.")
    if (turns := rotation_of(trace, site)) is not None:
        return _rotary(turns, request.size)
    if (table := tables.get("table")) is not None:
        check_index("query", request.query or 0, len(table))
        alike = None if request.query is None else torch.cosine_similarity(table, table[request.query])
        return _table(table, request.size).model_copy(update={"similarity": alike if table.any() else None})

    distances = torch.arange(1 - record.mask.keys, 1 if record.mask.shape == "causal" else record.mask.keys)
    distances = distances[distances.abs() < (request.size or record.mask.keys)]
    if site.layer in model.slopes:
        how = "Each head lowers the score in proportion to the key's distance from the query (ALiBi)."
        return _bias(how, -torch.tensor(model.slopes[site.layer])[:, None] * distances.abs(), distances)
    if isinstance(record, DotProduct) and record.bias and record.bias.relative:
        how = "Each head adds a number to the score, chosen by how far the key is from the query."
        return _bias(how, record.bias.values[:, distances + record.bias.queries - 1], distances)
    if isinstance(record, DotProduct) and record.bias_removed:
        return _OFF
    if model.rotations:
        return _none(
            "Other layers of this model rotate their queries and keys, and this one does not. "
            "Order reaches it only through the mask and the layers before it."
        )
    if model.built_in:
        return _none("This model was built and trained without positions.")
    return Encoding(
        scheme="unknown",
        description="This model uses no table, rotation or bias that Headscope can read. It may mix positions "
        "into its scores in a way of its own, as DeBERTa does; its weights are exact all the same.",
    )


def _none(description: str) -> Encoding:
    return Encoding(scheme="none", description=description)


_OFF = _none("An edit has switched the positions off.")


def _bias(how: str, values: Tensor, distances: Tensor) -> Encoding:
    description = f"No position is added to the tokens. {how}"
    return Encoding(scheme="relative_bias", description=description, values=values, distances=distances)


def _table(table: Tensor, size: int | None) -> Encoding:
    if not table.any():
        return _OFF
    # Each sine has its cosine beside it or half a row away, and their squares sum to 1.
    squares, half = table.square(), table.shape[1] // 2
    pairings = (
        squares[:, : 2 * half : 2] + squares[:, 1::2],
        squares[:, :half] + squares[:, half : 2 * half],
    )
    if any((total - 1).abs().max() < 1e-2 for total in pairings):
        return Encoding(
            scheme="sinusoidal",
            description="Fixed sines and cosines are added to each token. The first dimensions turn fastest.",
            values=table[:size].clone(),
        )
    return Encoding(
        scheme="learned",
        description="Each position has its own vector, learned in training and added to the token there.",
        values=table[:size].clone(),
    )


def _rotary(turns: Tensor, size: int | None) -> Encoding:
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
    angles = torch.cat([angles[:1], steps]).cumsum(0)[:size]
    return Encoding(
        scheme="rotary",
        description="Nothing is added to the tokens. Each pair of dimensions in q and k is turned by an angle "
        "that grows with position, so their dot product depends on the distance between them.",
        values=angles.float(),
        sines=angles.sin().float(),
        frequencies=steps[0].float() if len(steps) else None,
    )
