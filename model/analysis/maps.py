"""One attention map: a head, several heads combined, or the rollout through the layers."""

from functools import cache, partial
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.grid import Grid, Hidden, Rows
from headscope.model.core.edits import one_or_all
from headscope.model.core.rules import Shape
from headscope.model.core.tap import Site
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, TooMuchError, UnsupportedError
from headscope.model.loading.model import Model
from headscope.model.progress import report
from headscope.model.schema import FlagMatrix, Index, Kind, Level, Matrix, Query, Result, Spans, Vector
from headscope.model.text.tokens import Token

MAX_CELLS = 2048 * 2048
MAX_WORK = 1 << 30  # weights computed for one map
MAX_ROLLOUT_TOKENS = 2048


class Layout(Query):
    kind: Kind | None = None
    """By default the model's first."""
    level: Level = "token"
    """For a word, keys are summed and queries averaged."""
    hide: tuple[Hidden, ...] = Field((), max_length=3)
    """Keys to leave out; the diagonal is set to 0. The remaining weights are not rescaled."""


class View(Layout):
    layer: Index = 0
    head: Index = 0
    combine: Literal["mean", "max"] | None = None
    """In place of one head, the mean or maximum over `heads`, or else over all the heads of `layer`."""
    heads: tuple[tuple[Index, Index], ...] = Field((), max_length=4096)
    """`[layer, head]` pairs to combine."""
    rollout: bool = False
    """Multiply the maps of layers 0 to `layer`, each with its heads combined and the residual added."""
    weighting: Literal["attention", "value"] = "attention"
    """`value` scales each weight by the length of what its value adds through W_O; rows again sum to 1."""


class Frame(View):
    rows: tuple[Index, Index] | None = None
    """`[start, stop]` of the queries, counted at `level`."""
    cols: tuple[Index, Index] | None = None
    size: int | None = Field(None, ge=1, le=8192)
    """Pool neighbours until neither side has more cells than this."""


class AttentionMap(Result):
    kind: Kind
    queries: list[Token]
    """One for each row; the first of them where a row is pooled."""
    keys: list[Token]
    weights: Matrix
    """`[query][key]`."""
    mask: FlagMatrix
    """True where attention is allowed."""
    mask_shape: Shape
    """The layer's own mask, before any edit."""
    query_spans: Spans
    """The `[start, stop]` of the tokens or words in each row."""
    key_spans: Spans
    pooled: list[int]
    """Tokens or words to a row and to a column."""
    hidden: Vector
    """Each row's weight on what `hide` left out; where heads are combined, their mean."""
    hidden_share: float
    """The mean of `hidden`."""


def admit_map(model: Model, trace: Trace, frame: Frame) -> Grid:
    """The map's grid, unless it is past a limit."""
    kind, count = trace.kind(frame.kind), len(trace.queries(frame.kind).tokens)
    grid = Grid.of(trace, kind, frame.level, frame.hide, frame.rows, frame.cols, frame.size)
    if len(grid.rows) * len(grid.cols) > MAX_CELLS:
        raise TooMuchError(
            f"That is {len(grid.rows):,} × {len(grid.cols):,} cells, and one answer holds at most "
            f"{MAX_CELLS:,}. Ask for a window with rows and cols, or pool with size."
        )
    if frame.rollout and count > MAX_ROLLOUT_TOKENS:
        raise TooMuchError(
            f"Rollout takes at most {MAX_ROLLOUT_TOKENS:,} tokens, not {count:,}. Shorten the text."
        )
    heads = len(_heads(model, kind, frame))
    if not frame.rollout and heads * len(grid.rows.tokens) * len(grid.hidden_keys) > MAX_WORK:
        raise TooMuchError(f"{heads} heads are too many at this length. Choose fewer heads or fewer rows.")
    return grid


@torch.inference_mode()
def attention_map(model: Model, trace: Trace, frame: Frame) -> AttentionMap:
    kind = trace.kind(frame.kind)
    record, grid = trace.record(kind, frame.layer, frame.head), admit_map(model, trace, frame)
    if frame.rollout:
        rolled, reached = _rollout(model, trace, kind, frame)
        weights, hidden = grid.merge(record, lambda rows: rolled[None, rows])
        mask = grid.allowed(record, lambda rows: reached[None, rows])
    else:
        weights, hidden, mask = _combine(model, trace, kind, frame, grid)
    queries, keys = trace.queries(kind).at(frame.level), trace.keys(kind).at(frame.level)
    return AttentionMap(
        kind=kind,
        queries=[queries[first] for first, _ in grid.rows.spans.tolist()],
        keys=[keys[first] for first, _ in grid.cols.spans.tolist()],
        weights=weights[0],
        mask=mask[0],
        mask_shape=record.mask.shape,
        query_spans=grid.rows.spans,
        key_spans=grid.cols.spans,
        pooled=[grid.rows.pooled, grid.cols.pooled],
        hidden=hidden[0],
        hidden_share=float(hidden.mean()),
    )


def _heads(model: Model, kind: Kind, view: View) -> list[tuple[int, int]]:
    whole_layer = [(view.layer, head) for head in range(model.kinds[kind].heads)]
    return (sorted(set(view.heads)) or whole_layer) if view.combine else [(view.layer, view.head)]


def _combine(model: Model, trace: Trace, kind: Kind, view: View, grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
    if view.heads and not view.combine:
        raise InputError("Several heads need a way to be combined. Set combine to mean or max.")
    heads = _heads(model, kind, view)
    sizes = cache(partial(_value_sizes, model, trace, kind, view))
    weights, hidden = torch.zeros(()), torch.zeros(())
    masks: dict[object, Tensor] = {}
    for done, (layer, head) in enumerate(heads):
        report("Combining heads", done, len(heads))
        record = trace.record(kind, layer, head)
        cells, lost = grid.merge(record, _weighted(partial(record.reached, head), sizes(layer), head))
        weights = torch.maximum(weights, cells) if view.combine == "max" else weights + cells / len(heads)
        hidden = hidden + lost / len(heads)
        if (key := record.mask_key(head)) not in masks:
            masks[key] = grid.allowed(record, partial(record.allowed, head))
    return weights, hidden, torch.stack(list(masks.values())).any(0)


def _rollout(model: Model, trace: Trace, kind: Kind, view: View) -> tuple[Tensor, Tensor]:
    """Abnar and Zuidema's rollout, and which pairs any path connects."""
    count = len(trace.queries(kind).tokens)
    if kind == "cross":
        raise InputError(
            "Rollout follows one sequence through its layers. Choose encoder or decoder attention."
        )
    residual = torch.eye(count)
    rolled, reached = residual, residual > 0
    for layer, record in enumerate(trace.layers(kind)[: view.layer + 1]):
        report("Rolling out", layer, view.layer + 1)
        source = _weighted(partial(record.weights, None), _value_sizes(model, trace, kind, view, layer), None)
        fuse = torch.amax if view.combine == "max" else torch.mean
        blocks = record.blocks(torch.arange(count))
        mixed = torch.cat([fuse(source(rows), 0) for rows in blocks]) + residual
        rolled = mixed / mixed.sum(1, keepdim=True) @ rolled
        allowed = torch.cat([record.allowed(None, rows).any(0) for rows in blocks]) | (residual > 0)
        if not torch.equal(allowed, reached) or record.mask.shape not in ("none", "causal"):
            reached = allowed.float() @ reached.float() > 0
    return rolled, reached


def _value_sizes(model: Model, trace: Trace, kind: Kind, view: View, layer: int) -> Tensor | None:
    """`[head, key]`: the length of each value once it has passed through its head's part of W_O."""
    if view.weighting == "attention":
        return None
    record, projection = trace.dot_product(kind, layer), model.projection(Site(kind, layer))
    if projection is None:
        raise UnsupportedError(f"{model.name} has no plain W_O to measure values through. Use raw attention.")
    w_o = projection[0].unflatten(0, (record.heads, -1))
    values = record.v.repeat_interleave(record.heads // len(record.v), 0)
    return torch.sqrt(((values @ (w_o @ w_o.mT)) * values).sum(-1).clamp(min=0))


def _weighted(source: Rows, sizes: Tensor | None, head: int | None) -> Rows:
    if sizes is None:
        return source

    def scaled(rows: Tensor) -> Tensor:
        weights = source(rows)
        return F.normalize(weights * sizes[one_or_all(head), None, : weights.shape[-1]], p=1, dim=-1)

    return scaled
