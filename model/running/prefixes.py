"""Finds the earlier Trace from which a decoder can take the most of a new text."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.running.reader import can_continue
from headscope.model.running.resuming import resume_layer

OPENING = 16  # characters; a cache may hold thousands of Traces, and nearly all differ within these


class Prefix(NamedTuple):
    trace: Trace
    tokens: int  # about how many are shared; the run itself compares the tokens


def longest_prefix(model: Model, input: Input, traces: Iterable[Trace]) -> Prefix | None:
    """It compares the texts, which needs no tokenizing. Of equally good Traces it takes the last.

    For an edited input it is the Trace of the same text that saves the most layers.
    """
    if input.edits:
        same = (
            trace for trace in traces if (trace.input.text, trace.info.stamp) == (input.text, model.stamp)
        )
        best = max(same, key=lambda trace: resume_layer(trace, input), default=None)
        return Prefix(best.with_model(model), 0) if best and resume_layer(best, input) else None
    if not (model.given(input).continues and input.kv_cache):
        return None
    content = _content(input)
    # Whatever the question is, the picture need not be seen again.
    opening = content[: 0 if input.media else OPENING]
    alike = [
        trace.with_model(model)
        for trace in traces
        if _content(trace.input)[: len(opening)] == opening
        and (_way(trace.input), trace.info.stamp) == (_way(input), model.stamp)
    ]
    found = (Prefix(trace, _shared_tokens(trace, content)) for trace in reversed(alike))
    useful = (each for each in found if each.trace.picture or can_continue(*each))
    return max(useful, key=lambda each: each.tokens, default=None)


def _content(input: Input) -> Sequence[object]:
    return input.input_ids or "\0".join(input.texts)


def _way(input: Input) -> tuple[object, ...]:
    return input.model, bool(input.chat or input.messages), input.media, input.tiles, input.edits


def _shared_tokens(trace: Trace, content: Sequence[object]) -> int:
    own = _content(trace.input)
    shared = bisect_left(range(len(own)), True, key=lambda last: content[: last + 1] != own[: last + 1])
    written = len(trace.generation.steps) if trace.generation else len(trace.input.output_ids or ())
    return (len(trace.source.tokens) - written) * shared // len(own)
