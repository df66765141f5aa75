"""The sources that write to a model's residual stream, the targets that read it, and the edges between them.

A target reads the sum of all sources before it. An edge is one source's term in one target's sum, and a head is
three targets: its query, key and value.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from headscope.model.circuits.graph import GraphNode, Link, PairedBatch, Values
from headscope.model.circuits.wiring import Wiring
from headscope.model.core.model import Model
from headscope.model.core.points import Point, PointName, Site
from headscope.model.experiments.components import by_text


@dataclass
class Numbering:
    """Sources are, in order: the input, then each layer's heads and its feed-forward layer. Targets are: each
    layer's queries, keys, values and feed-forward layer, then the logits."""

    model: Model
    blocks: list[Wiring]

    @property
    def heads(self) -> int:
        return self.model.kinds[self.model.last_stack].heads

    def point(self, name: PointName, layer: int) -> Point:
        """The stream before the first block is the embedding."""
        kind = self.model.last_stack
        return Point("embedding", None, kind) if layer < 0 else Point(name, layer, kind)

    @cached_property
    def points(self) -> list[Point]:
        """The points from which every source's output and every target's input follow."""
        points = [self.point("residual", -1)]
        for layer, block in enumerate(self.blocks):
            points.append(self.point("head_output", layer))
            points += [self.point("mlp_output", layer)] if block.mlp_norm else []
            points.append(self.point("residual", layer))
        return points

    def first_source(self, layer: int) -> int:
        return 1 + layer * (self.heads + 1)

    def first_target(self, layer: int) -> int:
        return layer * (3 * self.heads + 1)

    def mlp_target(self, layer: int) -> int:
        return self.first_target(layer + 1) - 1

    @cached_property
    def exists(self) -> Tensor:
        """`[target, source]`."""
        layers = len(self.blocks)
        exists = torch.zeros(self.first_target(layers) + 1, self.first_source(layers), dtype=torch.bool)
        for layer in range(layers + 1):
            exists[self.first_target(layer) :, : self.first_source(layer)] = True
        for layer, block in enumerate(self.blocks):
            target, source = self.mlp_target(layer), self.first_source(layer + 1) - 1
            exists[target, self.first_source(layer) : source] = not block.parallel
            if block.mlp_norm is None:
                exists[target] = exists[:, source] = False
        return exists

    @cached_property
    def ends(self) -> Tensor:
        """`[edge, 2]`: each edge's target and source."""
        return self.exists.nonzero()

    def link(self, edge: int) -> Link:
        target, source = self.ends[edge].tolist()
        layer, place = divmod(target, 3 * self.heads + 1)
        start = self._part(*divmod(source - 1, self.heads + 1)) if source else GraphNode("input", -1)
        if layer == len(self.blocks):
            return Link(start, GraphNode("logits", layer))
        if place == 3 * self.heads:
            return Link(start, self._part(layer, self.heads))
        return Link(start, self._part(layer, place % self.heads), ("q", "k", "v")[place // self.heads])

    def _part(self, layer: int, head: int) -> GraphNode:
        if head == self.heads:
            return GraphNode(f"mlp.{layer}", layer + 0.5)
        return GraphNode(f"{layer}.{head}", layer, (self.model.last_stack, layer, head))

    def input_matrices(self, layer: int) -> Tensor:
        """`[q, k and v of each head, dim, width]`."""
        block = self.blocks[layer]
        return torch.cat([self.model.matrix(each) for each in block.projections])[block.columns]

    def no_changes(self, pair: PairedBatch) -> Tensor:
        """`[source, pair, token, width]`, for `write` to fill."""
        embedding = pair.on_text[self.points[0]]
        return embedding.new_zeros(self.exists.shape[1], *embedding.shape)

    def write(self, changes: Tensor, point: Point, value: Tensor, on_contrast: Values) -> None:
        """Note how far the outputs of a point's sources are from their outputs on the contrast."""
        change = by_text(value - on_contrast[point], changes.shape[1])
        if point.layer is None:
            changes[0] = change
        elif point.name == "mlp_output":
            changes[self.first_source(point.layer + 1) - 1] = change
        elif point.name == "head_output":
            output = self.model.projection(Site(self.model.last_stack, point.layer))
            assert output is not None
            first, weight = (
                self.first_source(point.layer),
                output[0].unflatten(0, (self.heads, -1)).to(change),
            )
            changes[first : first + self.heads] = torch.einsum("bhtd,hdw->hbtw", change, weight)

    def mlp_stream(self, layer: int, values: Values) -> Tensor:
        """What a feed-forward layer reads."""
        if self.blocks[layer].parallel:
            return values[self.point("residual", layer - 1)]
        after = values[self.point("residual", layer)]
        return after - values[self.point("mlp_output", layer)].view_as(after)
