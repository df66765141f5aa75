"""Finds the earlier Trace from which a decoder can take the most of a new text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.running.reader import can_continue

OPENING = 16  # characters; a cache may hold thousands of Traces, and nearly all differ within these


class Prefix(NamedTuple):
    trace: Trace
    tokens: int  # about how many are shared; the run itself compares the tokens


def longest_prefix(model: Model, input: Input, traces: Iterable[Trace]) -> Prefix | None:
    """It compares the texts, which needs no tokenizing. Of equally good Traces it takes the last."""
    if not (model.continues and input.kv_cache) or input.edits or input.media:
        return None
    opening, how = input.text[:OPENING], (input.model, input.chat, None, (), model.stamp)
    alike = [
        trace
        for trace in traces
        if (own := trace.input).text.startswith(opening)
        and (own.model, own.chat, own.media, own.edits, trace.info.stamp) == how
    ]
    found = [Prefix(trace.with_model(model), _shared_tokens(trace, input.text)) for trace in reversed(alike)]
    return max((each for each in found if can_continue(*each)), key=lambda each: each.tokens, default=None)


def _shared_tokens(trace: Trace, text: str) -> int:
    own = trace.input.text
    characters = bisect_left(range(len(own)), True, key=lambda last: not text.startswith(own[: last + 1]))
    return bisect_right(trace.source.tokens, characters, key=lambda token: token.end)
