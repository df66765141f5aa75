"""The ways to name a token in Python: an index, counted from either end, a range, or its text."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.schema import Level, TokenOf
from headscope.model.text.tokens import Passage

Where = int | str | slice


def with_indices(trace: Trace, request: type[BaseModel], fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a request, with tokens named by index. A field for one token takes the last of several."""
    kind, level = fields.get("kind"), fields.get("level", "token")
    resolved = dict(fields)
    for name, field in request.model_fields.items():
        marker = next((each for each in field.metadata if isinstance(each, TokenOf)), None)
        if marker and fields.get(name) is not None:
            sides = {
                "queries": trace.queries(kind),
                "keys": trace.keys(kind),
                "positions": trace.target or trace.source,
            }
            found = indices(sides[marker.axis], fields[name], level)
            resolved[name] = found if marker.many or not found else found[-1]
    return resolved


def indices(passage: Passage, where: Where | Iterable[Where], level: Level = "token") -> tuple[int, ...]:
    count = len(passage.at(level))
    if isinstance(where, str):
        return _spelling(passage, where, level)
    if isinstance(where, slice):
        return tuple(range(count)[where])
    if isinstance(where, Iterable) and getattr(where, "ndim", None) != 0:
        return tuple(index for each in where for index in indices(passage, each, level))
    try:
        index = operator.index(where)  # type: ignore[arg-type]
    except TypeError:
        raise InputError(f"{where!r} names no {level}. Give an index or its text.") from None
    return (index + count if -count <= index < 0 else index,)


def _spelling(passage: Passage, text: str, level: Level) -> tuple[int, ...]:
    """The one place where a token, a word or a run of them spells the text. Whole words are tried first."""
    units, wanted = passage.at(level), "".join(text.split())
    words = passage.spans("word") if level == "token" else []
    names = [(word.predicts if level == "word" else None) or word.label for word in units]
    attempts = [([passage.joined(span).label for span in words], words)] if words else []
    for labels, spans in [*attempts, (names, [range(at, at + 1) for at in range(len(units))])]:
        found = [range(spans[first].start, spans[last].stop) for first, last in _runs(labels, wanted)]
        if len(found) > 1:
            raise InputError(f"“{text}” stands at {[span.start for span in found]}. Give a {level}'s index.")
        if found:
            return tuple(found[0])
    raise InputError(f"“{text}” is not one of {names[:40]}. Give a {level}'s index.")


def _runs(labels: list[str], wanted: str) -> Iterable[tuple[int, int]]:
    for first in range(len(labels)):
        spelled = ""
        for last in range(first, len(labels)):
            spelled += "".join(labels[last].split())
            if spelled == wanted:
                yield first, last
            if not wanted.startswith(spelled) or spelled == wanted:
                break
