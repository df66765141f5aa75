"""From what a pass gave to a Trace."""

from collections.abc import Mapping
from typing import Any

import torch

from headscope.model.core.inputs import Input
from headscope.model.core.model import Model, ModelInfo
from headscope.model.core.points import Site
from headscope.model.core.predictions import Generation
from headscope.model.core.records import NoAttention, Record
from headscope.model.core.trace import Trace
from headscope.model.running.editing import check_applied
from headscope.model.running.runner import Run, Runner
from headscope.model.schema import Kind

_OWN_SCORES = (
    "This model computes its scores in a way of its own: its weights are exact, but their arithmetic "
    "cannot be shown."
)
_WEIGHTS_ONLY = (
    "This model hands out only its finished weights: they are exact, but the arithmetic, "
    "value weighting, edits and sweeps are unavailable."
)


def trace_of(runner: Runner, input: Input, records: Mapping[Site, Record], **parts: Any) -> Trace:
    model = runner.model
    if not model.has_qkv:
        parts["notes"] = (*parts.get("notes", ()), _OWN_SCORES if model.editable else _WEIGHTS_ONLY)
    trace = Trace(
        info=model.info, input=input, edits=tuple(runner.edits), records=by_kind(model, records), **parts
    )
    check_applied(trace)
    return trace.with_model(model)


def class_logits(model: Model, result: Run, item: int) -> torch.Tensor | None:
    return (
        result.logits[item].clone()
        if result.logits is not None and model.task in ("class", "score")
        else None
    )


def by_kind(model: ModelInfo, records: Mapping[Site, Record]) -> dict[Kind, tuple[Any, ...]]:
    return {
        kind: tuple(
            records.get(Site(kind, layer))
            or NoAttention.like(records[Site(kind, size.attending()[0])], size.heads)
            for layer in range(size.layers)
        )
        for kind, size in model.kinds.items()
    }


def chosen(generation: Generation) -> list[int]:
    return [step.chosen.id for step in generation.steps]


def only_item(result: Run) -> dict[Site, Record]:
    return {site: each.item(0) for site, each in result.records.items()}


def only_lengths(result: Run) -> dict[Kind, torch.Tensor]:
    return {stack: each[0] for stack, each in result.lengths.items()}
