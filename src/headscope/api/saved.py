"""A Trace as one HTML file. A file cannot compute, so it carries the answers to the likeliest questions."""

import base64
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, get_args

from headscope.api.viewer import answer, page
from headscope.model.analysis.heads import Metric
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.loading.model import Model

BUDGET = 24_000_000  # bytes of weights
PREDICTED_ROWS = 64

Question = tuple[str, dict[str, Any]]


def saved_page(model: Model, trace: Trace, state: Mapping[str, Any]) -> str:
    answers: dict[str, str] = {}

    def keep(path: str, body: dict[str, Any]) -> int:
        """The key is the one that static/js/viewer/saved.js looks up."""
        key = json.dumps([path, sorted(body.items())], separators=(",", ":"))
        if key in answers:
            return 0
        binary = {"format": "safetensors"} if path in ("attention", "overview") else {}
        answers[key] = base64.b64encode(zlib.compress(answer(model, trace, path, body | binary), 1)).decode()
        return len(answers[key])

    kind = trace.kind(state.get("kind"))
    opening = {
        name: state[name]
        for name in ("layer", "head", "level", "hide", "combine", "rollout")
        if state.get(name)
    }
    opening = {"kind": kind, "layer": 0, "head": 0} | opening
    size = keep("attention", opening)
    keep("run", {})
    for path, body in _summaries(model, trace):
        with suppress(InputError):  # a role that this text does not show
            keep(path, body)

    heads: list[dict[str, Any]] = [
        {"kind": each, "layer": layer, "head": head}
        for each in sorted(trace.records, key=lambda each: each != kind)
        for layer in sorted(range(len(trace.layers(each))), key=lambda layer: abs(layer - opening["layer"]))
        for head in range(trace.record(each, layer).heads)
    ]
    kept = 0
    for body in [*heads, *(head | {"level": "word"} for head in heads)]:
        if size > BUDGET:
            break
        size, kept = size + keep("attention", body), kept + 1

    holds = (
        f"all {len(heads)} heads"
        if kept >= len(heads)
        else f"the {kept} heads nearest to this one, of {len(heads)}"
    )
    words = kept == 2 * len(heads)
    return page(
        trace,
        {**state, "kind": kind},
        answers=answers,
        words=words,
        note=f"This file holds the exact weights of {holds}{', by token and by word' if words else ''}. "
        "It leaves out the arithmetic, combined heads, hiding, zooming, comparisons and experiments, "
        "which need the model.",
    )


def _summaries(model: Model, trace: Trace) -> Iterator[Question]:
    for kind in trace.records:
        yield "overview", {"kind": kind}
        yield "overview", {"kind": kind, "level": "word"}
        yield from (("heads", {"kind": kind, "metric": metric}) for metric in get_args(Metric))
    if trace.hidden is not None and model.task != "masked_word":
        yield from (("predict", {"position": row}) for row in range(len(trace.hidden))[-PREDICTED_ROWS:])
