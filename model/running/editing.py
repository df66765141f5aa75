"""Check edits against a model and a text, so that none is silently without effect."""

from collections.abc import Sequence

from torch import Tensor

from headscope.model.core.edits import Block, Edit, PositionsOff, Silence
from headscope.model.core.records import DotProduct
from headscope.model.core.tap import Site
from headscope.model.core.trace import Trace, choose_kind
from headscope.model.errors import UnsupportedError, check_index
from headscope.model.loading.model import Model


def require_tap(model: Model) -> None:
    if not model.tapped:
        raise UnsupportedError(
            f"{model.name} hands out only its finished weights, so its attention cannot be changed. "
            "Choose a model from the catalogue."
        )


def resolve(model: Model, edits: Sequence[Edit]) -> list[Edit]:
    """The edits with their kinds filled in."""
    resolved: list[Edit] = []
    for edit in edits:
        require_tap(model)
        kind = choose_kind(model.name, edit.kind, list(model.kinds))
        if isinstance(edit, PositionsOff):
            resolved.append(edit)
            continue
        check_index("layer", edit.layer or 0, model.kinds[kind].layers)
        check_index("head", edit.head or 0, model.kinds[kind].heads)
        resolved.append(edit.model_copy(update={"kind": kind}))
    return resolved


def needs_means(edits: Sequence[Edit]) -> bool:
    return any(isinstance(edit, Silence) and edit.method == "mean" for edit in edits)


def mean_outputs(trace: Trace, edits: Sequence[Edit]) -> dict[Site, Tensor]:
    """Each head's output averaged over positions, in the layers where one is silenced to its mean."""
    return {
        Site(kind, layer): trace.dot_product(kind, layer).output().mean(1, keepdim=True)
        for kind, layers in trace.records.items()
        for layer in range(len(layers))
        if needs_means(
            [e for e in edits if isinstance(e, Silence) and e.kind == kind and e.layer in (None, layer)]
        )
    }


def check_applied(trace: Trace, edits: Sequence[Edit]) -> None:
    """What can be known only once the tokens, generated ones included, are there."""
    for edit in edits:
        if isinstance(edit, Block):
            check_index("query", max(edit.query), len(trace.queries(edit.kind).tokens))
            check_index("key", max(edit.key), len(trace.keys(edit.kind).tokens))
        elif isinstance(edit, PositionsOff):
            first = trace.record(edit.kind, 0)
            unbiased = isinstance(first, DotProduct) and first.bias_removed
            if not (trace.positions[trace.kind(edit.kind)] or unbiased):
                raise UnsupportedError(
                    f"{trace.model} has no positions that can be switched off. Undo that edit."
                )
