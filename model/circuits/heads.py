"""A circuit of whole heads, for a model in which edges are not defined."""

from functools import cached_property, partial

import torch
from torch import Tensor

from headscope.model.circuits.graph import STEPS, Graph, GraphNode, Link, PairedBatch, Values
from headscope.model.core.points import Point
from headscope.model.residual.writers import GRADIENT_PASS


class Heads(Graph):
    unit = "heads"

    @cached_property
    def points(self) -> list[Point]:
        kinds = self.model.kinds
        outputs = [
            Point("head_output", layer, kind) for kind, size in kinds.items() for layer in size.attending()
        ]
        return [Point("embedding", None, next(iter(kinds))), *outputs]

    @cached_property
    def _parts(self) -> list[GraphNode]:
        kinds = self.model.kinds
        below = kinds["encoder"].layers if len(kinds) > 1 else 0
        first = {"decoder": below, "cross": below + 0.5}
        return [
            GraphNode(
                f"{f'{kind}.' * (len(kinds) > 1)}{layer}.{head}",
                first.get(kind, 0) + layer,
                (kind, layer, head),
            )
            for kind, size in kinds.items()
            for layer in size.attending()
            for head in range(size.heads)
        ]

    def link(self, index: int) -> Link:
        return Link(self._parts[index])

    def scores(self, pair: PairedBatch) -> Tensor:
        (embedding, *points), scores = self.points, torch.zeros(len(self._parts))
        for between, copies in pair.steps(embedding):
            outputs: Values = {}
            hooks = {point: partial(_keep, outputs, point) for point in points}
            with torch.enable_grad():
                measured = pair.measure(
                    pair.text.run({**hooks, embedding: between}, copies, **GRADIENT_PASS).logits
                )
                gradients = torch.autograd.grad(measured.sum(), [outputs[each] for each in points])
            changes = (pair.on_text[point] - pair.on_contrast[point] for point in points)
            scores += torch.cat(
                [
                    torch.einsum("bchtd,bhtd->h", gradient.unflatten(0, (pair.size, -1)), change).cpu()
                    for gradient, change in zip(gradients, changes, strict=True)
                ]
            )
        return scores / STEPS

    def measured_with(self, pair: PairedBatch, circuits: list[Tensor]) -> Tensor:
        points, measured = self.points[1:], []
        for links in circuits:
            kept = torch.isin(torch.arange(len(self._parts)), links)
            layers = kept.split([pair.on_contrast[point].shape[1] for point in points])
            hooks = {
                point: partial(_outside, heads, pair.on_contrast[point])
                for point, heads in zip(points, layers, strict=True)
            }
            measured.append(pair.measure(pair.text.run(hooks).logits))
        return torch.stack(measured, 1)


def _keep(outputs: Values, point: Point, output: Tensor) -> Tensor:
    """A decoder's first heads do not depend on the encoder's embedding, and so have no gradient of their own."""
    outputs[point] = output if output.requires_grad else output.detach().requires_grad_()
    return outputs[point]


def _outside(kept: Tensor, on_contrast: Tensor, output: Tensor) -> Tensor:
    return output.where(kept[:, None, None].to(output.device), on_contrast)
