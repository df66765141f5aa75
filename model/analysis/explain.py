"""One row of one head, opened into the model's own arithmetic."""

from itertools import compress
from typing import Annotated

import torch

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, row_label, run_notes, title_of
from headscope.model.analysis.positions import rotation_of
from headscope.model.analysis.registry import analysis
from headscope.model.core.attention import mix
from headscope.model.core.points import Site
from headscope.model.core.records import Additive, DotProduct
from headscope.model.core.trace import Trace
from headscope.model.errors import check_index
from headscope.model.schema import Flags, Index, Indices, Kind, Matrix, Request, Result, Size, TokenOf, Vector

_COLUMNS = ("Dot product", "Scaled", "Bias", "Score", "Allowed", "Softmax")


class ExplainRequest(Request):
    kind: Kind | None = None
    """By default the model's first."""
    layer: Index = 0
    head: Index = 0
    query: Annotated[Index, TokenOf("queries")] = 0
    """A token index."""
    top: Size | None = None
    """List only this many keys, those with the most weight, in their order in the text."""
    include: Annotated[tuple[Index, ...], TokenOf("keys", many=True)] = ()
    """Keys to list whatever their weight."""


class Projection(Result):
    """The heads of the layer, joined and passed through W_O."""

    joined: Matrix
    """Every head's context, `[head][dim]`; laid end to end they are W_O's input."""
    shape: tuple[int, int]
    """Of W_O: heads × dim by width."""
    contribution: Vector
    """This head's context through its own rows of W_O."""
    contribution_lengths: Vector
    """The length of each head's contribution."""
    output: Vector
    """All contributions, plus W_O's bias if it has one."""


class AdditiveSteps(Result):
    """Additive attention: `q` and `k` have been through W_q and W_k, and `dot` is w · tanh(q + k)."""

    tanh: Matrix
    """tanh(q + k), `[key][dim]`."""
    w: Vector


class Explanation(Tabular):
    keys: Indices
    """The token index of each key listed below."""
    q: Vector
    k: Matrix
    v: Matrix
    dot: Vector
    scale: float
    softcap: float | None
    """Scaled scores become softcap × tanh(score / softcap)."""
    bias: Vector | None
    scores: Vector
    """What the softmax is given where the mask allows."""
    mask: Flags
    sink: float | None
    """A further score in the softmax that belongs to no key."""
    weights: Vector
    unlisted_weight: float
    """On the keys that `top` left out."""
    context: Vector
    """The sum of all values, each times its weight."""
    silenced: bool
    """Whether an edit replaces this context before W_O."""
    key_head: int
    """The head whose keys and values this one uses."""
    key_heads: int
    rotary: bool
    """Whether `q` and `k` have been rotated by their positions."""
    projection: Projection | None
    additive: AdditiveSteps | None

    def table(self) -> Table:
        bias = torch.zeros_like(self.dot) if self.bias is None else self.bias
        every = (self.dot, self.dot * self.scale, bias, self.scores, self.mask.float(), self.weights)
        values = torch.stack(
            [dict(zip(_COLUMNS, every, strict=True))[name] for name in self.labels.columns], 1
        )
        return Table(self.labels, values, torch.ones_like(values, dtype=torch.bool))


def _cost(shape: Shape, request: ExplainRequest) -> Cost:
    keys = min(shape.keys(request.kind), request.top or shape.keys(request.kind)) + len(request.include)
    return Cost(keys * 1e-5, keys * 8000)


@analysis("explain", example={"layer": 8, "head": 10, "query": 11, "top": 3}, cost=_cost)
def explain(trace: Trace, request: ExplainRequest) -> Explanation:
    """One row opened into the model's own q, keys, scores, weights, values and context."""
    kind = trace.kind(request.kind)
    record = trace.dot_product(kind, request.layer, request.head)
    check_index("query", request.query, len(trace.queries(kind).tokens))
    check_index("key", max(request.include, default=0), record.mask.keys)
    rows, heads, key_head = (
        torch.tensor([request.query]),
        slice(request.head, request.head + 1),
        record.key_head(request.head),
    )
    steps = record.steps(request.head, rows)
    weights = steps.weights[0, 0]

    heaviest = weights.argsort(descending=True, stable=True)[: request.top]
    keys = torch.cat([heaviest, torch.tensor(request.include, dtype=torch.long)]).unique()
    allowed, tokens = record.allowed(request.head, rows)[0, 0, keys], trace.keys(kind).tokens
    query = row_label(trace.queries(kind).tokens[request.query])
    subject = f"Head {request.layer}.{request.head}, the row of “{query}”"
    unlisted = float(weights.index_fill(0, keys, 0).sum())
    cut = f"These are the {len(keys)} heaviest of {len(tokens):,} keys; the rest hold {unlisted:.1%}."
    applies = (True, True, record.bias, record.bias or record.softcap, not allowed.all(), True)
    return Explanation(
        labels=Labels(
            title=title_of(trace, kind, subject),
            subject=subject,
            notes=[cut] * (len(keys) < len(tokens)) + run_notes(trace, kind),
            row_title="Key",
            rows=[tokens[key].label for key in keys.tolist()],
            column_title="Step",
            columns=list(compress(_COLUMNS, applies)),
        ),
        keys=keys,
        q=record.q[request.head, request.query].clone(),
        k=record.k[key_head, keys],
        v=record.v[key_head, keys],
        dot=steps.dot[0, 0, keys],
        scale=float(record.scale[request.head]),
        softcap=record.softcap,
        bias=record.bias.cells(heads, rows, slice(None))[0, 0, keys] if record.bias else None,
        scores=steps.scores[0, 0, keys],
        mask=allowed,
        sink=None if record.sinks is None else float(record.sinks[request.head]),
        weights=weights[keys],
        unlisted_weight=unlisted,
        context=steps.context[0, 0],
        silenced=not record.reading[request.head],
        key_head=key_head,
        key_heads=len(record.k),
        rotary=rotation_of(trace, Site(kind, request.layer)) is not None,
        projection=_project(trace, Site(kind, request.layer), record, request),
        additive=AdditiveSteps(tanh=mix(record.q[0, rows], record.k[0, keys])[0], w=record.w[0])
        if isinstance(record, Additive)
        else None,
    )


def _project(trace: Trace, site: Site, record: DotProduct, request: ExplainRequest) -> Projection | None:
    if trace.get_model is None or (found := trace.model.projection(site)) is None:
        return None
    w_o, bias = found
    joined = record.output(torch.tensor([request.query]))  # [head, 1, dim]
    contributions = (joined @ w_o.unflatten(0, (record.heads, -1)))[:, 0]
    return Projection(
        joined=joined[:, 0],
        shape=(w_o.shape[0], w_o.shape[1]),
        contribution=contributions[request.head],
        contribution_lengths=contributions.norm(dim=1),
        output=contributions.sum(0) + (0 if bias is None else bias),
    )
