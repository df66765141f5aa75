"""Two runs side by side: two texts, two models, or a run before and after an edit."""

from collections.abc import Sequence
from itertools import takewhile
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.model.analysis.compare_labels import difference_labels, name_against
from headscope.model.analysis.comparison import ComparedRun, CompareRequest, Comparison, Side
from headscope.model.analysis.cost import Cost, Shape, guess_tokens, weighing
from headscope.model.analysis.grid import Grid
from headscope.model.analysis.labels import pooled_label, row_label
from headscope.model.analysis.maps import AttentionMap, AttentionRequest, View, attention_map
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.analysis.weighting import Weights
from headscope.model.catalogue import TROPHY
from headscope.model.core.edits import Block, Edit
from headscope.model.core.inputs import Input
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, check_index
from headscope.model.running.predict import prediction_of
from headscope.model.schema import Level
from headscope.model.text.alignment import Match, align
from headscope.model.text.tokens import Passage, Token

_EXAMPLE = {
    "other": {"text": TROPHY.replace("big", "small")},
    "layer": 8,
    "head": 10,
    "query": 11,
    "key": 2,
    "rival": 9,
}


class _Axis(NamedTuple):
    """One side's part in the rows or the columns of the aligned maps."""

    members: Tensor  # [cell, row or column of that side's own map]: 1 where it falls in the cell
    tokens: list[Token | None]


def _cost(shape: Shape, request: CompareRequest) -> Cost:
    kind, level, other = request.kind, request.level, request.other
    texts = (other.text, other.text_pair, other.target)
    # Until it is run, the second text is judged by its words.
    units = max(
        shape.queries(kind, level), shape.keys(kind, level), sum(len((text or "").split()) for text in texts)
    )
    heads = shape.heads(kind) if request.combine or request.rollout or other.model else 1
    tokens = max(shape.length, min(guess_tokens("".join(filter(None, texts))), shape.model.limit))
    return shape.passes(1, tokens) + weighing(2 * heads * units**2, 200 * units**2, compared_tokens=units)


@analysis("compare", example=_EXAMPLE, cost=_cost)
def compare(trace: Trace, request: CompareRequest, session: Session) -> Comparison:
    """Two runs with their tokens aligned, their difference, and the heads that change most."""
    changes = {
        name: value for name, value in request.other if value is not None and name in Input.model_fields
    }
    if changes.get("model", trace.input.model) != trace.input.model:
        changes["output_ids"] = None  # another vocabulary
    input = (trace.input.reading(changes["text"]) if "text" in changes else trace.input).replace(**changes)
    if request.other.edits is None and any(isinstance(edit, Block) for edit in trace.edits):
        input = input.replace(edits=_carried(trace, session.trace(input.replace(edits=()))))
    second = session.trace(input)
    session.check(Cost(amounts=_cost(Shape.of(second), request.replace(kind=request.other.kind)).amounts))
    return compare_with(trace, second, request)


def _carried(first: Trace, second: Trace) -> tuple[Edit, ...]:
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


@torch.no_grad()
def compare_with(trace: Trace, other: Trace, request: CompareRequest) -> Comparison:
    view = View(**{name: getattr(request, name) for name in View.model_fields})
    moved = {name: value for name, value in request.other if value is not None and name in View.model_fields}
    first, second = runs = ComparedRun(trace, view), ComparedRun(other, view.replace(**moved))
    a, b = maps = [
        attention_map(run.trace, AttentionRequest(**run.view.model_dump(exclude={"transpose"})))
        for run in runs
    ]
    matches = [align(*pair, view.level) for pair in zip(first.passages, second.passages, strict=True)]
    drawn = [_drawn(matches[0], a.queries, b.queries), _drawn(matches[1], a.keys, b.keys)]
    pooled = [max(1, ceil(len(each) / request.size)) if request.size else 1 for each in drawn]
    names = [name_against(first, second), name_against(second, first)]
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
    if request.query is not None:
        try:
            flips = _flips(first, second, request, matches)
        except _UnmatchedError as reason:
            notes.append(f"Heads are not ranked: {reason}.")
    return Comparison(
        labels=difference_labels(first, second, left, right, pooled),
        first=left,
        second=right,
        difference=right.weights - left.weights,
        pooled=pooled,
        flips=flips,
        changes=_changes(first, second),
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


def _side(
    run: ComparedRun, map: AttentionMap, name: str, groups: list[list[list[int]]], pooled: list[int]
) -> Side:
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
        prediction=prediction_of(run.trace),
        generated=run.trace.generation and run.trace.generation.text,
    )


def _identical_rows(first: ComparedRun, second: ComparedRun, a: AttentionMap, b: AttentionMap) -> int:
    causal = a.mask_shape in ("causal", "causal_window") and first.trace.target is None
    if not (causal and first.trace.info.name == second.trace.info.name and first.view == second.view):
        return 0
    same = len(
        list(takewhile(lambda pair: pair[0].raw == pair[1].raw, zip(a.queries, b.queries, strict=False)))
    )
    if same == len(a.queries) == len(b.queries):
        return 0
    width = sum(key.index < same for key in a.keys)
    # Edits may differ between the runs, so the claim is checked before it is made.
    return same if torch.allclose(a.weights[:same, :width], b.weights[:same, :width], atol=2e-2) else 0


def _changes(first: ComparedRun, second: ComparedRun) -> Tensor | None:
    shapes = [
        (run.trace.info.kinds[run.trace.kind(run.view.kind)], *(each.ids for each in run.passages))
        for run in (first, second)
    ]
    if shapes[0] != shapes[1] or first.trace.info.name == second.trace.info.name:
        return None
    rows, moved = torch.arange(len(first.passages[0].tokens)), []
    for a, b in zip(*(run.trace.layers(run.view.kind) for run in (first, second)), strict=True):
        gaps = (
            (a.weights(None, block) - b.weights(None, block)).abs().sum((1, 2)) for block in a.blocks(rows)
        )
        moved.append(torch.stack(list(gaps)).sum(0) / 2 / len(rows))
    return torch.nn.utils.rnn.pad_sequence(moved, batch_first=True)


class _UnmatchedError(Exception):
    pass


def _flips(
    first: ComparedRun, second: ComparedRun, request: CompareRequest, matches: list[list[Match]]
) -> Tensor:
    level, query = first.view.level, request.query or 0
    queries, keys = (passage.at(level) for passage in first.passages)
    check_index("query", query, len(queries))
    own, partner = next(match for match in matches[0] if query in match[0])
    if not partner:
        raise _UnmatchedError(f"the second run has no {level} that matches “{queries[query].label}”")
    a, b = _all_heads(first, own), _all_heads(second, partner)
    if a.shape[:2] != b.shape[:2]:
        raise _UnmatchedError("the two models differ in their layers or heads")

    moved = torch.stack([b[..., right].sum(-1) - a[..., left].sum(-1) for left, right in matches[1]], -1)
    if request.key is None:
        return moved.abs().sum(-1) / 2

    def on(key: int) -> Tensor:
        check_index("key", key, len(keys))
        return moved[..., next(place for place, (left, _) in enumerate(matches[1]) if key in left)]

    return on(request.key) - (0 if request.rival is None else on(request.rival))


def _all_heads(run: ComparedRun, queries: range) -> Tensor:
    """`[layer, head, key]`."""
    trace, view = run
    grid = Grid.of(trace, view.kind, view.level, rows=(queries.start, queries.stop))
    layers = (Weights(trace, view.kind, i, view.weighting) for i in range(len(trace.layers(view.kind))))
    means = [grid.merge(each.record, each.of(None), each.record.heads)[0].mean(1) for each in layers]
    return torch.nn.utils.rnn.pad_sequence(means, batch_first=True)
