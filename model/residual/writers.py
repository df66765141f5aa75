"""Split a number among what wrote to the residual stream: the embedding, each head and each feed-forward layer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from headscope.model.core.model import ModelInfo
from headscope.model.core.points import Hook, Point
from headscope.model.core.trace import require_even_heads
from headscope.model.errors import UnsupportedError
from headscope.model.residual.linearised import Linearised
from headscope.model.running.editing import require_qkv
from headscope.model.schema import Kind, Matrix, Result, Vector

# Options of Runner.run for a pass that is differentiated at its hooks. Each hook runs at most once.
GRADIENT_PASS: dict[str, Any] = {"gradients": True, "recompute": False, "strict": False}


class Split(Result):
    stack: Kind
    heads: Matrix
    """`[layer][head]`. In a seq2seq decoder the cross-attention heads follow the self-attention ones."""
    mlps: Vector
    embedding: float
    biases: float
    remainder: float
    """What the parts above leave of `total`: rounding, unless the model has a part that cannot be split."""
    rest: float
    """`biases` and `remainder` together."""
    total: float
    """The model's own number, which is the sum of `heads`, `mlps`, `embedding` and `rest`."""

    def named(self, model: ModelInfo) -> Iterator[tuple[str, float]]:
        own = model.kinds[self.stack].heads
        yield "Embedding", self.embedding
        for layer, (heads, mlp) in enumerate(zip(self.heads.tolist(), self.mlps.tolist(), strict=True)):
            for head, part in enumerate(heads):
                yield (f"Head {layer}.{head}" if head < own else f"Cross {layer}.{head - own}"), part
            yield f"Feed-forward {layer}", mlp
        yield from (("Biases", self.biases), ("Remainder", self.remainder))


class Parts(NamedTuple):
    heads: Tensor  # [batch, layer, head]
    mlps: Tensor  # [batch, layer]
    embedding: Tensor  # [batch]
    biases: Tensor  # of the whole batch
    gradients: dict[Point, Tensor]


def kinds_in(model: ModelInfo, stack: Kind) -> list[Kind]:
    """The attention in each block of a stack."""
    return [stack, "cross"] if stack == "decoder" and "cross" in model.kinds else [stack]


def no_stream(model: ModelInfo) -> UnsupportedError:
    return UnsupportedError(
        f"{model.name} has no blocks of its own on a residual stream. Choose a transformer from the catalogue."
    )


@dataclass
class Writers:
    """Make a pass inside `linearised`, with `hooks` and GRADIENT_PASS. Then `split` any number that it computed."""

    model: ModelInfo
    linearised: Linearised = field(default_factory=Linearised)
    _leaves: dict[Point, Tensor] = field(default_factory=dict)

    def hooks(self, stack: Kind) -> dict[Point, Hook]:
        if stack not in self.model.kinds:
            raise no_stream(self.model)
        require_qkv(self.model)
        require_even_heads(self.model)
        points = [Point("embedding", None, stack)]
        for layer in range(self.model.kinds[stack].layers):
            points += [Point("head_output", layer, kind) for kind in kinds_in(self.model, stack)]
            points += [Point("mlp_output", layer, stack)]
        return {point: partial(self._detach, point) for point in points}

    def split(self, value: Tensor, stack: Kind) -> tuple[Split, dict[Point, Tensor]]:
        """Split the number of a batch of one. Also returns the gradient at each writer's output."""
        parts = self.parts(value.reshape(1), stack)
        total, first, biases = float(value.detach()), float(parts.embedding), float(parts.biases)
        rest = total - first - float(parts.heads.sum() + parts.mlps.sum())
        return Split(
            stack=stack,
            heads=parts.heads[0],
            mlps=parts.mlps[0],
            embedding=first,
            biases=biases,
            remainder=rest - biases,
            rest=rest,
            total=total,
        ), parts.gradients

    def parts(self, values: Tensor, stack: Kind) -> Parts:
        """Split one number for each row of the batch."""
        if (embedding := Point("embedding", None, stack)) not in self._leaves:
            raise no_stream(self.model)
        inputs = [*self._leaves.values(), self.linearised.biases]
        *found, biases = torch.autograd.grad(values.sum(), inputs, retain_graph=True, materialize_grads=True)
        gradients, layers = dict(zip(self._leaves, found, strict=True)), range(self.model.kinds[stack].layers)

        def part(point: Point, heads: int = 1) -> Tensor:
            if point not in gradients:
                return torch.zeros(len(values), heads)
            return (
                (gradients[point] * self._leaves[point].detach()).reshape(len(values), heads, -1).sum(2).cpu()
            )

        kinds = [(kind, self.model.kinds[kind].heads) for kind in kinds_in(self.model, stack)]
        heads = [
            torch.cat([part(Point("head_output", layer, kind), count) for kind, count in kinds], 1)
            for layer in layers
        ]
        mlps = torch.cat([part(Point("mlp_output", layer, stack)) for layer in layers], 1)
        return Parts(torch.stack(heads, 1), mlps, part(embedding)[:, 0], biases, gradients)

    def _detach(self, point: Point, value: Tensor) -> Tensor:
        self._leaves[point] = value.detach().clone().requires_grad_()
        return self._leaves[point].clone()  # a model may add to it in place
