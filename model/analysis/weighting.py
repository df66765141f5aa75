"""Attention weights scaled by the size of the values that they carry."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.analysis.grid import Rows
from headscope.model.core.edits import one_or_all
from headscope.model.core.points import Site
from headscope.model.core.records import NoAttention
from headscope.model.core.trace import Trace
from headscope.model.errors import UnsupportedError
from headscope.model.schema import Kind

Weighting = Literal["attention", "value"]


class Weights:
    """One layer's weights under a weighting."""

    def __init__(self, trace: Trace, kind: Kind | None, layer: int, weighting: Weighting) -> None:
        self.record = trace.record(kind, layer)
        weighted = weighting == "value" and not isinstance(self.record, NoAttention)
        self._sizes = _value_sizes(trace, trace.kind(kind), layer) if weighted else None

    def of(self, head: int | None) -> Rows:
        """None is every head."""

        def rows_of(rows: Tensor) -> Tensor:
            weights = self.record.reached(head, rows)
            if self._sizes is None:
                return weights
            return F.normalize(
                weights * self._sizes[one_or_all(head), None, : weights.shape[-1]], p=1, dim=-1
            )

        return rows_of


def _value_sizes(trace: Trace, kind: Kind, layer: int) -> Tensor:
    """`[head, key]`: the length of each value once it has passed through its head's part of W_O."""
    record, projection = trace.editable(kind, layer), trace.model.projection(Site(kind, layer))
    if projection is None:
        raise UnsupportedError(
            f"{trace.info.name} has no plain W_O to measure values through. Use raw attention."
        )
    w_o = projection[0].unflatten(0, (record.heads, -1))
    values = record.v.repeat_interleave(record.heads // len(record.v), 0)
    return torch.sqrt(((values @ (w_o @ w_o.mT)) * values).sum(-1).clamp(min=0))
