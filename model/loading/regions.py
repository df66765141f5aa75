"""Which part of a picture each token stands for, found by experiment and not from a config.

The processor is given grey ramps, from which each number that it puts out can be traced to its place in the
picture. Gradients then show which token each of those numbers feeds.
"""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor

NO_TOKEN = -1


def coordinates(process: Callable[[Image.Image], Tensor], size: tuple[int, int]) -> Tensor:
    """`[number, x and y]` as shares of the picture, and NaN for padding. They are good to 1/255."""
    x, y = ((np.arange(side) + 0.5) / side * 255 for side in size)
    across, down, black, white = (
        process(
            Image.fromarray(np.broadcast_to(np.uint8(np.round(grey)), size[::-1])).convert("RGB")
        ).flatten()
        for grey in (x, y[:, None], 0, 255)
    )
    contrast = (white - black).where(white - black > 0.7 * (white - black).max(), torch.nan)
    return ((torch.stack([across, down], 1) - black[:, None]) / contrast[:, None]).clamp(0, 1)


@torch.enable_grad()
def owners(tokens: Tensor, numbers: Tensor) -> Tensor | None:
    """For each of `numbers`, the one of `tokens`, `[token, width]`, that was computed from it.

    Weighting the tokens by their indices multiplies a number's gradient by its token's index. None where the
    ratios are not whole numbers, because each number feeds several tokens.
    """
    if not tokens.requires_grad:
        return None
    values = tokens @ torch.randn(tokens.shape[1], generator=torch.Generator().manual_seed(0)).to(tokens)
    plain, indexed = (
        torch.autograd.grad(values, numbers, weights, retain_graph=True)[0].flatten().cpu()
        for weights in (torch.ones_like(values), torch.arange(len(values)).to(values))
    )
    clear = plain.abs() > plain.abs().mean() / 50  # rounding would swamp a smaller gradient
    ratios = (indexed / plain).where(clear, NO_TOKEN)
    whole = (ratios - ratios.round()).abs() < 0.05
    return ratios.round().where(whole, NO_TOKEN).long() if whole[clear].float().mean() > 0.95 else None


def boxes_of(tokens: Tensor, numbers: Tensor, places: Tensor) -> Tensor:
    """`[token][left, top, right, bottom]`, all 0 for a token that stands for no one part."""
    boxes = torch.zeros(len(tokens), 4)
    if not len(tokens) or (owner := owners(tokens, numbers)) is None:
        return boxes
    known = (owner != NO_TOKEN) & ~places[:, 0].isnan()
    index, places = owner[known, None].expand(-1, 2), places[known]
    low, high = (
        boxes[:, :2].scatter_reduce(0, index, places, end, include_self=False) for end in ("amin", "amax")
    )
    placed = (high > low).all(1)
    for axis in (0, 1):
        boxes[placed, axis::2] = _shared_edges(torch.stack([low[placed, axis], high[placed, axis]], 1))
    return boxes


def _shared_edges(spans: Tensor) -> Tensor:
    """Neighbours end and begin a pixel apart. Edges that lie so close become one."""
    near = 0.4 * float(spans.diff().quantile(0.25))
    edges, index = spans.unique(return_inverse=True)
    groups = (edges.diff(prepend=edges[:1]) > near).cumsum(0)
    merged = edges.new_zeros(int(groups[-1]) + 1).scatter_reduce(0, groups, edges, "mean", include_self=False)
    merged = torch.where((merged - merged.round()).abs() < near / 2, merged.round(), merged)
    return merged[groups][index]
