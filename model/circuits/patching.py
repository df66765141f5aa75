"""A pass in which only a circuit's edges carry the text, and all others carry the contrast."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from headscope.model.circuits.graph import PairedBatch
from headscope.model.circuits.numbering import Numbering
from headscope.model.core.points import Point
from headscope.model.module_hooks import watching


@dataclass
class Patched:
    """Each target reads its input on the contrast, plus the changes of the sources that it keeps.

    Heads that share a key may need different ones, so the pass has a copy of each text for each of them.
    """

    edges: Numbering
    pair: PairedBatch
    kept: Tensor  # [target, source]
    projected: dict[nn.Module, Tensor]  # what makes q, k and v on the contrast

    @cached_property
    def _changes(self) -> Tensor:
        return self.edges.no_changes(self.pair)

    @property
    def _copies(self) -> int:
        return self.edges.blocks[0].sharing

    def measured(self) -> Tensor:
        """`[pair]`."""
        inputs, outputs = dict[nn.Module, Any](), dict[nn.Module, Any]()
        for layer, block in enumerate(self.edges.blocks):
            made: dict[nn.Module, Tensor] = {}
            inputs |= dict.fromkeys(block.mlp_inputs, partial(self._mlp_input, layer))
            outputs |= {
                linear: partial(self._projection, layer, linear, made) for linear in block.projections
            }
        hooks = {point: partial(self._at, point) for point in self.edges.points}
        with watching(inputs, outputs):
            return self.pair.measure(self.pair.text.run(hooks, self._copies).logits)[:: self._copies]

    def _read(self, targets: Tensor | list[int], on_contrast: Tensor) -> Tensor:
        """`[target, pair, token, width]`."""
        sources = self.kept[targets].any(0).nonzero()[:, 0]
        kept = self.kept[targets][:, sources].to(on_contrast)
        return on_contrast + torch.einsum("rs,sbtw->rbtw", kept, self._changes[sources])

    def _at(self, point: Point, value: Tensor) -> Tensor | None:
        if point == self.edges.points[-1]:
            return self._read([-1], self.pair.on_contrast[point])[0].repeat_interleave(self._copies, 0)
        if point.name == "head_output":
            heads = torch.arange(self.edges.heads)
            own = value.unflatten(0, (self.pair.size, -1))[:, heads % self._copies, heads]
        else:
            own = value.reshape(self.pair.size, self._copies, -1)[:, 0].view_as(self.pair.on_contrast[point])
        self.edges.write(self._changes, point, own, self.pair.on_contrast)
        return None

    def _mlp_input(self, layer: int, value: Tensor) -> Tensor:
        norm, stream = self.edges.blocks[layer].mlp_norm, self.edges.mlp_stream(layer, self.pair.on_contrast)
        assert norm is not None
        normed: Tensor = norm(self._read([self.edges.mlp_target(layer)], stream)[0])
        return normed.repeat_interleave(self._copies, 0).view_as(value)

    def _projection(
        self, layer: int, linear: nn.Module, made: dict[nn.Module, Tensor], _: Any, output: Tensor
    ) -> Tensor:
        if not made:
            made |= self._projections(layer)
        return made.pop(linear).reshape(output.shape)

    def _projections(self, layer: int) -> dict[nn.Module, Tensor]:
        block, first = self.edges.blocks[layer], self.edges.first_target(layer)
        parts = [self.projected[linear] for linear in block.projections]
        joined = torch.cat(parts, -1)[:, None].repeat(1, self._copies, 1, 1)
        if len(slots := self.kept[first : self.edges.mlp_target(layer)].any(1).nonzero()[:, 0]):
            stream = self.pair.on_contrast[self.edges.point("residual", layer - 1)]
            read = self._read(first + slots, stream)
            change = block.attention_norm(read.flatten(0, 1)).view_as(read) - block.attention_norm(stream)
            members = slots % self.edges.heads % self._copies
            joined.permute(1, 3, 0, 2)[members[:, None], block.columns[slots]] += torch.einsum(
                "sbtw,sdw->sdbt", change, self.edges.input_matrices(layer)[slots]
            )
        return dict(zip(block.projections, joined.split([each.shape[-1] for each in parts], -1), strict=True))
