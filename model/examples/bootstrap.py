"""Means with 95% intervals, in memory that does not grow with the examples.

This is the Poisson bootstrap: in each resample an example counts a number of times that is drawn from Poisson(1),
so it can be added to every resample at once and then forgotten. The draws are seeded, and so repeat.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.model.schema import Result

RESAMPLES = 1000


class Estimate(Result):
    mean: float
    low: float | None
    """With `high`, the 95% interval. One example gives none."""
    high: float | None


class Bounds(NamedTuple):
    """NaN where there is no value."""

    mean: Tensor
    low: Tensor
    high: Tensor

    def at(self, cell: int) -> Estimate:
        mean, low, high = (plain(each[cell : cell + 1])[0] for each in self)
        return Estimate(mean=mean or 0, low=low, high=high)


def plain(values: Tensor) -> list[float | None]:
    return [float(f"{each:.7g}") if each == each else None for each in values.tolist()]


@dataclass
class Bootstrap:
    examples: int = 0
    _sums: Tensor | float = 0  # [1 + resample, cell]: the examples themselves, and then each resample
    _weights: Tensor | float = 0
    _counts: Tensor | int = 0

    def add(self, values: Tensor, weights: Tensor | None = None) -> None:
        """`values` is `[example, cell]`, NaN where an example has none.

        With `weights`, the mean is Σ values / Σ weights.
        """
        known = values.isfinite()
        draws = np.random.default_rng(self.examples).poisson(1, (RESAMPLES, len(values)))
        times = torch.cat([torch.ones(1, len(values)), torch.from_numpy(draws).float()])
        self._sums = self._sums + times @ values.float().where(known, 0)
        self._weights = self._weights + times @ (known.float() * (1 if weights is None else weights))
        self._counts, self.examples = self._counts + known.sum(0), self.examples + len(values)

    def bounds(self) -> Bounds:
        means = torch.as_tensor(self._sums / self._weights).nan_to_num(torch.nan, torch.nan, torch.nan)
        low, high = (
            means[1:]
            .nanquantile(torch.tensor([0.025, 0.975]), dim=0)
            .where(torch.as_tensor(self._counts) > 1, torch.nan)
        )
        return Bounds(means[0], low, high)
