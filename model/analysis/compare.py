"""Two runs side by side: two texts, two models, or a run before and after an edit."""

from difflib import SequenceMatcher
from functools import partial
from itertools import takewhile
from math import ceil
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.grid import Grid
from headscope.model.analysis.maps import AttentionMap, Frame, View, attention_map
from headscope.model.core.outcome import Prediction
from headscope.model.core.trace import Trace
from headscope.model.errors import TooMuchError, check_index
from headscope.model.loading.model import Model
from headscope.model.running.predict import prediction_of
from headscope.model.schema import FlagMatrix, Index, Level, Matrix, MatrixWithGaps, Query, Result
from headscope.model.text.tokens import Token

MAX_UNITS = 1024


class Run(NamedTuple):
    model: Model
    trace: Trace
    view: View


class Contest(Query):
    """What the heads are ranked on, and the maps' size. Indices are the first run's, counted at `level`."""

    query: Index | None = None
    """The row to rank the heads on."""
    key: Index | None = None
    """With it, a head's preference is its weight on `key`, less that on `rival` if given."""
    rival: Index | None = None
    size: int | None = Field(None, ge=1, le=MAX_UNITS)
    """Pool the aligned maps until neither side has more cells than this."""


class Side(Result):
    queries: list[Token | None]
    """Aligned with the other side's; null where only that side has a token. Where pooled, a cell's first."""
    keys: list[Token | None]
    weights: MatrixWithGaps
    mask: FlagMatrix
    hidden_share: float
    prediction: Prediction


class Comparison(Result):
    first: Side
    second: Side
    difference: MatrixWithGaps
    """Second minus first, where both have the cell."""
    pooled: list[int]
    """Tokens or words to a row and to a column."""
    flips: Matrix | None
    """`[layer][head]`: the first run's preference minus the second's or, without `key`, the share of the
    row's weight that moves. Null unless both runs have the query and the same layers and heads."""
    identical_rows: int
    """How many leading rows a causal mask keeps the same."""
    notes: list[str]


Pairs = list[tuple[int | None, int | None]]


def admit_side(trace: Trace, view: View) -> None:
    count = max(len(passage.at(view.level)) for passage in (trace.queries(view.kind), trace.keys(view.kind)))
    if count > MAX_UNITS:
        raise TooMuchError(
            f"A comparison takes at most {MAX_UNITS:,} {view.level}s, not {count:,}. Shorten the text."
        )


@torch.inference_mode()
def compare(first: Run, second: Run, contest: Contest) -> Comparison:
    for run in (first, second):
        admit_side(run.trace, run.view)
    a, b = (attention_map(run.model, run.trace, Frame(**run.view.model_dump())) for run in (first, second))
    rows, cols = align(a.queries, b.queries), align(a.keys, b.keys)
    pooled = [max(1, ceil(len(pairs) / contest.size)) if contest.size else 1 for pairs in (rows, cols)]
    left, right = (
        _side(map, _picks(rows, side), _picks(cols, side), pooled, run)
        for side, (map, run) in enumerate([(a, first), (b, second)])
    )

    notes, identical = [], _identical_rows(first, second, a, b)
    if identical:
        notes.append(
            f"The rows up to “{a.queries[identical - 1].label}” are identical. The mask is causal, so they "
            "cannot see the later words where the texts differ."
        )
    flips = None
    if contest.query is not None:
        try:
            flips = _flips(first, second, contest)
        except _UnmatchedError as reason:
            notes.append(f"Heads are not ranked: {reason}.")
    return Comparison(
        first=left,
        second=right,
        difference=right.weights - left.weights,
        pooled=pooled,
        flips=flips,
        identical_rows=identical,
        notes=notes,
    )


def align(first: list[Token], second: list[Token]) -> Pairs:
    """Equal tokens are paired, and so are replacements of equal length, such as "big" and "small"."""
    a, b = ([token.label.casefold() for token in tokens] for tokens in (first, second))
    pairs: Pairs = []
    for _, i, i_stop, j, j_stop in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        if i_stop - i == j_stop - j:
            pairs += zip(range(i, i_stop), range(j, j_stop), strict=True)
        else:
            pairs += [(at, None) for at in range(i, i_stop)] + [(None, at) for at in range(j, j_stop)]
    return pairs


def _picks(pairs: Pairs, side: int) -> Tensor:
    """Indices into one side, with -1 for the padding that stands for a missing token."""
    return torch.tensor([-1 if (at := pair[side]) is None else at for pair in pairs], dtype=torch.long)


def _side(map: AttentionMap, row: Tensor, col: Tensor, pooled: list[int], run: Run) -> Side:
    """As in any map, keys are summed and queries averaged; missing tokens count for nothing."""
    pad = partial(F.pad, pad=(0, 1, 0, 1))
    rows, cols = (
        F.pad(picks, (0, -len(picks) % size), value=-1).view(-1, size)
        for picks, size in zip((row, col), pooled, strict=True)
    )
    sums, allowed = (pad(cells)[rows].sum(1)[:, cols].sum(2) for cells in (map.weights, map.mask))
    queries, keys = (rows >= 0).sum(1, keepdim=True), (cols >= 0).sum(1)
    missing = queries * keys == 0

    def firsts(tokens: list[Token], cells: Tensor) -> list[Token | None]:
        return [next((tokens[at] for at in cell if at >= 0), None) for cell in cells.tolist()]

    return Side(
        queries=firsts(map.queries, rows),
        keys=firsts(map.keys, cols),
        weights=(sums / queries).masked_fill(missing, torch.nan),
        mask=(allowed > 0) | missing,
        hidden_share=map.hidden_share,
        prediction=prediction_of(run.model, run.trace),
    )


def _identical_rows(first: Run, second: Run, a: AttentionMap, b: AttentionMap) -> int:
    causal = a.mask_shape in ("causal", "causal_window") and first.trace.target is None
    if not (causal and first.model is second.model and first.view == second.view):
        return 0
    same = len(
        list(takewhile(lambda pair: pair[0].raw == pair[1].raw, zip(a.queries, b.queries, strict=False)))
    )
    if same == len(a.queries) == len(b.queries):
        return 0
    width = sum(key.index < same for key in a.keys)
    # Edits may differ between the runs, so the claim is checked before it is made.
    return same if torch.allclose(a.weights[:same, :width], b.weights[:same, :width], atol=2e-2) else 0


class _UnmatchedError(Exception):
    pass


def _flips(first: Run, second: Run, contest: Contest) -> Tensor:
    level = first.view.level
    queries = [list(run.trace.queries(run.view.kind).at(level)) for run in (first, second)]
    keys = [list(run.trace.keys(run.view.kind).at(level)) for run in (first, second)]
    query = contest.query or 0
    check_index("query", query, len(queries[0]))
    if (partner := dict(align(*queries))[query]) is None:
        raise _UnmatchedError(f"the second run has no {level} that matches “{queries[0][query].label}”")
    a, b = _all_heads(first, query, level), _all_heads(second, partner, level)
    if a.shape[:2] != b.shape[:2]:
        raise _UnmatchedError("the two models differ in their layers or heads")

    cols = align(*keys)
    pad = partial(F.pad, pad=(0, 1))
    moved = pad(a)[..., _picks(cols, 0)] - pad(b)[..., _picks(cols, 1)]
    if contest.key is None:
        return moved.abs().sum(-1) / 2

    def on(key: int) -> Tensor:
        check_index("key", key, len(keys[0]))
        return moved[..., [own for own, _ in cols].index(key)]

    return on(contest.key) - (0 if contest.rival is None else on(contest.rival))


def _all_heads(run: Run, query: int, level: Level) -> Tensor:
    """`[layer, head, key]`."""
    grid = Grid.of(run.trace, run.view.kind, level, rows=(query, query + 1))
    layers = run.trace.layers(run.view.kind)
    return torch.stack(
        [grid.merge(each, partial(each.weights, None), each.heads)[0][:, 0] for each in layers]
    )
