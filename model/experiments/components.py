"""Change one component of a model at a time, on one text or on several that are equally long.

A layer's components are the copies in one batch, which resumes at that layer.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from headscope.model.core.model import ModelInfo
from headscope.model.core.points import Point, Site
from headscope.model.progress import step
from headscope.model.running.replay import Replay
from headscope.model.schema import Kind

Over = Literal["heads", "mlps", "positions"]
Method = Literal["zero", "mean", "patch"]
NAMES = {"heads": "head", "mlps": "feed-forward layer", "positions": "layer's input at each position"}


@dataclass(frozen=True)
class Components:
    model: ModelInfo
    over: Over
    kind: Kind

    @property
    def stack(self) -> Kind:
        return "decoder" if self.kind == "cross" else self.kind

    @property
    def points(self) -> dict[int, Point]:
        """The point that is changed in each layer."""
        size = self.model.kinds[self.kind]
        if self.over == "heads":
            return {layer: Point("head_output", layer, self.kind) for layer in size.attending()}
        if self.over == "mlps":
            return {layer: Point("mlp_output", layer, self.stack) for layer in range(size.layers)}
        later = {layer: Point("residual", layer - 1, self.stack) for layer in range(1, size.layers)}
        return {0: Point("embedding", None, self.stack), **later}

    def columns(self, places: list[str]) -> tuple[str, list[str]]:
        """The title and the labels of the columns. `places` names those of a sweep over positions."""
        heads = [str(head) for head in range(self.model.kinds[self.kind].heads)]
        return {"heads": ("Head", heads), "mlps": ("Part", ["MLP"]), "positions": ("Position", places)}[
            self.over
        ]

    def effects(
        self,
        subject: Replay,
        origin: Tensor,
        measure: Callable[[Tensor | None], Tensor],
        values: Mapping[Point, Tensor],
        places: Tensor,
    ) -> Tensor:
        """`[text, layer, column]`: the change in the measure when that component is given its `values`.

        `origin` is the measure of `subject.start()`. A point without values is set to zero. `places` is
        `[text, column, token]`, true on the tokens that a column of a sweep over positions stands for.
        """
        texts, size = len(subject.batch.source), self.model.kinds[self.kind]
        chosen = {  # [text or 1, column, …], which broadcasts over a point's value
            "heads": torch.eye(size.heads, dtype=torch.bool)[None, :, :, None, None],
            "mlps": torch.ones(1, 1, 1, 1, dtype=torch.bool),
            "positions": places[..., subject.cached :, None],
        }[self.over]
        effects = torch.zeros(texts, size.layers, chosen.shape[1])
        changing = chosen.any(0).flatten(1).any(1).nonzero()[:, 0]
        copies = 1 if subject.runner.picture and self.kind == "encoder" else subject.most_copies
        for layer, point in self.points.items():
            heads = size.heads_in(layer) if self.over == "heads" else None
            for columns in changing[:heads].split(copies) if len(changing) else ():
                hook = partial(_replaced, texts, chosen[:, columns, :heads], values.get(point))
                with step("Sweeping", layer * chosen.shape[1] + int(columns[0]), effects[0].numel()):
                    changed = subject.resume(Site(self.kind, layer), {point: hook}, len(columns))
                effects[:, layer, columns] = measure(changed.logits).view(texts, -1) - origin[:, None]
        return effects


def _replaced(texts: int, chosen: Tensor, values: Tensor | None, output: Tensor) -> Tensor:
    own = by_text(output, texts * chosen.shape[1]).unflatten(0, (texts, -1))
    new = own.new_zeros(()) if values is None else by_text(values, texts)[:, None, ..., -own.shape[-2] :, :]
    return torch.where(chosen.to(own.device), new.to(own), own).reshape(output.shape)


def by_text(value: Tensor, texts: int) -> Tensor:
    """Some models give their feed-forward layers the tokens of all texts in one list."""
    return value.unflatten(0, (texts, -1)) if value.ndim == 2 else value


@dataclass(frozen=True)
class Totals:
    """A point's values summed over texts, from which their mean follows."""

    sums: Tensor  # [..., 2, width]: of first tokens, and of all others
    counts: Tensor  # [2, 1]

    @classmethod
    def of(cls, value: Tensor, texts: int) -> Totals:
        value = by_text(value, texts).double().cpu().sum(0)
        sums = torch.stack([value[..., 0, :], value[..., 1:, :].sum(-2)], -2)
        return cls(sums, texts * torch.tensor([[1], [value.shape[-2] - 1]]))

    def __add__(self, other: Totals) -> Totals:
        return Totals(self.sums + other.sums, self.counts + other.counts)

    def mean(self, tokens: int) -> Tensor:
        """For a text of that many tokens. On the residual stream, the first token has a mean of its own: its
        values can be a hundred times those of the others."""
        if self.sums.ndim == 3:
            return (self.sums.sum(-2, keepdim=True) / self.counts.sum()).float()[None]
        return (self.sums / self.counts.clamp(min=1)).float()[None, torch.arange(tokens).clamp(max=1)]
