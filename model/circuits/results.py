"""A circuit, as it is returned and stored."""

from typing import Literal, Self

from pydantic import model_validator

from headscope.model.analysis.formats import Records
from headscope.model.analysis.labels import Heading
from headscope.model.examples.bootstrap import Estimate
from headscope.model.examples.example import Example
from headscope.model.examples.request import MeasureName
from headscope.model.examples.results import Stored
from headscope.model.schema import Kind, Result


class Edge(Result):
    source: str
    target: str | None
    """Null in a circuit of whole heads, where each entry is a head."""
    input: Literal["q", "k", "v"] | None
    score: float
    """Its estimated part of the gap between text and contrast, as a mean over the searched examples."""


class Node(Result):
    name: str
    head: tuple[Kind, int, int] | None = None
    role: str | None = None
    """Where the head mostly looks in the first examples, if it has a clear pattern."""
    picture: list[list[int]] | None = None
    """Its attention on `example`, as in `/overview`."""


class Subcircuit(Result):
    """The circuit of the first `size` edges."""

    size: int
    kept: Estimate | None
    """The share of the gap that remains on held-out examples, when all other edges carry the contrast.
    Null where there was no test, or no gap to take a share of; `summary` says which."""
    summary: str
    places: dict[str, tuple[float, float]]
    """Where to draw each node: across from 0 to 1, and up in rows."""


class Circuit(Stored):
    experiment: Literal["circuit"] = "circuit"
    labels: Heading
    unit: Literal["edges", "heads"]
    measure: MeasureName
    candidates: int
    """How many edges, or heads, were scored."""
    searched: int
    held_out: int
    edges: list[Edge]
    """Strongest first."""
    nodes: list[Node]
    stages: list[Subcircuit]
    """Smallest first. The last is the whole circuit."""
    example: Example

    @model_validator(mode="after")
    def _check_consistent(self) -> Self:
        names = {node.name for node in self.nodes}
        for stage in self.stages:
            ends = {end for edge in self.edges[: stage.size] for end in (edge.source, edge.target) if end}
            if not ends or not ends <= stage.places.keys() <= names:
                raise ValueError("its edges do not fit its nodes")
        if not self.stages:
            raise ValueError("it has no edges")
        return self

    @property
    def kept(self) -> Estimate | None:
        return self.stages[-1].kept

    def tables(self) -> dict[str, Records]:
        return {
            "edges": [edge.model_dump() for edge in self.edges],
            "nodes": [{"name": node.name, "role": node.role} for node in self.nodes],
            "sizes": [{"size": each.size, **dict(each.kept or {})} for each in self.stages],
        }
