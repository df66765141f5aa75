"""A circuit of edges between the embedding, heads, feed-forward layers and the output."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from headscope.model.circuits.graph import Graph, Link, PairedBatch
from headscope.model.circuits.numbering import Numbering
from headscope.model.circuits.patching import Patched
from headscope.model.circuits.scoring import edge_scores
from headscope.model.circuits.wiring import Wiring, keeping_outputs
from headscope.model.core.points import Point


@dataclass
class Edges(Graph):
    unit = "edges"
    blocks: list[Wiring]

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(self.model, self.blocks)

    @property
    def points(self) -> list[Point]:
        return self._numbering.points

    def link(self, index: int) -> Link:
        return self._numbering.link(index)

    def scores(self, pair: PairedBatch) -> Tensor:
        return edge_scores(self._numbering, pair)[self._numbering.exists]

    def measured_with(self, pair: PairedBatch, circuits: list[Tensor]) -> Tensor:
        with keeping_outputs(self.blocks) as projected:
            pair.contrast.run()
        measured = []
        for links in circuits:
            kept = torch.zeros_like(self._numbering.exists)
            kept[tuple(self._numbering.ends[links].T)] = True
            measured.append(Patched(self._numbering, pair, kept, projected).measured())
        return torch.stack(measured, 1)
