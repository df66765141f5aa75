"""One attention map: a head, several heads combined, or the rollout through the layers."""

from contextlib import nullcontext
from functools import cache, partial
from itertools import product
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape, weighing
from headscope.model.analysis.grid import Grid, Hidden
from headscope.model.analysis.labels import (
    Heading,
    Labels,
    Table,
    Tabular,
    pooled_label,
    query_title,
    row_label,
    run_notes,
    title_of,
)
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.weighting import Weighting, Weights
from headscope.model.core import masks
from headscope.model.core.model import ModelInfo
from headscope.model.core.records import DotProduct, Record
from headscope.model.core.trace import Trace, choose_kind
from headscope.model.errors import InputError
from headscope.model.progress import report, step
from headscope.model.schema import (
    FlagMatrix,
    Index,
    Kind,
    Level,
    Matrix,
    Request,
    Size,
    Spans,
    Vector,
)
from headscope.model.text.tokens import Token

_MASKS: dict[masks.Shape, str] = {
    "none": "No mask: every query may see every key.",
    "causal": "A causal mask: each token sees itself and what came before.",
    "padding": "A padding mask: no token sees the padding.",
    "window": "A sliding window: each token sees only its neighbours on both sides.",
    "causal_window": "A causal sliding window: each token sees itself and a fixed number before it.",
    "tiles": "Windows: each patch sees only those in its own window of the picture.",
    "other": "This layer has a mask of its own pattern.",
    "no_attention": "This layer has no attention: it mixes tokens another way.",
}


class Layout(Request):
    kind: Kind | None = None
    """By default the model's first."""
    level: Level = "token"
    """For a word, keys are summed and queries averaged."""
    hide: tuple[Hidden, ...] = Field((), max_length=4)
    """`special` and `first` leave out keys, `special_rows` queries, and `diagonal` is set to 0. The remaining
    weights are not rescaled."""
    weighting: Weighting = "attention"
    """`value` scales each weight by the length of what its value adds through W_O; rows again sum to 1."""


class View(Layout):
    layer: Index = 0
    head: Index = 0
    combine: Literal["mean", "max", "alignment"] | None = None
    """In place of one head, the mean or maximum over `heads`, or else over all the heads of `layer`.
    `alignment` is the mean of the heads that a speech model's checkpoint names for timing words."""
    heads: tuple[tuple[Index, Index], ...] = ()
    """`[layer, head]` pairs to combine."""
    rollout: bool = False
    """Multiply the maps of layers 0 to `layer`, each with its heads combined and the residual added."""
    transpose: bool = False
    """Keys as rows and queries as columns."""


class AttentionRequest(View):
    rows: tuple[Index, Index] | None = None
    """`[start, stop]` of the queries, counted at `level`."""
    cols: tuple[Index, Index] | None = None
    size: Size | None = None
    """Pool neighbours until neither side has more cells than this."""
    values: Literal["weights", "mask"] = "weights"
    """What a table or a picture of the result holds."""


class AttentionMap(Tabular):
    kind: Kind
    queries: list[Token]
    """One for each row; the first of them where a row is pooled."""
    keys: list[Token]
    weights: Matrix
    """`[query][key]`, unless it is transposed."""
    mask: FlagMatrix
    """True where attention is allowed."""
    mask_shape: masks.Shape
    """The layer's own mask, before any edit."""
    mask_heading: Heading
    query_spans: Spans
    """The `[start, stop]` of the tokens or words in each row."""
    key_spans: Spans
    pooled: list[int]
    """Tokens or words to a row and to a column."""
    hidden: Vector
    """Each row's weight on what `hide` left out; where heads are combined, their mean."""
    hidden_share: float
    """The mean of `hidden`."""
    heads: list[tuple[int, int]]
    """The `[layer, head]` pairs that are shown; none for a rollout."""
    sinks: list[int]
    """The keys, counted at `level`, on which heads leave attention that they do not use."""
    values: Literal["weights", "mask"]

    def table(self) -> Table:
        if self.values == "mask":
            return Table(
                self.labels.model_copy(update=vars(self.mask_heading)),
                self.mask.float(),
                torch.ones_like(self.mask),
            )
        return Table(self.labels, self.weights, self.mask)


def map_cost(shape: Shape, request: AttentionRequest) -> Cost:
    kind = choose_kind(shape.model, request.kind)

    def drawn(window: tuple[int, int] | None, count: int) -> int:
        return min(count, max(0, window[1] - window[0])) if window else count

    units, queries, keys = shape.queries(kind, request.level), shape.queries(kind), shape.keys(kind)
    rows, cols = drawn(request.rows, units), drawn(request.cols, shape.keys(kind, request.level))
    cells = min(rows, request.size or rows) * min(cols, request.size or cols)
    written = cells * (100 if getattr(request, "format", None) == "csv" else 48)
    if request.rollout:
        return weighing(
            shape.heads(kind) * queries * keys,
            32 * queries**2 + written,
            map_cells=cells,
            rollout_tokens=queries,
        )
    weights = len(heads_of(shape.model, kind, request)) * rows * queries // units * keys
    return weighing(weights, written, map_cells=cells, map_weights=weights)


@analysis("attention", example={"layer": 8, "head": 10}, cost=map_cost)
def attention_map(trace: Trace, request: AttentionRequest) -> AttentionMap:
    """The weights of one head, of several combined, or rolled out through the layers."""
    kind, model = trace.kind(request.kind), trace.info
    record = trace.record(kind, request.layer, request.head)
    grid = Grid.of(trace, kind, request.level, request.hide, request.rows, request.cols, request.size)
    if request.rollout:
        rolled, reached = _rollout(trace, kind, request)
        weights, hidden = grid.merge(record, lambda rows: rolled[None, rows])
        mask = grid.allowed(record, lambda rows: reached[None, rows])
    else:
        weights, hidden, mask = _combine(trace, kind, request, grid)
    queries, keys = (
        [passage.at(request.level)[first] for first, _ in axis.spans.tolist()]
        for passage, axis in ((trace.queries(kind), grid.rows), (trace.keys(kind), grid.cols))
    )
    pooled, hidden_share = [grid.rows.pooled, grid.cols.pooled], float(hidden.mean().nan_to_num())
    absent = [_MASKS["no_attention"]] * (request.layer in model.kinds[kind].without_attention)

    def heading(subject: str, notes: list[str]) -> Heading:
        return Heading(
            title=title_of(trace, kind, subject), subject=subject, notes=notes + run_notes(trace, kind)
        )

    labels = Labels(
        **vars(heading(subject_of(request), absent + view_notes(request, pooled, [hidden_share]))),
        row_title=query_title(queries, request.level),
        rows=[pooled_label(token, row_label(token, request.level), pooled[0]) for token in queries],
        column_title="Key (to)",
        columns=[pooled_label(token, token.label, pooled[1]) for token in keys],
    )
    return AttentionMap(
        labels=labels.transposed() if request.transpose else labels,
        kind=kind,
        queries=queries,
        keys=keys,
        weights=weights[0].T if request.transpose else weights[0],
        mask=mask[0].T if request.transpose else mask[0],
        mask_shape=record.mask.shape,
        mask_heading=heading(f"Mask of layer {request.layer}", _mask_notes(record.mask.shape, pooled)),
        query_spans=grid.rows.spans,
        key_spans=grid.cols.spans,
        pooled=pooled,
        hidden=hidden[0],
        hidden_share=hidden_share,
        heads=[] if request.rollout else heads_of(model, kind, request),
        sinks=sinks_of(trace, kind, request.level),
        values=request.values,
    )


def heads_of(model: ModelInfo, kind: Kind, view: View) -> list[tuple[int, int]]:
    size = model.kinds[kind]
    if view.combine == "alignment":
        if model.reads != "audio" or kind != "cross":
            raise InputError("Alignment heads are a speech model's cross-attention. Choose mean or max here.")
        # Whisper's own rule for a checkpoint that names none is the upper half of the layers.
        return list(model.alignment_heads or product(range(size.layers // 2, size.layers), range(size.heads)))
    whole_layer = [(view.layer, head) for head in range(size.heads_in(min(view.layer, size.layers - 1)))]
    return (sorted(set(view.heads)) or whole_layer) if view.combine else [(view.layer, view.head)]


def subject_of(view: View) -> str:
    how = "Maximum" if view.combine == "max" else "Mean"
    if view.rollout:
        return f"Rollout to layer {view.layer} ({how.lower()} of heads)"
    if view.combine in (None, "alignment"):
        return "Mean of the alignment heads" if view.combine else f"Head {view.layer}.{view.head}"
    named = [f"{layer}.{head}" for layer, head in dict.fromkeys(view.heads)]
    return (
        f"{how} of {f'{len(named)} heads' if len(named) > 4 else ', '.join(named) or f'layer {view.layer}'}"
    )


def view_notes(view: View, pooled: list[int], hidden_shares: list[float]) -> list[str]:
    names = {"special": "special tokens", "first": f"the first {view.level}", "diagonal": "the diagonal"}
    hidden = " and ".join(name for each, name in names.items() if each in view.hide)
    shares = " and ".join(f"{share:.0%}" if share >= 0.01 else f"{share:.1%}" for share in hidden_shares)
    is_pooled = max(pooled) > 1
    notes = {
        f"Pooled: each cell covers {pooled[0]:,} × {pooled[1]:,} {view.level}s.": is_pooled,
        f"Merged{'' if is_pooled else ' into words'}: keys are summed and queries averaged.": (
            is_pooled or view.level == "word"
        ),
        f"Hidden: {hidden}, holding {shares} of the attention.": hidden,
        "The rows of special tokens are left out.": "special_rows" in view.hide,
        "Each weight is scaled by the length of its value after W_O.": view.weighting == "value",
        "Rollout multiplies the layers' maps, residual included; it is an estimate.": view.rollout,
    }
    return [note for note, applies in notes.items() if applies]


def _mask_notes(shape: masks.Shape, pooled: list[int]) -> list[str]:
    return [_MASKS[shape], *["A pooled cell is allowed if any pair in it is."] * (max(pooled) > 1)]


def sinks_of(trace: Trace, kind: Kind, level: Level = "token") -> list[int]:
    """The separators and start tokens that a tokenizer adds, and a decoder's first token, whatever it is."""
    if trace.info.built_in or (trace.info.reads != "text" and not (trace.picture and kind == "decoder")):
        return []
    keys = trace.keys(kind).at(level)
    return [
        key.index
        for key in keys
        if (key.special and key.start == key.end) or (kind == "decoder" and key.index == 0)
    ]


def _combine(trace: Trace, kind: Kind, view: View, grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
    if view.heads and not view.combine:
        raise InputError("Several heads need a way to be combined. Set combine to mean or max.")
    heads = heads_of(trace.info, kind, view)
    weights_of = cache(lambda layer: Weights(trace, kind, layer, view.weighting))
    weights, hidden = torch.zeros(()), torch.zeros(())
    allowed: dict[object, Tensor] = {}
    for done, (layer, head) in enumerate(heads):
        record = trace.record(kind, layer, head)
        with step("Combining heads", done, len(heads)) if view.combine else nullcontext():
            cells, lost = grid.merge(record, weights_of(layer).of(head))
        weights = torch.maximum(weights, cells) if view.combine == "max" else weights + cells / len(heads)
        hidden = hidden + lost / len(heads)
        if (key := record.mask_key(head)) not in allowed:
            allowed[key] = _allowed(grid, record, head)
    return weights, hidden, torch.stack(list(allowed.values())).any(0)


def _allowed(grid: Grid, record: Record, head: int) -> Tensor:
    if isinstance(record, DotProduct) and record.mask.irregular is None and not record.restrictions:
        return grid.allowed_by(record.mask)
    return grid.allowed(record, partial(record.allowed, head))


def _rollout(trace: Trace, kind: Kind, view: View) -> tuple[Tensor, Tensor]:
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
        source = Weights(trace, kind, layer, view.weighting).of(None)
        fuse = torch.amax if view.combine == "max" else torch.mean
        blocks = record.blocks(torch.arange(count))
        fused = (fuse(source(rows), 0) for rows in blocks)
        mixed = torch.cat([F.pad(each, (0, count - each.shape[1])) for each in fused]) + residual
        rolled = mixed / mixed.sum(1, keepdim=True) @ rolled
        allowed = torch.cat([record.allowed(None, rows).any(0) for rows in blocks]) | (residual > 0)
        if not torch.equal(allowed, reached) or record.mask.shape not in ("none", "causal"):
            reached = allowed.float() @ reached.float() > 0
    return rolled, reached
