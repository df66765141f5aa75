"""A Trace is everything one run leaves behind. It never changes, and every view is a function of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from headscope.model.core.edits import Edit
from headscope.model.core.inputs import Input
from headscope.model.core.model import Model, ModelInfo
from headscope.model.core.predictions import Generation, Prediction
from headscope.model.core.records import AnyRecord, DotProduct, Editable, NoAttention, Record
from headscope.model.core.seen import Picture, SeenClip, SeenPicture
from headscope.model.errors import InputError, UnsupportedError, check_index
from headscope.model.schema import Kind
from headscope.model.text.tokens import Passage

TOKEN_BYTES = 1500  # a token and its share of a word, as Python objects


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace:
    __pydantic_config__ = ConfigDict(arbitrary_types_allowed=True)

    info: ModelInfo
    input: Input
    edits: tuple[Edit, ...] = ()  # the input's, each with its kind filled in
    source: Passage  # the text, then whatever a decoder generated
    target: Passage | None = None  # what a seq2seq decoder read
    rows: Passage | None = None  # where there is an output: the decoder's tokens, grouped by the word written
    records: Mapping[Kind, tuple[AnyRecord, ...]]
    positions: Mapping[Kind, Mapping[str, Tensor]] = field(
        default_factory=dict
    )  # what position modules put out
    # By stack, [token, layer, 2]: the length of the stream that enters a block, and of its feed-forward layer's output.
    lengths: Mapping[Kind, Tensor] = field(default_factory=dict)
    streams: Mapping[int, Tensor] = field(default_factory=dict)  # [token, width]: the input of some blocks
    hidden: Tensor | None = None  # [token, width], the input of the model's vocabulary head
    logits: Tensor | None = None  # of a head that gives classes or scores
    prediction: Prediction | None = None  # None until `prediction_of` reads it from `hidden`
    generation: Generation | None = None
    last_output: int | None = None  # a seq2seq output's final token, which is written but never read
    notes: tuple[str, ...] = ()
    seen: SeenPicture | SeenClip | None = None
    picture: Picture | None = None  # of an image-text model, whose `source` is the text
    patches: Passage | None = None  # the tokens of its vision tower
    get_model: Callable[[], Model] | None = None

    @property
    def model(self) -> Model:
        if self.get_model is None:
            raise UnsupportedError(
                f"This Trace does not have its model, so {self.info.name} cannot be run again or read from. "
                "Use the Trace that headscope.run or headscope.capture gave."
            )
        return self.get_model().given(self.input)

    @property
    def texts(self) -> tuple[str, ...]:
        """The texts that the tokens' `start` and `end` index, by segment."""
        return (
            (self.model.tokenizer.given(self.input.input_ids).text,)
            if self.input.input_ids
            else self.input.texts
        )

    def with_model(self, model: Model | None) -> Trace:
        """A cache keeps Traces without their models, so that those can be unloaded."""
        return replace(self, get_model=None if model is None else lambda: model)

    def attention(self, layer: int, head: int, kind: Kind | None = None) -> Tensor:
        """One head's weights, `[query, key]`."""
        record = self.record(kind, layer, head)
        rows = torch.arange(len(self.queries(kind).tokens))
        return torch.cat([record.weights(head, block)[0] for block in record.blocks(rows, 1)])

    def kind(self, kind: Kind | None) -> Kind:
        return choose_kind(self.info, kind)

    def layers(self, kind: Kind | None = None) -> tuple[Record, ...]:
        return self.records[self.kind(kind)]

    def record(self, kind: Kind | None, layer: int, head: int | None = None) -> Record:
        layers = self.layers(kind)
        check_index("layer", layer, len(layers))
        if head is not None:
            check_index("head", head, layers[layer].heads)
        return layers[layer]

    def dot_product(self, kind: Kind | None, layer: int, head: int | None = None) -> DotProduct:
        return self._as(DotProduct, kind, layer, head)

    def editable(self, kind: Kind | None, layer: int) -> Editable:
        return self._as(Editable, kind, layer)  # type: ignore[type-abstract]

    def _as[R: Record](self, form: type[R], kind: Kind | None, layer: int, head: int | None = None) -> R:
        record = self.record(kind, layer, head)
        if isinstance(record, NoAttention):
            raise no_attention(self.info, self.kind(kind), layer)
        if not isinstance(record, form):
            raise UnsupportedError(
                f"This run of {self.info.name} holds only its finished weights, and this view needs its queries, "
                "keys and values. Choose a model from the catalogue."
            )
        return record

    def queries(self, kind: Kind | None = None) -> Passage:
        return self.keys(kind) if self.kind(kind) == "encoder" else self.rows or self.target or self.source

    def keys(self, kind: Kind | None = None) -> Passage:
        if self.kind(kind) == "encoder":
            return self.patches or self.source
        return self.target if self.target and self.kind(kind) == "decoder" else self.source

    @property
    def length(self) -> int:
        """The tokens of both stacks."""
        return len(self.source.tokens) + (len(self.target.tokens) if self.target else 0)

    @property
    def nbytes(self) -> int:
        parts = (
            self.records,
            self.positions,
            self.lengths,
            self.streams,
            self.hidden,
            self.seen,
            self.picture,
        )
        storages = (tensor.untyped_storage() for tensor in _tensors(parts))
        held = sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
        return held + self.length * TOKEN_BYTES + (self.input.file.nbytes if self.input.file else 0)

    def __repr__(self) -> str:
        kinds = ", ".join(f"{kind} {size.layers}×{size.heads}" for kind, size in self.info.kinds.items())
        return f"<Trace of {self.info.name}: {len(self.source.tokens)} tokens, {kinds}>"


def choose_kind(model: ModelInfo, kind: Kind | None) -> Kind:
    if kind is not None and kind not in model.kinds:
        raise InputError(f"{model.name} has no {kind} attention. Choose {' or '.join(model.kinds)}.")
    return kind or next(iter(model.kinds))


def require_even_heads(model: ModelInfo) -> None:
    if any(size.heads_by_layer for size in model.kinds.values()):
        raise UnsupportedError(
            f"The layers of {model.name} differ in their number of heads, and this analysis needs them alike. "
            "Use a sweep on one text, or choose another model."
        )


def no_attention(model: ModelInfo, kind: Kind, layer: int) -> InputError:
    others = ", ".join(map(str, model.kinds[kind].attending()))
    return InputError(f"Layer {layer} of {model.name} has no attention. Choose one of layers {others}.")


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _tensors(each)
    elif is_dataclass(value) or isinstance(value, BaseModel):
        yield from _tensors(vars(value))
