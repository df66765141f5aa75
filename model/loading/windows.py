"""Vision models that attend inside windows and merge patches as they go, as Swin does."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
from typing import Any

import torch
from torch import Tensor, nn

from headscope.model.core.masks import Mask
from headscope.model.core.model import Batch, StackSize
from headscope.model.core.points import Pass, Site, current
from headscope.model.core.records import Windowed
from headscope.model.loading import check
from headscope.model.loading.pretrained import Pretrained
from headscope.model.loading.regions import owners


@dataclass(eq=False, kw_only=True)
class WindowedModel(Pretrained):
    def call(self, module: nn.Module, run: Pass, **inputs: Any) -> Any:
        """Its attention modules report to the pass by themselves."""
        with run.active():
            return module(pixel_values=inputs["pixel_values"].to(self.network.device), output_attentions=True)


def windowed(model: Pretrained) -> WindowedModel | None:
    """The model, if each of its layers' windows can be traced to the picture's patches."""
    if model.reads != "image" or model.task == "output_text" or model.layout.leading:
        return None
    pixels, network = check.probe(model).to(model.network.device).requires_grad_(), model.network
    wide = model.processor(images=check.stripes().resize((200, 100)), return_tensors="pt")["pixel_values"]
    if wide.shape != pixels.shape:  # its windows would be others for each picture
        return None
    with torch.enable_grad(), _watching(network) as layers:
        network(**model.source_of(Batch(pixels)), output_attentions=True)
    rows, columns = (side // model.layout.patch for side in pixels.shape[2:])
    found = (_slots(given, arranged, rows, columns) for _, given, arranged, _ in layers)
    slots = [each for each in found if each is not None]
    if not layers or len(slots) < len(layers):
        return None
    mask = replace(Mask.plain(rows * columns, rows * columns, causal=False), tiled=True)
    for layer, ((module, *_), own) in enumerate(zip(layers, slots, strict=True)):
        module.register_forward_hook(partial(_report, layer, own, mask))
    heads = tuple(count for *_, count in layers)
    size = StackSize(layers=len(heads), heads=max(heads), heads_by_layer=heads * (len(set(heads)) > 1))
    weights = sum(len(each) * count * each.shape[1] ** 2 for *_, each, count in layers)
    return model.as_form(
        WindowedModel,
        kinds={"encoder": size},
        limit=rows * columns,
        has_qkv=False,
        batches=False,
        token_bytes=4 * weights // len(slots[0]),
    )


def _report(layer: int, slots: Tensor, mask: Mask, _module: nn.Module, _args: Any, output: Any) -> None:
    if (run := current.get()) and run.observer:
        run.observer(Site("encoder", layer), Windowed(output[1].cpu(), slots, mask))


@contextmanager
def _watching(network: nn.Module) -> Iterator[list[tuple[nn.Module, Tensor, Tensor, int]]]:
    """Each attention module, with its block's input, the windows that it was given, and its number of heads."""
    layers: list[tuple[nn.Module, Tensor, Tensor, int]] = []
    entered: list[Tensor] = []

    def note(module: nn.Module, args: Any, output: Any) -> None:
        weights = output[1] if isinstance(output, tuple) and len(output) > 1 else None
        is_first = entered and not (
            layers and layers[-1][1] is entered[-1]
        )  # outer modules pass the weights on
        if is_first and isinstance(weights, Tensor) and weights.ndim == 4:
            fits = (len(weights), *weights.shape[2:]) == (*args[0].shape[:2], args[0].shape[1])
            layers.extend([(module, entered[-1], args[0], weights.shape[1])] * fits)

    with ExitStack() as hooks:
        for module in network.modules():
            if "Attention" in type(module).__name__:
                hooks.enter_context(module.register_forward_hook(note))
            for block in module if isinstance(module, nn.ModuleList) else ():
                hooks.enter_context(block.register_forward_pre_hook(lambda _, args: entered.extend(args[:1])))
        yield layers


@torch.enable_grad()
def _slots(given: Tensor, arranged: Tensor, rows: int, columns: int) -> Tensor | None:
    """For each patch, the place among the windows of the token that holds it."""
    side = isqrt(rows * columns // given.shape[1])
    if given.ndim != 3 or side * side * given.shape[1] != rows * columns or rows % side or columns % side:
        return None
    if (owner := owners(arranged.flatten(0, 1), given)) is None:
        return None
    grid = owner.view(given.shape[1:]).amax(1).view(rows // side, columns // side)
    return grid.repeat_interleave(side, 0).repeat_interleave(side, 1).flatten()
