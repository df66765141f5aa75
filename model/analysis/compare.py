"""Two runs side by side: two texts, two models, or a run before and after an edit."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from math import ceil
from textwrap import shorten
from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.grid import Grid
from headscope.model.analysis.labels import (
    Labels,
    Table,
    Tabular,
    pooled_label,
    query_title,
    row_label,
    run_notes,
    title_of,
)
from headscope.model.analysis.maps import AttentionMap, Frame, View, attention_map, subject_of, view_notes
from headscope.model.analysis.weighting import Weights
from headscope.model.core.edits import MAX_EDITS, Block, Edit
from headscope.model.core.outcome import Prediction
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, TooMuchError, check_index
from headscope.model.loading.model import Model
from headscope.model.running.inputs import ModelName, Text
from headscope.model.running.predict import prediction_of
from headscope.model.schema import FlagMatrix, Index, Kind, Level, Matrix, MatrixWithGaps, Query, Result
from headscope.model.text.alignment import Match, align
from headscope.model.text.tokens import Passage, Token

MAX_UNITS = 1024


class Run(NamedTuple):
    model: Model
    trace: Trace
    view: View

    @property
    def passages(self) -> tuple[Passage, Passage]:
        return self.trace.queries(self.view.kind), self.trace.keys(self.view.kind)


class Other(Query):
    """How the second run differs from the first; what is left out stays the same, and blocked links
    follow their words."""

    model: ModelName | None = None
    text: Text | None = None
    text_pair: Text | None = None
    target: Text | None = None
    edits: tuple[Edit, ...] | None = Field(None, max_length=MAX_EDITS)
    kind: Kind | None = None
    layer: Index | None = None
    head: Index | None = None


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
    name: str
    """Everything in which this run differs from the other."""
    labels: Labels
    queries: list[Token | None]
    """Aligned with the other side's; null where only that side has a token. Tokens that the other tokenizer
    reads as one are joined. Where pooled, a cell's first."""
    keys: list[Token | None]
    weights: MatrixWithGaps
    mask: FlagMatrix
    hidden_share: float
    prediction: Prediction
    generated: str | None
    """What this run wrote."""


class Comparison(Tabular):
    first: Side
    second: Side
    difference: MatrixWithGaps
    """Second minus first, where both have the cell."""
    pooled: list[int]
    """Tokens or words to a row and to a column."""
    flips: Matrix | None
    """`[layer][head]`: the second run's preference minus the first's or, without `key`, the share of the
    row's weight that moves. Null unless both runs have the query and the same layers and heads."""
    identical_rows: int
    """How many leading rows a causal mask keeps the same."""
    notes: list[str]

    def table(self) -> Table:
        shown = (self.first.mask | self.second.mask) & ~self.difference.isnan()
        return Table(self.labels, self.difference, shown)


class _Axis(NamedTuple):
    """One side's part in the rows or the columns of the aligned maps."""

    members: Tensor  # [cell, row or column of that side's own map]: 1 where it falls in the cell
    tokens: list[Token | None]


def admit_side(trace: Trace, view: View) -> None:
    count = max(len(passage.at(view.level)) for passage in (trace.queries(view.kind), trace.keys(view.kind)))
    if count > MAX_UNITS:
        raise TooMuchError(
            f"A comparison takes at most {MAX_UNITS:,} {view.level}s, not {count:,}. Shorten the text."
        )


def carried(first: Trace, second: Trace) -> tuple[Edit, ...]:
    """The first run's edits for the second, with each blocked link moved to the tokens that match its own."""

    def moved(indices: Sequence[int], own: Passage, other: Passage) -> tuple[int, ...]:
        partners = {index: right for left, right in align(own, other, "token") for index in left}
        if lost := [own.tokens[index].label for index in indices if not partners[index]]:
            raise InputError(
                f"A blocked link holds “{lost[0]}”, which has no match in the second run. "
                "Compare without the edits, or remove that one."
            )
        return tuple(sorted({partner for index in indices for partner in partners[index]}))

    def carry(edit: Block) -> Block:
        query = moved(edit.query, first.queries(edit.kind), second.queries(edit.kind))
        key = moved(edit.key, first.keys(edit.kind), second.keys(edit.kind))
        return edit.model_copy(update={"query": query, "key": key})

    return tuple(carry(edit) if isinstance(edit, Block) else edit for edit in first.edits)


@torch.inference_mode()
def compare(first: Run, second: Run, contest: Contest) -> Comparison:
    runs, view = (first, second), first.view
    for run in runs:
        admit_side(run.trace, run.view)
    a, b = maps = [
        attention_map(run.model, run.trace, Frame(**run.view.model_dump(exclude={"transpose"})))
        for run in runs
    ]
    matches = [align(*pair, view.level) for pair in zip(first.passages, second.passages, strict=True)]
    drawn = [_drawn(matches[0], a.queries, b.queries), _drawn(matches[1], a.keys, b.keys)]
    pooled = [max(1, ceil(len(each) / contest.size)) if contest.size else 1 for each in drawn]
    names = [_name(first, second), _name(second, first)]
    left, right = (
        _side(runs[side], maps[side], names[side], [[m[side] for m in each] for each in drawn], pooled)
        for side in (0, 1)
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
            flips = _flips(first, second, contest, matches)
        except _UnmatchedError as reason:
            notes.append(f"Heads are not ranked: {reason}.")
    return Comparison(
        labels=_both(first, second, left, right, pooled),
        first=left,
        second=right,
        difference=right.weights - left.weights,
        pooled=pooled,
        flips=flips,
        identical_rows=identical,
        notes=notes,
    )


def _drawn(
    matches: list[Match], first: list[Token], second: list[Token]
) -> list[tuple[list[int], list[int]]]:
    """The matches as rows or columns of the two maps, which leave out what is hidden."""
    a, b = ({token.index: place for place, token in enumerate(tokens)} for tokens in (first, second))
    places = (([a[i] for i in left if i in a], [b[j] for j in right if j in b]) for left, right in matches)
    return [each for each in places if any(each)]


def _axis(groups: list[list[int]], tokens: list[Token], passage: Passage, level: Level, pooled: int) -> _Axis:
    members, spans = torch.zeros(ceil(len(groups) / pooled), len(tokens)), passage.spans(level)
    cells = [index // pooled for index, group in enumerate(groups) for _ in group]
    members[cells, [place for group in groups for place in group]] = 1

    def token_of(group: list[int]) -> Token:
        first, last = tokens[group[0]], tokens[group[-1]]
        if first is last:
            return first
        joined = passage.joined(range(spans[first.index].start, spans[last.index].stop))
        return joined.model_copy(update={"index": first.index, "predicts": first.predicts})

    pools = (groups[start : start + pooled] for start in range(0, len(groups), pooled))
    return _Axis(members, [next(map(token_of, filter(None, pool)), None) for pool in pools])


def _side(run: Run, map: AttentionMap, name: str, groups: list[list[list[int]]], pooled: list[int]) -> Side:
    """As in any map, keys are summed and queries averaged; missing tokens count for nothing."""
    level = run.view.level
    rows = _axis(groups[0], map.queries, run.passages[0], level, pooled[0])
    cols = _axis(groups[1], map.keys, run.passages[1], level, pooled[1])
    sums, allowed = (rows.members @ cells.float() @ cols.members.T for cells in (map.weights, map.mask))
    queries = rows.members.sum(1, keepdim=True)
    missing = queries * cols.members.sum(1) == 0
    weights, mask = (sums / queries).masked_fill(missing, torch.nan), (allowed > 0) | missing
    labels = map.labels.model_copy(
        update={
            "rows": [pooled_label(t, row_label(t, level), pooled[0]) if t else "·" for t in rows.tokens],
            "columns": [pooled_label(t, t.label, pooled[1]) if t else "·" for t in cols.tokens],
        }
    )
    turned = run.view.transpose
    return Side(
        name=name,
        labels=labels.transposed() if turned else labels,
        queries=rows.tokens,
        keys=cols.tokens,
        weights=weights.T if turned else weights,
        mask=mask.T if turned else mask,
        hidden_share=map.hidden_share,
        prediction=prediction_of(run.model, run.trace),
        generated=run.trace.generation and run.trace.generation.text,
    )


def _both(first: Run, second: Run, left: Side, right: Side, pooled: list[int]) -> Labels:
    """The labels of the difference."""

    def paired(own: list[str], other: list[str]) -> list[str]:
        pairs = (
            dict.fromkeys(label for label in pair if label != "·") for pair in zip(own, other, strict=True)
        )
        return [" / ".join(pair) for pair in pairs]

    kind, subject = first.trace.kind(first.view.kind), f"{subject_of(first.view)}, second minus first"
    own, other = (run_notes(run.trace, run.trace.kind(run.view.kind)) for run in (first, second))
    notes = [
        f"First: {left.name}.",
        f"Second: {right.name}.",
        *view_notes(first.view, pooled, [left.hidden_share, right.hidden_share]),
        *(f"{'Both runs' if note in other else 'First run'}: {note[0].lower()}{note[1:]}" for note in own),
        *(f"Second run: {note[0].lower()}{note[1:]}" for note in other if note not in own),
    ]
    titles = query_title([*left.queries, *right.queries], first.view.level), "Key (to)"
    return Labels(
        title=title_of(first.trace, kind, subject),
        subject=subject,
        notes=notes,
        row_title=titles[first.view.transpose],
        rows=paired(left.labels.rows, right.labels.rows),
        column_title=titles[not first.view.transpose],
        columns=paired(left.labels.columns, right.labels.columns),
    )


def _name(run: Run, other: Run) -> str:
    kind, other_kind = (each.trace.kind(each.view.kind) for each in (run, other))
    own_words, other_words = (_typed(each.trace) for each in (run, other))
    changes = SequenceMatcher(None, own_words, other_words, autojunk=False).get_opcodes()
    changed = " … ".join(" ".join(own_words[i:j]) for how, i, j, *_ in changes if how != "equal" and j > i)
    edited = "edited" if run.trace.edits else "unedited"
    other_model = run.model is not other.model
    differences = {
        run.trace.model: other_model,
        subject_of(run.view).lower(): other_model or subject_of(run.view) != subject_of(other.view),
        f"{kind} attention": kind != other_kind,
        f"“{shorten(changed or ' '.join(own_words), 60, placeholder='…')}”": own_words != other_words,
        edited: bool(run.trace.edits) != bool(other.trace.edits),
    }
    return ", ".join(part for part, differs in differences.items() if differs) or f"the same text, {edited}"


def _typed(trace: Trace) -> list[str]:
    """The text, split at its spaces whatever the tokenizer."""
    tokens = zip(trace.source.tokens, trace.source.characters, strict=True)
    return "".join(token.gap + characters for token, characters in tokens if token.origin == "text").split()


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


def _flips(first: Run, second: Run, contest: Contest, matches: list[list[Match]]) -> Tensor:
    level, query = first.view.level, contest.query or 0
    queries, keys = (passage.at(level) for passage in first.passages)
    check_index("query", query, len(queries))
    own, partner = next(match for match in matches[0] if query in match[0])
    if not partner:
        raise _UnmatchedError(f"the second run has no {level} that matches “{queries[query].label}”")
    a, b = _all_heads(first, own), _all_heads(second, partner)
    if a.shape[:2] != b.shape[:2]:
        raise _UnmatchedError("the two models differ in their layers or heads")

    moved = torch.stack([b[..., right].sum(-1) - a[..., left].sum(-1) for left, right in matches[1]], -1)
    if contest.key is None:
        return moved.abs().sum(-1) / 2

    def on(key: int) -> Tensor:
        check_index("key", key, len(keys))
        return moved[..., next(place for place, (left, _) in enumerate(matches[1]) if key in left)]

    return on(contest.key) - (0 if contest.rival is None else on(contest.rival))


def _all_heads(run: Run, queries: range) -> Tensor:
    """`[layer, head, key]`."""
    model, trace, view = run
    grid = Grid.of(trace, view.kind, view.level, rows=(queries.start, queries.stop))
    layers = (
        Weights(model, trace, view.kind, i, view.weighting) for i in range(len(trace.layers(view.kind)))
    )
    return torch.stack(
        [grid.merge(each.record, each.of(None), each.record.heads)[0].mean(1) for each in layers]
    )
