"""A Trace as one HTML file. A file cannot compute, so it holds the answers to the likeliest calls."""

import base64
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from headscope.api.saved_model_tab import model_tab_calls, opening_token
from headscope.api.viewer import answer, page
from headscope.model.analysis.maps import AttentionRequest, Layout
from headscope.model.analysis.registry import analyses
from headscope.model.analysis.session import Session
from headscope.model.core.trace import Trace
from headscope.model.errors import HeadscopeError

BUDGET = 24_000_000  # bytes of weights
MOST_WEIGHTS = 1 << 29  # weights computed for a file
EXACT_TOKENS = 2048  # past this, maps are pooled
POOLED_SIZE = 256
# From the names in the page's state to the fields of /attribute.
WHY_FIELDS = {"why_answer": "answer", "why_rival": "rival", "span": "span", "unit": "unit"}

SavedCall = tuple[str, dict[str, Any]]


def saved_page(trace: Trace, state: Mapping[str, Any]) -> str:
    kind = trace.kind(state.get("kind", trace.info.last_stack if state.get("tab") == "model" else None))
    cells = len(trace.queries(kind).tokens) * len(trace.keys(kind).tokens)
    pooled = cells > EXACT_TOKENS**2
    state = {**state, "kind": kind}
    if state.get("tab") == "model":
        state.setdefault("query", opening_token(trace, kind))
    if pooled:  # the file can hold only the rows that it opens on
        state.setdefault("query", len(trace.queries(kind).tokens) - 1)
    answers: dict[str, str] = {}
    session = Session(trace)

    def store(path: str, body: dict[str, Any], data: bytes) -> int:
        answers[_key(path, body)] = packed = base64.b64encode(zlib.compress(data, 1)).decode()
        return len(packed)

    def keep(path: str, body: dict[str, Any]) -> int:
        if _key(path, body) in answers:
            return 0
        sent = body | ({"format": "safetensors"} if path in ("attention", "overview") else {})
        sent |= (
            {"size": POOLED_SIZE} if pooled and path == "attention" and body.get("rows") != row(body) else {}
        )
        return store(path, body, answer(session, path, sent))

    def row(body: dict[str, Any]) -> list[int]:
        token = trace.queries(kind).tokens[state.get("query", 0)]
        unit = token.word if body.get("level") else token.index
        return [unit, unit + 1]

    def keep_map(body: dict[str, Any]) -> int:
        """Store a map, and also the selected row if the map does not hold it exactly."""
        line = {name: value for name, value in body.items() if name != "cols"} | {"rows": row(body)}
        partial = (pooled or "rows" in body or "cols" in body) and body["kind"] == kind
        return keep("attention", body) + (keep("attention", line) if partial else 0)

    asked = AttentionRequest.model_validate(
        {name: state[name] for name in AttentionRequest.model_fields if state.get(name)}
    )
    opening = {"layer": 0, "head": 0} | asked.model_dump(exclude_defaults=True, exclude={"transpose"})
    layout = {name: value for name, value in opening.items() if name in Layout.model_fields}
    other = {name: value for name, value in layout.items() if name != "level"}
    layouts = [layout, other if "level" in layout else other | {"level": "word"}]
    size = keep_map(opening)
    for path, body in _summaries(trace, layouts):
        with suppress(HeadscopeError):  # such as a role that this text does not show
            keep(path, body)

    if state.get("tab") == "why":  # it takes several passes, so it is carried only when asked for
        fields = {field: state[name] for name, field in WHY_FIELDS.items() if state.get(name)}
        why = answer(session, "attribute", fields)
        store("attribute", fields, why)
        keep("curves", fields | {"order": json.loads(why)["order"]})

    if state.get("tab") == "model":
        for path, body in model_tab_calls(trace, state):
            with suppress(HeadscopeError):  # such as the lens of a model that predicts nothing
                keep(path, body)

    heads: list[dict[str, Any]] = [
        {"kind": each, "layer": layer, "head": head}
        for each in sorted(trace.records, key=lambda each: each != kind)
        for layer in sorted(range(len(trace.layers(each))), key=lambda layer: abs(layer - asked.layer))
        for head in range(trace.record(each, layer).heads)
    ]
    kept = 0
    for body in (each | head for each in layouts for head in heads):
        if size > BUDGET or kept * cells > MOST_WEIGHTS:
            break
        size, kept = size + keep_map(body), kept + 1

    which = (
        f"all {len(heads)} heads"
        if kept >= len(heads)
        else f"the {kept} heads nearest to this one, of {len(heads)}"
    )
    both_levels = kept == 2 * len(heads)
    holds = (
        f"This text is long, so the file holds pooled maps, and the selected token's exact row, of {which}"
        if pooled
        else f"This file holds the exact weights of {which}"
    )
    return page(
        trace,
        state,
        answers=answers,
        words=both_levels,
        note=f"{holds}{', by token and by word' * both_levels}. It leaves out the arithmetic, comparisons, "
        "experiments, and other ways to combine, hide or zoom, which need the model.",
    )


def _key(path: str, body: Mapping[str, Any]) -> str:
    """The key under which static/js/viewer/saved.js looks up an answer."""
    return json.dumps([path, sorted(body.items())], separators=(",", ":"), ensure_ascii=False)


def _summaries(trace: Trace, layouts: list[dict[str, Any]]) -> Iterator[SavedCall]:
    for kind in trace.records:
        yield from (("overview", layout | {"kind": kind}) for layout in layouts)
    for name, analysis in analyses().items():
        shared = {"weighting"} & layouts[0].keys() & analysis.request.model_fields.keys()
        weighting = {field: layouts[0][field] for field in shared}
        yield from ((name, body | weighting) for body in analysis.saved(trace))
