"""What a comparison of two runs takes, and what it gives."""

from typing import Annotated, NamedTuple

from headscope.model.analysis.labels import Labels, Table, Tabular
from headscope.model.analysis.maps import View
from headscope.model.core.edits import Edit
from headscope.model.core.inputs import ModelName
from headscope.model.core.predictions import Prediction
from headscope.model.core.trace import Trace
from headscope.model.schema import (
    FlagMatrix,
    Index,
    Kind,
    Matrix,
    MatrixWithGaps,
    Request,
    Result,
    Size,
    TokenOf,
)
from headscope.model.text.tokens import Passage, Token


class ComparedRun(NamedTuple):
    trace: Trace
    view: View

    @property
    def passages(self) -> tuple[Passage, Passage]:
        return self.trace.queries(self.view.kind), self.trace.keys(self.view.kind)


class Other(Request):
    """How the second run differs from the first; what is left out stays the same, and blocked links
    follow their words."""

    model: ModelName | None = None
    text: str | None = None
    text_pair: str | None = None
    target: str | None = None
    edits: tuple[Edit, ...] | None = None
    kind: Kind | None = None
    layer: Index | None = None
    head: Index | None = None

    def amounts(self) -> dict[str, float]:
        return super().amounts() | {"edits": len(self.edits or ())}


class CompareRequest(View):
    other: Other
    query: Annotated[Index | None, TokenOf("queries")] = None
    """The row to rank the heads on. Indices are the first run's, counted at `level`."""
    key: Annotated[Index | None, TokenOf("keys")] = None
    """With it, a head's preference is its weight on `key`, less that on `rival` if given."""
    rival: Annotated[Index | None, TokenOf("keys")] = None
    size: Size | None = None
    """Pool the aligned maps until neither side has more cells than this."""

    def models(self) -> list[str]:
        return super().models() + self.other.models()

    def amounts(self) -> dict[str, float]:
        own, other = super().amounts(), self.other.amounts()
        return {name: max(own.get(name, 0), other.get(name, 0)) for name in own | other}


class Side(Result):
    name: str
    """Everything in which this run differs from the other."""
    labels: Labels
    queries: list[Token | None]
    """Aligned with the other side's; null where only that side has a token. Tokens that the other tokenizer
    reads as one are joined. Where pooled, a cell's first."""
    keys: list[Token | None]
    weights: MatrixWithGaps
    mask: FlagMatrix
    hidden_share: float
    prediction: Prediction
    generated: str | None
    """What this run wrote."""


class Comparison(Tabular):
    first: Side
    second: Side
    difference: MatrixWithGaps
    """Second minus first, where both have the cell."""
    pooled: list[int]
    """Tokens or words to a row and to a column."""
    flips: Matrix | None
    """`[layer][head]`: the second run's preference minus the first's or, without `key`, the share of the
    row's weight that moves. Null unless both runs have the query and the same layers and heads."""
    changes: Matrix | None
    """`[layer][head]`: the share of a row's weight that moves, as the mean over all rows. Given for two models of
    one shape that read the same tokens, such as a model and its fine-tune."""
    identical_rows: int
    """How many leading rows a causal mask keeps the same."""
    notes: list[str]

    def table(self) -> Table:
        shown = (self.first.mask | self.second.mask) & ~self.difference.isnan()
        return Table(self.labels, self.difference, shown)
