"""Masks and biases kept as rules, so that they grow with the tokens and not with their square."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, Self

import torch
from torch import Tensor

Shape = Literal["none", "causal", "padding", "window", "causal_window", "other"]


@dataclass(frozen=True, eq=False)
class Mask:
    """Query `i` may see the keys from `first[i]` up to but not including `stop[i]`."""

    first: Tensor
    stop: Tensor
    keys: int
    irregular: Tensor | None = None  # [query, key], kept only when some row has gaps

    @staticmethod
    @lru_cache(maxsize=16)  # so that layers share one
    def plain(queries: int, keys: int, *, causal: bool) -> "Mask":
        stop = torch.arange(keys - queries, keys) + 1 if causal else torch.full((queries,), keys)
        return Mask(torch.zeros_like(stop), stop, keys)

    @classmethod
    def from_dense(cls, allowed: Tensor) -> Self:
        allowed = allowed.cpu()
        keys, ones = allowed.shape[1], allowed.view(torch.uint8)
        first, stop = ones.argmax(1), keys - ones.flip(1).argmax(1)
        gapless = int(allowed.count_nonzero()) == int((stop - first).sum())
        return cls(first, stop, keys, None if gapless else allowed)

    def cells(self, rows: Tensor, cols: Tensor) -> Tensor:
        if self.irregular is not None:
            return self.irregular[rows][:, cols]
        return (cols >= self.first[rows, None]) & (cols < self.stop[rows, None])

    def reach(self, rows: Tensor) -> slice:
        """The keys outside which these rows see nothing."""
        return slice(int(self.first[rows].min()), int(self.stop[rows].max()))

    @cached_property
    def shape(self) -> Shape:
        if self.irregular is not None:
            return "other"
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

    @property
    def tensors(self) -> list[Tensor | None]:
        return [self.first, self.stop, self.irregular]


@dataclass(frozen=True, eq=False)
class Bias:
    """What a model adds to its scores. A relative bias is constant along each diagonal."""

    values: Tensor  # [head, diagonal] from bottom left to top right, or [head, query, key]
    queries: int

    @classmethod
    def from_dense(cls, bias: Tensor) -> Self | None:
        if not bias.any():
            return None
        if torch.equal(bias[:, 1:, 1:], bias[:, :-1, :-1]):
            return cls(torch.cat([bias[:, 1:, 0].flip(1), bias[:, 0]], 1).cpu(), bias.shape[1])
        return cls(bias.cpu(), bias.shape[1])

    @property
    def relative(self) -> bool:
        return self.values.ndim == 2

    def cells(self, heads: slice, rows: Tensor, cols: slice) -> Tensor:
        if not self.relative:
            return self.values[heads, :, cols][:, rows]
        keys = self.values.shape[1] - self.queries + 1
        return self.values[heads].unfold(1, keys, 1)[..., cols][:, self.queries - 1 - rows]
