"""A thumbnail of every head."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.grid import Grid
from headscope.model.analysis.maps import Layout
from headscope.model.core.trace import Trace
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


@torch.inference_mode()
def overview(trace: Trace, asked: Thumbnails) -> Overview:
    layers = trace.layers(asked.kind)
    grid = Grid.of(trace, asked.kind, asked.level, asked.hide, size=asked.size)
    per_row = sum(record.heads for record in layers) * len(grid.hidden_keys)
    if per_row * len(grid.rows.tokens) > WORK:
        grid = replace(grid, rows=grid.rows.thinned(max(1, WORK // per_row // len(grid.rows))))

    pictures: list[Tensor] = []
    masks: dict[Hashable, Tensor] = {}
    for record in layers:
        report("Drawing every head", len(pictures), len(layers))
        weights, _ = grid.merge(record, partial(record.reached, None), record.heads)
        if (key := record.mask_key(None)) not in masks:
            heads = len(record.allowed(None, grid.rows.tokens[:1]))
            masks[key] = grid.allowed(record, partial(record.allowed, None), heads)
        shades = (weights.clamp(max=1).sqrt() * (BLOCKED - 1)).round()
        pictures.append(torch.where(masks[key], shades, BLOCKED).byte())
    return Overview(
        pictures=torch.stack(pictures),
        pooled=[grid.rows.pooled, grid.cols.pooled],
        rows_used=len(grid.rows.tokens),
    )
