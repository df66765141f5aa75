"""The calls that a saved Model tab can make. They must match those in static/js/map/selection.js."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from headscope.model.core.trace import Trace
from headscope.model.errors import HeadscopeError
from headscope.model.residual.outcome import AnswerRequest, Choices
from headscope.model.residual.routes import RoutesRequest, routes
from headscope.model.schema import Kind

SAVED_TOKENS = 32  # on a longer text only the selected token can be followed
ROUTES, LENS_COLUMNS, OPENED_ROUTES = 48, 14, 12


def opening_token(trace: Trace, kind: Kind) -> int:
    """Where the model's answer is read, if it gives one in that stack, or else the last."""
    with suppress(HeadscopeError):
        if kind != "encoder" or not trace.target:
            return Choices.of(trace, AnswerRequest()).position
    return len(trace.queries(kind).tokens) - 1


def model_tab_calls(trace: Trace, state: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    stack: Kind = "encoder" if state["kind"] == "encoder" else "decoder"
    count, task = len(trace.queries(stack).tokens), trace.info.task
    by_position = task in ("next_token", "masked_word", "output_text")
    answer = {"answer": state["why_answer"]} if state.get("why_answer") else {}
    rival = {"rival": state["why_rival"]} if state.get("why_rival") else {}
    head = {"kind": state["kind"], "layer": state.get("layer", 0), "head": state.get("head", 0)}
    for query in range(count) if count <= SAVED_TOKENS else [state["query"]]:
        asked = answer | ({"position": query} if by_position else {})
        yield "routes", {"kind": stack, "query": query, "count": ROUTES}
        yield "lens", asked
        yield "contributions", asked | rival
        if query != state["query"]:
            continue
        start = max(0, min(query + 3, count) - LENS_COLUMNS)
        yield "lens", asked | {"rows": [start, min(count, start + LENS_COLUMNS)]}
        yield "score", head | {"query": query} | ({"key": state["key"]} if state.get("key", -1) >= 0 else {})
        for link in routes(trace, RoutesRequest(kind=stack, query=query, count=OPENED_ROUTES)).routes:
            yield (
                "score",
                link.model_dump(include={"kind", "layer", "query", "key"}) | {"head": link.heads[0].head},
            )
