"""The ways to name a token in Python: an index, counted from either end, a range, or its text."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from headscope.api.units import Units, Where
from headscope.model.core.trace import Trace
from headscope.model.schema import Level, TokenOf
from headscope.model.text.tokens import Passage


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
    return units_of(passage, level).indices(where)


def units_of(passage: Passage, level: Level) -> Units:
    """A row that writes a whole word is named by that word."""
    labels = [(unit.predicts if level == "word" else None) or unit.label for unit in passage.at(level)]
    return Units(
        level, labels, lambda: [(passage.joined(span).label, span) for span in passage.spans("word")]
    )
