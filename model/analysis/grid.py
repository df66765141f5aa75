"""From token-by-token weights to the cells of a picture: words, windows, hidden keys and pooling.

One rule merges everything: keys are summed and queries averaged, so a row still sums to 1.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.core.masks import Mask
from headscope.model.core.records import Record
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.progress import report
from headscope.model.schema import Kind, Level
from headscope.model.text.tokens import Passage

Hidden = Literal["special", "special_rows", "first", "diagonal"]
Window = tuple[int, int]
Rows = Callable[[Tensor], Tensor]  # token rows -> [head, row, key], without any last keys that are all 0


@dataclass(frozen=True)
class Axis:
    """A unit is a token or a word; a cell is one row or column of the picture."""

    unit_of: Tensor  # for every token of the passage
    tokens: Tensor  # those that are drawn
    cell_of: Tensor  # for each of those
    spans: Tensor  # [cell, 2]: the units from and before which each cell runs
    pooled: int  # units to a cell

    @classmethod
    def of(
        cls,
        passage: Passage,
        level: Level,
        window: Window | None,
        size: int | None,
        hidden: Tensor | None = None,
    ) -> Self:
        count = len(passage.at(level))
        start, stop = window or (0, count)
        if not start < stop <= count:
            raise InputError(
                f"[{start}, {stop}] is not a range of these {count} {level}s. Stay within [0, {count}]."
            )
        unit_of = torch.tensor([token.index if level == "token" else token.word for token in passage.tokens])
        drawn = (unit_of >= start) & (unit_of < stop)
        tokens = (drawn if hidden is None else drawn & ~hidden).nonzero()[:, 0]
        units, rank = unit_of[tokens].unique_consecutive(return_inverse=True)
        pooled = max(1, -(-len(units) // size)) if size else 1
        firsts = torch.arange(0, len(units), pooled)
        lasts = (firsts + pooled).clamp(max=len(units)) - 1
        return cls(unit_of, tokens, rank // pooled, torch.stack([units[firsts], units[lasts] + 1], 1), pooled)

    def __len__(self) -> int:
        return len(self.spans)

    def thinned(self, per_cell: int) -> Self:
        """With at most `per_cell` evenly spaced tokens standing for each cell."""
        counts = self.cell_of.bincount()[self.cell_of]
        rank = torch.arange(len(self.tokens)) - torch.searchsorted(self.cell_of, self.cell_of)
        keep = (rank + 1) * per_cell // counts > rank * per_cell // counts
        return type(self)(self.unit_of, self.tokens[keep], self.cell_of[keep], self.spans, self.pooled)


@dataclass(frozen=True)
class Grid:
    rows: Axis
    cols: Axis
    hidden_keys: Tensor
    hide_diagonal: bool

    @classmethod
    def of(
        cls,
        trace: Trace,
        kind: Kind | None,
        level: Level,
        hide: Iterable[Hidden] = (),
        rows: Window | None = None,
        cols: Window | None = None,
        size: int | None = None,
    ) -> Self:
        queries, keys = trace.queries(kind), trace.keys(kind)
        # A row that writes the output counts as special when what it writes is.
        special_rows = (
            torch.tensor([queries.words[token.word].special for token in queries.tokens])
            if "special_rows" in hide
            else None
        )
        hidden = torch.zeros(len(keys.tokens), dtype=torch.bool)
        if "first" in hide:
            hidden[: keys.spans(level)[0].stop] = True
        if "special" in hide:
            hidden |= torch.tensor([token.special for token in keys.tokens])
        return cls(
            Axis.of(queries, level, rows, size, special_rows),
            Axis.of(keys, level, cols, size, hidden),
            hidden,
            "diagonal" in hide and trace.kind(kind) != "cross",
        )

    def merge(self, record: Record, source: Rows, heads: int = 1) -> tuple[Tensor, Tensor]:
        """The cells, `[head, row, column]`, and each row's weight on what is hidden, `[head, row]`."""
        cells = torch.zeros(heads, len(self.rows), len(self.cols))
        hidden = torch.zeros(heads, len(self.rows))
        blocks = record.blocks(torch.arange(len(self.rows.tokens)), heads) if self.rows else ()
        for done, block in enumerate(blocks):
            report("Computing the weights", done, len(blocks))
            rows, row_cells = self.rows.tokens[block], self.rows.cell_of[block]
            weights = source(rows).float().expand(heads, -1, -1)
            given = weights.shape[-1]
            if self.hide_diagonal:
                own = ((self.rows.unit_of[rows, None] == self.rows.unit_of) & ~self.hidden_keys)[:, :given]
                hidden.index_add_(1, row_cells, (weights * own).sum(-1))
                weights = weights * ~own
            first, count = int(row_cells[0]), int(row_cells[-1] - row_cells[0]) + 1
            summed = F.pad(_sum_rows(weights, row_cells - first, count), (0, len(self.hidden_keys) - given))
            hidden[:, first : first + count] += summed @ self.hidden_keys.float()
            cells[:, first : first + count] += self._columns(summed)
        tokens_in_row = self.rows.cell_of.bincount()
        return cells / tokens_in_row[:, None], hidden / tokens_in_row

    def allowed(self, record: Record, source: Rows, heads: int = 1) -> Tensor:
        """A cell is blocked only if all of its token pairs are; hiding is not blocking."""
        return Grid(self.rows, self.cols, self.hidden_keys, False).merge(record, source, heads)[0] > 0

    def allowed_by(self, mask: Mask) -> Tensor:
        """The same for a mask whose rows have no gaps, from the ends of each row alone."""
        first, stop = (
            torch.searchsorted(self.cols.tokens, each[self.rows.tokens]) for each in (mask.first, mask.stop)
        )
        sees = first < stop
        rows, steps = self.rows.cell_of[sees], torch.zeros(len(self.rows), len(self.cols) + 1)
        # Each row adds 1 at its first cell and takes it away after its last.
        steps.index_put_((rows, self.cols.cell_of[first[sees]]), torch.tensor(1.0), accumulate=True)
        steps.index_put_((rows, self.cols.cell_of[stop[sees] - 1] + 1), torch.tensor(-1.0), accumulate=True)
        return steps.cumsum(1)[None, :, :-1] > 0

    def _columns(self, weights: Tensor) -> Tensor:
        if len(self.cols.tokens) < weights.shape[-1]:
            weights = weights[..., self.cols.tokens]
        if len(self.cols) == len(self.cols.tokens):
            return weights
        merged = weights.new_zeros(*weights.shape[:-1], len(self.cols))
        return merged.scatter_add_(-1, self.cols.cell_of.expand_as(weights), weights)


def _sum_rows(weights: Tensor, cell_of: Tensor, count: int) -> Tensor:
    return weights if count == len(cell_of) else (torch.arange(count)[:, None] == cell_of).float() @ weights
