"""How each block reads the residual stream, found by watching a pass and with no list of families.

Edges are defined where a block adds its heads and its feed-forward layer to the stream as they are, and each of
those reads the stream only through a norm and linear layers.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Point, PointName, Site
from headscope.model.core.structure import is_linear
from headscope.model.module_hooks import watching
from headscope.model.residual.writers import GRADIENT_PASS
from headscope.model.running.prompt import prepare
from headscope.model.running.runner import Runner

QKV: tuple[PointName, ...] = ("q", "k", "v")


@dataclass(frozen=True)
class Wiring:
    """The modules through which one block reads the residual stream."""

    attention_norm: nn.Module
    projections: list[nn.Module]  # the linear layers that make q, k and v
    columns: Tensor  # [q, k and v of each head, dim]: which of their joined outputs each is made from
    sharing: int  # how many heads have one key and value
    mlp_norm: nn.Module | None
    mlp_inputs: list[nn.Module]  # the feed-forward layer's first linear layers
    parallel: bool  # whether that layer reads the block's input, beside the heads


@contextmanager
def keeping_outputs(blocks: list[Wiring]) -> Iterator[dict[nn.Module, Tensor]]:
    """Record the outputs of the linear layers that make q, k and v."""
    outputs: dict[nn.Module, Tensor] = {}

    def keep(linear: nn.Module, _input: Any, output: Tensor) -> None:
        outputs[linear] = output

    with watching({}, {linear: partial(keep, linear) for block in blocks for linear in block.projections}):
        yield outputs


_known: WeakKeyDictionary[Model, list[Wiring] | None] = WeakKeyDictionary()


def wiring_of(model: Model) -> list[Wiring] | None:
    """None where the model has no edges."""
    if model not in _known:
        with torch.enable_grad():
            _known[model] = _find(model)
    return _known[model]


class _Call(NamedTuple):
    module: nn.Module
    input: Tensor
    output: Tensor
    before_attention: bool


def _find(model: Model) -> list[Wiring] | None:
    blocks, kind = model.blocks(), model.last_stack
    if len(model.kinds) > 1 or len(blocks) != len(model.kinds[kind].attending()):
        return None
    # Row r of the batch will find the columns of the r-th of the heads' inputs.
    ids = prepare(model, Input(text="the dog saw")).ids
    batch = Batch.of([ids]).repeated(len(QKV) * model.kinds[kind].heads)
    values, calls = dict[Point, Tensor](), defaultdict[int, list[_Call]](list)

    def keep(point: Point, value: Tensor) -> Tensor:
        values[point] = value.detach().requires_grad_() if point.name == "embedding" else value
        return values[point].clone()  # a model may add to it in place

    def note(layer: int, module: nn.Module, input: Any, output: Any) -> None:
        if isinstance(input, Tensor) and isinstance(output, Tensor):
            calls[layer].append(_Call(module, input, output, Point("q", layer, kind) not in values))

    names: tuple[PointName, ...] = (*QKV, "head_output", "mlp_output", "residual")
    points = [
        Point("embedding", None, kind),
        *(Point(name, at, kind) for at in range(len(blocks)) for name in names),
    ]
    hooks = {point: partial(keep, point) for point in points}
    watched = {part: partial(note, at, part) for at, block in enumerate(blocks) for part in _parts(block)}
    with watching({}, watched):
        Runner(model).run(batch, hooks=hooks, **GRADIENT_PASS)
    found = [_block(model, Site(kind, layer), values, calls[layer]) for layer in range(len(blocks))]
    wiring = [each for each in found if each]
    if len(wiring) < len(blocks):
        return None

    # With those linear layers cut off from the stream, nothing that is written may depend on it any more.
    with watching(
        {linear: Tensor.detach for each in wiring for linear in each.projections + each.mlp_inputs}, {}
    ):
        Runner(model).run(batch, hooks=hooks, **GRADIENT_PASS)
    written = [value for point, value in values.items() if point.name in ("head_output", "mlp_output")]
    total = sum((each.sum() for each in written), 0 * values[points[0]].sum())
    return None if torch.autograd.grad(total, values[points[0]])[0].any() else wiring


def _parts(module: nn.Module) -> Iterator[nn.Module]:
    """All submodules, except those inside a linear layer that has an adapter."""
    for child in module.children():
        yield child
        yield from () if is_linear(child) else _parts(child)


def _block(model: Model, site: Site, values: dict[Point, Tensor], calls: list[_Call]) -> Wiring | None:
    kind, layer = site
    if (projection := model.projection(site)) is None:
        return None
    stream = values[Point("residual", layer - 1, kind) if layer else Point("embedding", None, kind)]
    weight, bias = (torch.as_tensor(0 if each is None else each).to(stream) for each in projection)
    middle = stream + values[Point("head_output", layer, kind)].transpose(1, 2).flatten(2) @ weight + bias
    mlp = values.get(Point("mlp_output", layer, kind), torch.zeros_like(stream))
    if not _same(middle + mlp.view_as(stream), values[Point("residual", layer, kind)]):
        return None

    def readers(read: Tensor, *, before_attention: bool) -> tuple[nn.Module | None, list[_Call]]:
        linears = [
            each for each in calls if is_linear(each.module) and each.before_attention == before_attention
        ]
        for norm in (each for each in calls if not is_linear(each.module) and _same(each.input, read)):
            if found := [each for each in linears if _same(each.input, norm.output)]:
                return norm.module, found
        return None, []

    norm, projections = readers(stream, before_attention=True)
    mlp_norm, mlp_inputs = readers(middle, before_attention=False)
    if parallel := not mlp_inputs:
        mlp_norm, mlp_inputs = readers(stream, before_attention=False)
    qkv = [values[Point(name, layer, kind)] for name in QKV]
    if norm is None or (columns := _columns(qkv, [each.output for each in projections])) is None:
        return None
    linears, first_linears = ([each.module for each in found] for found in (projections, mlp_inputs))
    return Wiring(
        norm, linears, columns, qkv[0].shape[1] // qkv[1].shape[1], mlp_norm, first_linears, parallel
    )


def _columns(qkv: list[Tensor], outputs: list[Tensor]) -> Tensor | None:
    """Find by gradients which output columns make each head's q, k and v. None if the columns are mixed."""
    heads, generator = qkv[0].shape[1], torch.Generator().manual_seed(0)
    along = [torch.zeros_like(each) for each in qkv]
    for at, each in enumerate(along):
        rows = torch.arange(heads)
        each[at * heads + rows, rows * each.shape[1] // heads] = torch.rand(
            each.shape[2:], generator=generator
        ).to(each)
    found = torch.autograd.grad(qkv, outputs, along, retain_graph=True, materialize_grads=True)
    used = torch.cat(found, -1).any(1)
    width = qkv[0].shape[-1]
    if (used.sum(1) != width).any() or sum(each.shape[1] for each in qkv) * width != used.shape[1]:
        return None
    return used.nonzero()[:, 1].view(-1, width) if used.any(0).all() else None


def _same(first: Tensor, second: Tensor) -> bool:
    if first.numel() != second.numel() or not first.is_floating_point():
        return False
    first, second = (each.detach().reshape(-1, second.shape[-1]) for each in (first, second))
    return bool(((first - second).norm(dim=1) <= 1e-4 * second.norm(dim=1)).all())
