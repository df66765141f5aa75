"""Check edits against a model and a text, so that none is silently without effect."""

from collections.abc import Callable, Sequence
from functools import cache

import torch

from headscope.model.core.edits import Block, Edit, Patch, PatchFrom, PositionsOff, Rescale, Silence
from headscope.model.core.model import Model, ModelInfo
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct
from headscope.model.core.trace import Trace, choose_kind, no_attention
from headscope.model.errors import InputError, UnsupportedError, check_index
from headscope.model.running.predict import positions_read
from headscope.model.running.runner import Runner


def require_qkv(model: ModelInfo) -> None:
    require_editable(model)
    if not model.has_qkv:
        raise UnsupportedError(
            f"{model.name} computes its scores in a way of its own, and this needs its queries and keys. "
            "Choose a model from the catalogue."
        )


def require_editable(model: ModelInfo) -> None:
    if not model.editable:
        raise UnsupportedError(
            f"{model.name} hands out only its finished weights, so its attention cannot be changed. "
            "Choose a model from the catalogue."
        )


def edited_runner(model: Model, edits: Sequence[Edit], unedited: Callable[[str | None], Trace]) -> Runner:
    """`unedited` runs another text, or with None the same one. It is called only for a patch or a mean."""
    edits, unedited = [_resolved(model, edit) for edit in edits], cache(unedited)
    patches: dict[Site, tuple[Patch, ...]] = {}
    for edit in edits:
        if isinstance(edit, Silence | PatchFrom) and edit.kind:
            size = model.kinds[edit.kind]
            for layer in size.attending() if edit.layer is None else [edit.layer]:
                site, heads = Site(edit.kind, layer), edit.chosen(size.heads_in(layer))
                if isinstance(edit, PatchFrom):
                    patch = Patch(heads, unedited(edit.text).editable(*site).output(), by_position=True)
                elif edit.method == "mean":
                    patch = Patch(heads, unedited(None).editable(*site).output().mean(1, keepdim=True))
                else:
                    patch = Patch(heads, torch.zeros(1, 1, 1))
                patches[site] = (*patches.get(site, ()), patch)
    return Runner(model, edits, patches)


def check_aligned(model: Model, own: list[int], other: list[int]) -> None:
    """Raises unless one text's outputs can be patched into the other."""
    if len(own) != len(other):
        raise InputError(
            f"The text has {len(own)} tokens and the contrast text {len(other)}. Patching swaps "
            "outputs position by position, so reword one until they are equally long."
        )
    if model.task == "masked_word" and positions_read(model, other) != positions_read(model, own):
        raise InputError(
            "The two texts have their masks in different places. Reword one so that they line up."
        )


def _resolved(model: Model, edit: Edit) -> Edit:
    (require_qkv if isinstance(edit, Rescale) else require_editable)(model)
    kind = choose_kind(model, edit.kind)
    if isinstance(edit, PositionsOff):
        return edit
    if isinstance(edit, PatchFrom) and kind != next(iter(model.kinds)):
        raise InputError(
            "A patch from another text applies to the heads that read the text. Choose the encoder."
        )
    check_index("layer", edit.layer or 0, model.kinds[kind].layers)
    size = model.kinds[kind]
    check_index("head", edit.head or 0, size.heads if edit.layer is None else size.heads_in(edit.layer))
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
