"""Masks and biases kept as rules, so that they grow with the tokens and not with their square."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCKED = -5000  # models block with -inf, with their type's lowest number, or with -10,000
Shape = Literal["none", "causal", "padding", "window", "causal_window", "tiles", "other", "no_attention"]


@dataclass(frozen=True, eq=False)
class Mask:
    """Query `i` may see the keys from `first[i]` up to but not including `stop[i]`.

    Where the rows of a batch differ, each tensor has a batch axis first.
    """

    first: Tensor
    stop: Tensor
    keys: int
    irregular: Tensor | None = None  # [query, key], kept only when some row has gaps
    tiled: bool = False  # then the record narrows it further, to windows of a picture

    @staticmethod
    @lru_cache(maxsize=64)  # so that layers share one
    def plain(queries: int, keys: int, *, causal: bool) -> Mask:
        stop = torch.arange(keys - queries, keys) + 1 if causal else torch.full((queries,), keys)
        return Mask(torch.zeros_like(stop), stop, keys)

    @classmethod
    def from_dense(cls, allowed: Tensor) -> Self:
        allowed = _once_if_shared(allowed, 2).cpu()
        keys, ones = allowed.shape[-1], allowed.view(torch.uint8)
        first, stop = ones.argmax(-1), keys - ones.flip(-1).argmax(-1)
        gapless = int(allowed.count_nonzero()) == int((stop - first).sum())
        return cls(first, stop, keys, None if gapless else allowed)

    @classmethod
    def of_weights(cls, weights: Tensor) -> Self:
        """A small weight may round to zero in one head; a blocked one is zero in all of them."""
        return replace(cls.from_dense((weights > 0).any(0)), irregular=None)

    @classmethod
    def stacked(cls, steps: Sequence[Mask]) -> Mask:
        """The masks of a generation's steps, one below the other."""
        keys = steps[-1].keys
        if all(step.irregular is None for step in steps):
            first, stop = torch.cat([step.first for step in steps]), torch.cat([step.stop for step in steps])
            return cls(first, stop, keys)._shared()
        return cls.from_dense(torch.cat([F.pad(step.dense(), (0, keys - step.keys)) for step in steps]))

    @property
    def batched(self) -> bool:
        return self.first.ndim > 1

    def cells(self, rows: Tensor, cols: Tensor) -> Tensor:
        if self.irregular is not None:
            return self.irregular[..., rows, :][..., cols]
        return (cols >= self.first[..., rows, None]) & (cols < self.stop[..., rows, None])

    def dense(self) -> Tensor:
        return self.cells(torch.arange(self.first.shape[-1]), torch.arange(self.keys))

    def reach(self, rows: Tensor) -> slice:
        """The keys outside which these rows see nothing."""
        return slice(int(self.first[..., rows].min()), int(self.stop[..., rows].max()))

    def item(self, index: int, rows: Tensor, cols: Tensor) -> Mask:
        """The mask of one row of the batch, for some of its queries and keys."""
        cells = self.cells(rows, cols)
        return Mask.from_dense(cells[index] if self.batched else cells)._shared()

    def prefix(self, tokens: int) -> Mask:
        """Of a causal layer's first tokens."""
        irregular = None if self.irregular is None else self.irregular[:tokens, :tokens]
        return Mask(self.first[:tokens], self.stop[:tokens], tokens, irregular)

    def _shared(self) -> Mask:
        usual = self.shape in ("none", "causal")
        return Mask.plain(len(self.first), self.keys, causal=self.shape == "causal") if usual else self

    @cached_property
    def shape(self) -> Shape:
        if self.tiled:
            return "tiles"
        if self.irregular is not None or self.batched:
            return "other"
        if not self.stop.any():
            return "no_attention"
        from_start = not self.first.any()
        if from_start and (self.stop == self.keys).all():
            return "none"
        own = torch.arange(self.keys - len(self.stop), self.keys)
        if torch.equal(self.stop, own + 1):
            return "causal" if from_start else "causal_window"
        if (self.first == self.first[0]).all() and (self.stop == self.stop[0]).all():
            return "padding"
        before, after = (own - self.first).max(), (self.stop - own).max()
        band = torch.stack([own - before, own + after]).clamp(0, self.keys)
        return "window" if torch.equal(band, torch.stack([self.first, self.stop])) else "other"


@dataclass(frozen=True, eq=False)
class Bias:
    """What a model adds to its scores. A relative bias is constant along each diagonal."""

    values: Tensor  # [head, diagonal] from bottom left to top right, or [..., head, query, key]
    queries: int

    @classmethod
    def from_dense(cls, bias: Tensor) -> Self | None:
        if not bias.any():
            return None
        bias = _once_if_shared(bias, 3)
        if bias.ndim == 3 and torch.equal(bias[:, 1:, 1:], bias[:, :-1, :-1]):
            return cls(torch.cat([bias[:, 1:, 0].flip(1), bias[:, 0]], 1).cpu(), bias.shape[1])
        return cls(bias.cpu(), bias.shape[-2])

    @property
    def relative(self) -> bool:
        return self.values.ndim == 2

    def cells(self, heads: slice, rows: Tensor, cols: slice) -> Tensor:
        if not self.relative:
            return self.values[..., heads, :, cols][..., rows, :]
        keys = self.values.shape[1] - self.queries + 1
        return self.values[heads].unfold(1, keys, 1)[..., cols][:, self.queries - 1 - rows]

    def item(self, index: int, rows: Tensor, cols: Tensor) -> Bias | None:
        cells = self.cells(slice(None), rows, slice(None))[..., cols].detach()
        return Bias.from_dense(cells[index] if cells.ndim == 4 else cells)


def split(given: Tensor, heads: int, queries: int, keys: int) -> tuple[Mask, Bias | None]:
    """A model's mask, `[batch, head, query, key]` or what broadcasts to it, as the keys allowed and a bias."""
    given = given[(None,) * (4 - given.ndim)].expand(-1, -1, queries, keys)
    if given.dtype == torch.bool and given.shape[1] == 1:
        return Mask.from_dense(given[:, 0]), None
    added = torch.where(given, 0.0, -torch.inf) if given.dtype == torch.bool else given.detach().float()
    allowed = (added > BLOCKED).any(1, keepdim=True)
    return Mask.from_dense(allowed[:, 0]), Bias.from_dense(
        added.where(allowed, 0.0).expand(-1, heads, -1, -1)
    )


def _once_if_shared(batch: Tensor, axes: int) -> Tensor:
    return batch[0] if batch.ndim > axes and (len(batch) == 1 or bool((batch == batch[0]).all())) else batch
