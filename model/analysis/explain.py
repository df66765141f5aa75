"""One row of one head, opened into the model's own arithmetic."""

from itertools import compress

import torch
from pydantic import Field

from headscope.model.analysis.labels import Labels, Table, Tabular, row_label, run_notes, title_of
from headscope.model.analysis.positions import rotation_of
from headscope.model.core.records import Additive, DotProduct, mix
from headscope.model.core.tap import Site
from headscope.model.core.trace import Trace
from headscope.model.errors import check_index
from headscope.model.loading.model import Model
from headscope.model.schema import Flags, Index, Indices, Kind, Matrix, Query, Result, Vector

_COLUMNS = ("Dot product", "Scaled", "Bias", "Score", "Allowed", "Softmax")


class Row(Query):
    kind: Kind | None = None
    """By default the model's first."""
    layer: Index = 0
    head: Index = 0
    query: Index = 0
    """A token index."""
    top: int | None = Field(None, ge=1, le=8192)
    """List only this many keys, those with the most weight, in their order in the text."""
    include: tuple[Index, ...] = Field((), max_length=64)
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


@torch.inference_mode()
def explain(model: Model, trace: Trace, row: Row) -> Explanation:
    kind = trace.kind(row.kind)
    record = trace.dot_product(kind, row.layer, row.head)
    check_index("query", row.query, len(trace.queries(kind).tokens))
    check_index("key", max(row.include, default=0), record.mask.keys)
    rows, heads, key_head = (
        torch.tensor([row.query]),
        slice(row.head, row.head + 1),
        record.key_head(row.head),
    )
    steps = record.steps(row.head, rows)
    weights = steps.weights[0, 0]

    heaviest = weights.argsort(descending=True, stable=True)[: row.top]
    keys = torch.cat([heaviest, torch.tensor(row.include, dtype=torch.long)]).unique()
    allowed, tokens = record.allowed(row.head, rows)[0, 0, keys], trace.keys(kind).tokens
    subject = f"Head {row.layer}.{row.head}, the row of “{row_label(trace.queries(kind).tokens[row.query])}”"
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
        q=record.q[row.head, row.query].clone(),
        k=record.k[key_head, keys],
        v=record.v[key_head, keys],
        dot=steps.dot[0, 0, keys],
        scale=float(record.scale[row.head]),
        softcap=record.softcap,
        bias=record.bias.cells(heads, rows, slice(None))[0, 0, keys] if record.bias else None,
        scores=steps.scores[0, 0, keys],
        mask=allowed,
        sink=None if record.sinks is None else float(record.sinks[row.head]),
        weights=weights[keys],
        unlisted_weight=unlisted,
        context=steps.context[0, 0],
        silenced=any(row.head in range(record.heads)[chosen] for chosen, _ in record.silenced),
        key_head=key_head,
        key_heads=len(record.k),
        rotary=rotation_of(model, trace, Site(kind, row.layer)) is not None,
        projection=_project(model, Site(kind, row.layer), record, row),
        additive=AdditiveSteps(tanh=mix(record.q[0, rows], record.k[0, keys])[0], w=record.w[0])
        if isinstance(record, Additive)
        else None,
    )


def _project(model: Model, site: Site, record: DotProduct, row: Row) -> Projection | None:
    if (found := model.projection(site)) is None:
        return None
    w_o, bias = found
    joined = record.output(torch.tensor([row.query]))  # [head, 1, dim]
    contributions = (joined @ w_o.unflatten(0, (record.heads, -1)))[:, 0]
    return Projection(
        joined=joined[:, 0],
        shape=(w_o.shape[0], w_o.shape[1]),
        contribution=contributions[row.head],
        contribution_lengths=contributions.norm(dim=1),
        output=contributions.sum(0) + (0 if bias is None else bias),
    )
