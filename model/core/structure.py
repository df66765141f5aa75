"""Recognise the parts of a transformer block by their shape."""

from torch import nn


def is_linear(module: nn.Module) -> bool:
    """Also GPT-2's Conv1D, and a linear layer that is packed or wrapped in an adapter."""
    return hasattr(module, "in_features") or type(module).__name__ in ("Conv1D", "PackedLinear")


def feed_forward_of(block: nn.Module) -> nn.Module | None:
    """The module that puts out what a block's feed-forward layer adds to the residual stream."""
    named = (
        each
        for each in block.modules()
        if any(word in type(each).__name__.lower() for word in ("mlp", "moe"))
    )
    linears = _outermost_linears(block)
    return next(named, None) or (linears[-1] if len(linears) > 1 else None)


def _outermost_linears(module: nn.Module) -> list[nn.Module]:
    """Those outside attention, in the order in which they are declared."""
    if "Attention" in type(module).__name__:
        return []
    return (
        [module]
        if is_linear(module)
        else [each for child in module.children() for each in _outermost_linears(child)]
    )
