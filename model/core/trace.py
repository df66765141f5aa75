"""A Trace is everything one run leaves behind. Every view is a pure function of it."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from headscope.model.core.edits import Edit
from headscope.model.core.outcome import Generation, Prediction
from headscope.model.core.records import DotProduct, Record
from headscope.model.core.seen import SeenClip, SeenPicture
from headscope.model.errors import InputError, UnsupportedError, check_index
from headscope.model.schema import Kind
from headscope.model.text.tokens import Passage

TOKEN_BYTES = 1500  # a token and its share of a word, as Python objects


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    model: str
    source: Passage  # the text, then whatever a decoder generated
    target: Passage | None  # what a seq2seq decoder read
    records: Mapping[Kind, tuple[Record, ...]]
    positions: Mapping[Kind, Mapping[str, Tensor]]  # what each stack's position modules put out
    hidden: Tensor | None  # [token, width], the input of the model's vocabulary head
    prediction: Prediction | None  # None until `prediction_of` reads it from `hidden`
    generation: Generation | None = None
    last_output: int | None = None  # a seq2seq output's final token, which is written but never read
    notes: tuple[str, ...] = ()
    seen: SeenPicture | SeenClip | None = None
    rows: Passage | None = None  # where there is an output: the decoder's tokens, grouped by the word written
    edits: tuple[Edit, ...] = ()

    def attention(self, layer: int, head: int, kind: Kind | None = None) -> Tensor:
        """One head's weights, `[query, key]`."""
        record = self.record(kind, layer, head)
        rows = torch.arange(len(self.queries(kind).tokens))
        return torch.cat([record.weights(head, block)[0] for block in record.blocks(rows, 1)])

    def kind(self, kind: Kind | None) -> Kind:
        return choose_kind(self.model, kind, list(self.records))

    def layers(self, kind: Kind | None = None) -> tuple[Record, ...]:
        return self.records[self.kind(kind)]

    def record(self, kind: Kind | None, layer: int, head: int | None = None) -> Record:
        layers = self.layers(kind)
        check_index("layer", layer, len(layers))
        if head is not None:
            check_index("head", head, layers[layer].heads)
        return layers[layer]

    def dot_product(self, kind: Kind | None, layer: int, head: int | None = None) -> DotProduct:
        record = self.record(kind, layer, head)
        if not isinstance(record, DotProduct):
            raise UnsupportedError(
                f"{self.model} hands out only its finished weights, and this view needs its queries, "
                "keys and values. Choose a model from the catalogue."
            )
        return record

    def queries(self, kind: Kind | None = None) -> Passage:
        return self.source if self.kind(kind) == "encoder" else self.rows or self.target or self.source

    def keys(self, kind: Kind | None = None) -> Passage:
        return self.target if self.target and self.kind(kind) == "decoder" else self.source

    @property
    def length(self) -> int:
        """The tokens of both stacks."""
        return len(self.source.tokens) + (len(self.target.tokens) if self.target else 0)

    @property
    def nbytes(self) -> int:
        tensors = [
            tensor for layers in self.records.values() for record in layers for tensor in record.tensors
        ]
        tensors += [self.hidden, *(table for stack in self.positions.values() for table in stack.values())]
        tensors += [value for _, value in self.seen or () if isinstance(value, Tensor)]
        storages = (tensor.untyped_storage() for tensor in tensors if tensor is not None)
        return (
            sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
            + self.length * TOKEN_BYTES
        )

    def __repr__(self) -> str:
        kinds = ", ".join(f"{kind} {len(layers)}×{layers[0].heads}" for kind, layers in self.records.items())
        return f"<Trace of {self.model}: {len(self.source.tokens)} tokens, {kinds}>"


def choose_kind(model: str, kind: Kind | None, kinds: list[Kind]) -> Kind:
    if kind is not None and kind not in kinds:
        raise InputError(f"{model} has no {kind} attention. Choose {' or '.join(kinds)}.")
    return kind or kinds[0]
