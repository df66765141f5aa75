"""A thumbnail of every head."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.grid import Grid
from headscope.model.analysis.maps import Layout
from headscope.model.analysis.weighting import Weights
from headscope.model.core.trace import Trace
from headscope.model.loading.model import Model
from headscope.model.progress import report
from headscope.model.schema import Pictures, Result

BLOCKED = 255
WORK = 1 << 26  # weights computed for one overview; a longer text is drawn from some of its rows


class Thumbnails(Layout):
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


@torch.inference_mode()
def overview(model: Model, trace: Trace, asked: Thumbnails) -> Overview:
    layers = trace.layers(asked.kind)
    grid = Grid.of(trace, asked.kind, asked.level, asked.hide, size=asked.size)
    rows = len(grid.rows.tokens)
    per_row = sum(record.heads for record in layers) * len(grid.hidden_keys)
    if per_row * rows > WORK:
        grid = replace(grid, rows=grid.rows.thinned(max(1, WORK // per_row // len(grid.rows))))

    pictures: list[Tensor] = []
    masks: dict[Hashable, Tensor] = {}
    for layer, record in enumerate(layers):
        report("Drawing every head", len(pictures), len(layers))
        source = Weights(model, trace, asked.kind, layer, asked.weighting).of(None)
        weights, _ = grid.merge(record, source, record.heads)
        if (key := record.mask_key(None)) not in masks:
            heads = len(record.allowed(None, torch.tensor([0])))
            masks[key] = grid.allowed(record, partial(record.allowed, None), heads)
        shades = (weights.clamp(max=1).sqrt() * (BLOCKED - 1)).round()
        pictures.append(torch.where(masks[key], shades, BLOCKED).byte())
    return Overview(
        pictures=torch.stack(pictures),
        pooled=[grid.rows.pooled, grid.cols.pooled],
        rows_used=len(grid.rows.tokens),
        rows=rows,
    )
