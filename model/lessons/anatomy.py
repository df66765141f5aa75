"""A loaded model's shapes and parameters, read from one watched run and not from its config."""

import threading
from typing import Literal, NamedTuple

from torch import Tensor, nn

from headscope.model.analysis.positions import PositionsRequest, positions
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.catalogue import TROPHY, Architecture
from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.errors import UnsupportedError
from headscope.model.running.run import run
from headscope.model.schema import Kind, Result


class StackAnatomy(Result):
    kind: Kind
    tokens: int
    layers: int
    heads: int
    key_heads: int
    head_size: int
    inner: int | None
    """The feed-forward layer's hidden width."""
    norm: Literal["before", "after", "none"]
    """Before each sublayer, or after its residual sum."""
    positions: str
    """The scheme, as in `/positions`."""
    matrices: int
    """The weights in one block's matrices."""
    small: int
    """That block's biases and norms."""


class Anatomy(Result):
    architecture: Architecture
    width: int
    vocabulary: int
    parameters: int
    stacks: list[StackAnatomy]


class Call(NamedTuple):
    module: nn.Module
    input: Tensor
    output: Tensor


@analysis("worked/anatomy", example={"text": TROPHY})
def anatomy(request: Input, session: Session) -> Anatomy:
    """A loaded model's own shapes, the place of its norms, and its parameter counts."""
    network = network_of(model := session.model(request.model))
    kinds = [kind for kind in model.kinds if kind != "cross"]
    depths = {model.kinds[kind].layers for kind in kinds}
    lists = {name: each for name, each in network.named_modules() if isinstance(each, nn.ModuleList)}
    outermost = [
        each for name, each in lists.items() if not any(name.startswith(f"{other}.") for other in lists)
    ]
    blocks = [each[-1] for each in outermost if len(each) in depths]
    if model.reads != "text" or not kinds or len(blocks) != len(kinds):
        raise UnsupportedError(
            f"{model.name} is not a stack of blocks that reads text. Choose such a model from the catalogue."
        )
    trace, calls = watch(model, request, nn.ModuleList(blocks))
    words = max(
        (each for each in network.modules() if isinstance(each, nn.Embedding)),
        key=lambda each: each.num_embeddings,
    )
    return Anatomy(
        architecture=model.architecture,
        width=words.embedding_dim,
        vocabulary=words.num_embeddings,
        parameters=sum(each.numel() for each in _weights(network)),
        stacks=[_stack(model, trace, kind, block, calls) for kind, block in zip(kinds, blocks, strict=True)],
    )


def network_of(model: Model) -> nn.Module:
    network = getattr(model, "network", None)
    if not isinstance(network, nn.Module):
        raise UnsupportedError(
            f"The blocks of {model.name} are not known. Choose a model from the catalogue."
        )
    return network


def watch(model: Model, input: Input, part: nn.Module) -> tuple[Trace, list[Call]]:
    """A run, and the first call of each module in `part`, in the order in which they finished."""
    calls: dict[nn.Module, Call] = {}
    thread = threading.get_ident()  # others may be running the same model

    def note(module: nn.Module, inputs: tuple[object, ...], output: object) -> None:
        mine = threading.get_ident() == thread and module not in calls
        if mine and inputs and isinstance(inputs[0], Tensor) and isinstance(output, Tensor):
            calls[module] = Call(module, inputs[0], output)

    hooks = [module.register_forward_hook(note) for module in part.modules()]
    try:
        return run(model, input.only_input()), list(calls.values())
    finally:
        for hook in hooks:
            hook.remove()


def _stack(model: Model, trace: Trace, kind: Kind, block: nn.Module, calls: list[Call]) -> StackAnatomy:
    record = trace.dot_product(kind, 0)
    weighted = {each for each in block.modules() if hasattr(each, "weight")}
    steps = [call for call in calls if call.module in weighted]
    norms = ["Norm" in type(call.module).__name__ for call in steps]
    last = [call for call, is_norm in zip(steps, norms, strict=True) if not is_norm][-1]
    widened = last.input.shape[-1] > last.output.shape[-1]
    return StackAnatomy(
        kind=kind,
        tokens=len(trace.queries(kind).tokens),
        layers=model.kinds[kind].layers,
        heads=record.heads,
        key_heads=len(record.k),
        head_size=record.q.shape[-1],
        inner=last.input.shape[-1] if widened else None,
        norm="before" if norms[0] else "after" if any(norms) else "none",
        positions=positions(trace, PositionsRequest(kind=kind, size=2)).scheme,
        matrices=sum(each.numel() for each in _weights(block) if each.ndim == 2),
        small=sum(each.numel() for each in _weights(block) if each.ndim != 2),
    )


def _weights(module: nn.Module) -> list[Tensor]:
    """A prepacked layer's matrix is no longer among its parameters. Tied weights count once."""
    packed = (getattr(each, "weight", None) for each in module.modules())
    found = [*module.parameters(), *(each for each in packed if isinstance(each, Tensor))]
    return list({id(each): each for each in found}.values())
