"""A Trace's input as the explorer's state, whose names are in static/js/explorer/state.js."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from headscope.model.core.trace import Trace


def state_of(trace: Trace) -> dict[str, Any]:
    fields = trace.input.model_dump(mode="json", exclude_none=True)
    return {**fields, **fields.get("sampling", {}), "chat": trace.input.chat or bool(trace.input.messages)}


def link_to(trace: Trace, state: Mapping[str, Any]) -> str:
    fields = state_of(trace) | {"kind": trace.kind(None), "combine": "", "rollout": False, **state}
    fragment = urlencode(
        {name: each if isinstance(each, str) else json.dumps(each) for name, each in fields.items()}
    )
    return f"/{'media' * (trace.input.file is not None)}#{fragment}"
