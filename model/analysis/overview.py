"""A thumbnail of every head."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape, weighing
from headscope.model.analysis.grid import Grid
from headscope.model.analysis.maps import Layout
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.weighting import Weights
from headscope.model.core.trace import Trace
from headscope.model.progress import step
from headscope.model.schema import Pictures, Result

BLOCKED = 255
WORK = 1 << 26  # weights computed for one overview; a longer text is drawn from some of its rows


class OverviewRequest(Layout):
    size: int = Field(32, ge=1, le=64)
    """The most cells on a side."""


class Overview(Result):
    pictures: Pictures
    """`[layer][head][row][column]`: 254 × √weight, rounded, or 255 where blocked. Too coarse for analysis."""
    pooled: list[int]
    """Tokens or words to a row and to a column."""
    rows_used: int
    """Token rows that were computed, evenly spaced; all of them unless the text is long."""
    rows: int
    """Token rows that the thumbnails stand for."""


def _cost(shape: Shape, request: OverviewRequest) -> Cost:
    return weighing(
        min(WORK, shape.heads(request.kind) * shape.queries(request.kind) * shape.keys(request.kind))
    )


@analysis("overview", example={"size": 2}, cost=_cost)
def overview(trace: Trace, request: OverviewRequest) -> Overview:
    """A thumbnail of every head."""
    layers, size = trace.layers(request.kind), trace.info.kinds[trace.kind(request.kind)]
    grid = Grid.of(trace, request.kind, request.level, request.hide, size=request.size)
    rows = len(grid.rows.tokens)
    per_row = sum(record.heads for record in layers) * len(grid.hidden_keys)
    if per_row * rows > WORK:
        grid = replace(grid, rows=grid.rows.thinned(max(1, WORK // per_row // len(grid.rows))))

    pictures: list[Tensor] = []
    masks: dict[Hashable, Tensor] = {}
    for layer, record in enumerate(layers):
        with step("Drawing every head", layer, len(layers)):
            source = Weights(trace, request.kind, layer, request.weighting).of(None)
            weights, _ = grid.merge(record, source, record.heads)
            if (key := record.mask_key(None)) not in masks:
                heads = len(record.allowed(None, torch.tensor([0])))
                masks[key] = grid.allowed(record, partial(record.allowed, None), heads)
        shades = (weights.clamp(max=1).sqrt() * (BLOCKED - 1)).round()
        pictures.append(size.padded(torch.where(masks[key], shades, BLOCKED).byte(), BLOCKED))
    return Overview(
        pictures=torch.stack(pictures),
        pooled=[grid.rows.pooled, grid.cols.pooled],
        rows_used=len(grid.rows.tokens),
        rows=rows,
    )
