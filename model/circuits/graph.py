"""What a circuit is made of, and the integrated gradients by which its parts are scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from headscope.model.core.model import Model
from headscope.model.core.points import Hook, Point
from headscope.model.running.replay import Replay
from headscope.model.schema import Kind

STEPS = 5  # of integrated gradients, from the contrast's embedding to the text's
Measure = Callable[[Tensor | None], Tensor]
Values = dict[Point, Tensor]


class GraphNode(NamedTuple):
    """A node of a circuit."""

    name: str
    depth: float  # its place between the input and the output
    head: tuple[Kind, int, int] | None = None


class Link(NamedTuple):
    """An edge. In a circuit of whole heads, it has a source alone."""

    source: GraphNode
    target: GraphNode | None = None
    input: Literal["q", "k", "v"] | None = None


@dataclass
class PairedBatch:
    """Texts and their contrasts, with what each gave at a graph's points."""

    text: Replay
    contrast: Replay
    on_text: Values
    on_contrast: Values
    measure: Measure

    @property
    def size(self) -> int:
        return len(self.text.batch.source)

    def steps(self, embedding: Point) -> Iterator[tuple[Hook, int]]:
        """For each pass, a hook that gives every copy an interpolated embedding, and the number of copies."""
        start, stop = self.on_contrast[embedding], self.on_text[embedding]
        for shares in ((torch.arange(STEPS) + 0.5) / STEPS).split(self.text.most_copies):
            between = torch.lerp(start[:, None], stop[:, None], shares[:, None, None].to(start)).flatten(0, 1)
            yield partial(_differentiable, between), len(shares)


def _differentiable(value: Tensor, _replaced: Tensor) -> Tensor:
    return value.requires_grad_().clone()  # a model may add to it in place


@dataclass
class Graph(ABC):
    """All the links of a model, in one order."""

    unit: ClassVar[Literal["edges", "heads"]]
    model: Model

    @property
    @abstractmethod
    def points(self) -> list[Point]:
        """The points whose values a PairedBatch must hold. The first is the embedding."""

    @abstractmethod
    def link(self, index: int) -> Link: ...

    @abstractmethod
    def scores(self, pair: PairedBatch) -> Tensor:
        """`[link]`: what each adds to the measure on the text, against the contrast, summed over the pairs."""

    @abstractmethod
    def measured_with(self, pair: PairedBatch, circuits: list[Tensor]) -> Tensor:
        """`[pair, circuit]`: the measure on the text when all but a circuit's links carry the contrast."""
