"""Check edits against a model and a text, so that none is silently without effect."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from headscope.model.core.edits import Block, Edit, Patch, PositionsOff, Silence
from headscope.model.core.model import Model, ModelInfo
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct
from headscope.model.core.trace import Trace, choose_kind, no_attention
from headscope.model.errors import UnsupportedError, check_index
from headscope.model.running.runner import Runner

ZERO = torch.zeros(1, 1, 1)


def require_qkv(model: ModelInfo) -> None:
    if not model.has_qkv:
        raise UnsupportedError(
            f"{model.name} hands out only its finished weights, so its attention cannot be changed. "
            "Choose a model from the catalogue."
        )


def edited_runner(model: Model, edits: Sequence[Edit], unedited: Callable[[], Trace]) -> Runner:
    """`unedited` is run only if a head is silenced to its mean."""
    edits, unedited = [_resolved(model, edit) for edit in edits], cache(unedited)
    patches: dict[Site, tuple[Patch, ...]] = {}
    for edit in edits:
        if isinstance(edit, Silence) and edit.kind:
            size = model.kinds[edit.kind]
            for layer in size.attending() if edit.layer is None else [edit.layer]:
                site = Site(edit.kind, layer)
                values = mean_output(unedited(), site) if edit.method == "mean" else ZERO
                patches[site] = (*patches.get(site, ()), Patch(edit.chosen(size.heads), values))
    return Runner(model, edits, patches)


def mean_output(trace: Trace, site: Site) -> Tensor:
    """Each head's output averaged over positions, `[head, 1, dim]`."""
    return trace.dot_product(*site).output().mean(1, keepdim=True)


def _resolved(model: Model, edit: Edit) -> Edit:
    require_qkv(model)
    kind = choose_kind(model, edit.kind)
    if isinstance(edit, PositionsOff):
        return edit
    check_index("layer", edit.layer or 0, model.kinds[kind].layers)
    check_index("head", edit.head or 0, model.kinds[kind].heads)
    if edit.layer is not None and edit.layer in model.kinds[kind].without_attention:
        raise no_attention(model, kind, edit.layer)
    return edit.replace(kind=kind)


def check_applied(trace: Trace) -> None:
    """What can be known only once the tokens, generated ones included, are there."""
    for edit in trace.edits:
        if isinstance(edit, Block):
            check_index("query", max(edit.query), len(trace.queries(edit.kind).tokens))
            check_index("key", max(edit.key), len(trace.keys(edit.kind).tokens))
        elif isinstance(edit, PositionsOff):
            first = trace.record(edit.kind, 0)
            unbiased = isinstance(first, DotProduct) and first.bias_removed
            if not (trace.positions.get(trace.kind(edit.kind)) or unbiased):
                raise UnsupportedError(
                    f"{trace.info.name} has no positions that can be switched off. Undo that edit."
                )
