"""A loaded model's shapes and wiring, found by watching and probing one block and not from its config."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from headscope.model.analysis.positions import PositionsRequest, positions
from headscope.model.analysis.registry import analysis
from headscope.model.catalogue import TROPHY, Architecture
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Hook, Point
from headscope.model.core.trace import Trace
from headscope.model.errors import UnsupportedError
from headscope.model.module_hooks import first_calls
from headscope.model.running.replay import Replay
from headscope.model.schema import Kind, Result

PROBE_TOKENS = 4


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
    rescaled: bool
    """Whether a sublayer's output passes through a norm of its own before it is added."""
    parallel: bool
    """Whether the feed-forward layer reads the block's input, and not what attention has added to it."""
    residual: bool
    """Whether a sublayer's output is added to its input, and does not replace it."""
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
    """0 for a model that reads pictures."""
    parameters: int
    stacks: list[StackAnatomy]


_known: WeakKeyDictionary[Model, dict[str, Any]] = WeakKeyDictionary()


@analysis("worked/anatomy", example={"text": TROPHY})
def anatomy(trace: Trace) -> Anatomy:
    """A loaded model's own shapes, the wiring of its blocks, and its parameter counts."""
    if (model := trace.model) not in _known:
        _known[model] = _probe_model(trace)
    stacks = [
        StackAnatomy(
            kind=kind,
            tokens=len(trace.queries(kind).tokens),
            layers=model.kinds[kind].layers,
            heads=record.heads,
            key_heads=len(record.k),
            head_size=record.q.shape[-1],
            positions=positions(trace, PositionsRequest(kind=kind, size=2)).scheme,
            **wiring,
        )
        for kind, wiring in _known[model]["stacks"].items()
        for record in [trace.dot_product(kind, model.kinds[kind].attending()[0])]
    ]
    return Anatomy(**_known[model] | {"stacks": stacks})


def _probe_model(trace: Trace) -> dict[str, Any]:
    network = network_of(model := trace.model)
    kinds = [kind for kind in model.kinds if kind != "cross"]
    depths = {model.kinds[kind].layers for kind in kinds}
    lists = {name: each for name, each in network.named_modules() if isinstance(each, nn.ModuleList)}
    outermost = (
        each for name, each in lists.items() if not any(name.startswith(f"{other}.") for other in lists)
    )
    stacks = [each for each in outermost if len(each) in depths]
    if trace.picture:
        raise UnsupportedError(f"The map of {model.name} is drawn for a text alone. Leave out the picture.")
    if not kinds or len(stacks) != len(kinds):
        raise UnsupportedError(
            f"{model.name} is not a stack of blocks. Choose a transformer from the catalogue."
        )
    replay = Replay.of(trace).up_to(PROBE_TOKENS)
    if model.reads == "text" and model.repeats:
        replay.batch = Batch(replay.batch.source[:, :PROBE_TOKENS], target=replay.batch.target)
    tables = [
        each for name, each in network.named_modules() if isinstance(each, nn.Embedding) and "pos" not in name
    ]
    return {
        "architecture": model.architecture,
        "width": replay.until(Point("embedding", None, kinds[0]), {}).shape[-1],
        "vocabulary": max((each.num_embeddings for each in tables), default=0),
        "parameters": sum(each.numel() for each in _weights(network)),
        "stacks": {kind: _wiring(replay, kind, blocks) for kind, blocks in zip(kinds, stacks, strict=True)},
    }


def _wiring(replay: Replay, kind: Kind, blocks: nn.ModuleList) -> dict[str, Any]:
    model = replay.runner.model
    layer = model.kinds[kind].attending()[0]
    crossing = kind == "decoder" and "cross" in model.kinds
    memory = replay.run(encoder_only=True).memory if crossing else None
    heads = [Point("head_output", layer, each) for each in (kind, "cross")[: 1 + crossing]]
    feed, fed = Point("mlp_output", layer, kind), list[Tensor]()
    no_heads: dict[Point, Hook] = dict.fromkeys(heads, torch.zeros_like)

    def output(hooks: dict[Point, Hook]) -> Tensor:
        return replay.until(Point("residual", layer, kind), hooks, memory=memory)

    with first_calls(blocks[layer]) as calls:
        output({feed: fed.append})
    output(no_heads | {feed: fed.append})
    silent = no_heads | {feed: torch.zeros_like}
    steps = [call for call in calls if hasattr(call.module, "weight")]
    norms = ["Norm" in type(call.module).__name__ for call in steps]
    last = [call for call, is_norm in zip(steps, norms, strict=True) if not is_norm][-1]
    after = norms[-1] and not torch.equal(
        steps[-1].input.flatten(), fed[0].flatten() if fed else last.output.flatten()
    )
    residual = not torch.equal(output(silent), output(silent | {Point("embedding", None, kind): torch.neg}))
    rescaled = norms[-1] and residual and not after
    return {
        "inner": last.input.shape[-1] if fed else None,
        "norm": "before" if norms[0] else "after" if norms[-1] and not rescaled else "none",
        "rescaled": rescaled,
        "parallel": bool(fed) and torch.equal(*fed),
        "residual": residual,
        "matrices": sum(each.numel() for each in _weights(blocks[-1]) if each.ndim == 2),
        "small": sum(each.numel() for each in _weights(blocks[-1]) if each.ndim != 2),
    }


def network_of(model: Model) -> nn.Module:
    network = getattr(model, "network", getattr(model, "module", None))
    if not isinstance(network, nn.Module):
        raise UnsupportedError(
            f"The blocks of {model.name} are not known. Choose a model from the catalogue."
        )
    return network


def _weights(module: nn.Module) -> list[Tensor]:
    """A prepacked layer's matrix is no longer among its parameters. Tied weights count once."""
    packed = (getattr(each, "weight", None) for each in module.modules())
    found = [*module.parameters(), *(each for each in packed if isinstance(each, Tensor))]
    return list({id(each): each for each in found}.values())
