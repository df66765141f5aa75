"""What the engine knows of a model, and what an adapter must do for it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from headscope.model.catalogue import Architecture, Entry, Reads
from headscope.model.core.inputs import Input
from headscope.model.core.points import Pass, Site, repeated
from headscope.model.core.predictions import Task
from headscope.model.core.seen import Layout, Picture, Regions
from headscope.model.schema import Kind, Result
from headscope.model.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from PIL.Image import Image


class StackSize(Result):
    layers: int
    heads: int
    without_attention: tuple[int, ...] = ()
    """In a hybrid model, the layers that mix tokens another way."""
    heads_by_layer: tuple[int, ...] = ()
    """Given where layers differ. `heads` is then the most, and a grid holds 0 for a head that is not there."""

    def heads_in(self, layer: int) -> int:
        return self.heads_by_layer[layer] if self.heads_by_layer else self.heads

    def padded(self, by_head: Tensor, value: float = 0) -> Tensor:
        """One layer's values, `[head, ...]`, as a full row of a grid."""
        return torch.cat([by_head, by_head.new_full((self.heads - len(by_head), *by_head.shape[1:]), value)])

    def attending(self) -> list[int]:
        return [layer for layer in range(self.layers) if layer not in self.without_attention]


class Batch(NamedTuple):
    """Texts padded on the right, or the features of pictures or clips."""

    source: Tensor
    real: Tensor | None = None  # [batch, token]: false on the source's padding
    segments: Tensor | None = None
    target: Tensor | None = None  # what a seq2seq decoder reads; its causal mask hides its padding

    @classmethod
    def of(cls, texts: Sequence[Sequence[int]], padding: int = 0) -> Self:
        lengths = torch.tensor([len(text) for text in texts])
        real = torch.arange(int(lengths.max())) < lengths[:, None]
        source = torch.tensor([[*text, *[padding] * (real.shape[1] - len(text))] for text in texts])
        return cls(source, None if real.all() else real)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """Of batches whose rows are equally long."""
        parts: list[Any] = [
            None if each[0] is None else torch.cat(each) for each in zip(*batches, strict=True)
        ]
        return cls(*parts)

    def repeated(self, copies: int) -> Self:
        parts: list[Any] = [None if part is None else repeated(part, copies) for part in self]
        return type(self)(*parts)


class Output(NamedTuple):
    logits: Tensor | None  # [batch, position, token]; [batch, class]; or [batch, position, start and end]
    hidden: Tensor | None  # [batch, token, width], the input of the vocabulary head


@dataclass(eq=False, kw_only=True)
class ModelInfo:
    """What the views need to know of a model. A Trace keeps this, with or without the model."""

    name: str
    task: Task
    limit: int  # tokens
    nbytes: int = 0
    parameters: int = 0
    token_bytes: int = 0  # what a Trace keeps for each token
    kinds: dict[Kind, StackSize] = field(default_factory=dict)
    reads: Reads = "text"
    has_qkv: bool = True  # false when it computes its scores in a way of its own
    has_values: bool = False  # whether such a model's weights are at least caught as they meet their values
    languages: tuple[str, ...] = ()  # those that it can be told to read or write
    mask_token: str | None = None
    has_chat: bool = False
    alignment_heads: tuple[tuple[int, int], ...] = ()  # the cross-attention heads that follow the sound
    rotations: dict[int, str] | None = (
        None  # the rotary table that each layer applies, where layers may differ
    )
    slopes: dict[int, list[float]] = field(default_factory=dict)  # ALiBi's, by layer and head
    built_in: Entry | None = None  # what one of Headscope's own models knows
    origin: str | None = None  # the name, folder or file from which it can be loaded again
    stamp: str = ""  # tells that folder's or file's weights from others saved there later

    @property
    def editable(self) -> bool:
        return self.has_qkv or self.has_values

    @property
    def classifies(self) -> bool:
        """Whether its head gives classes, scores or an answer's ends, and not tokens."""
        return self.task in ("class", "tags", "score", "answer_span")

    @property
    def architecture(self) -> Architecture:
        return "seq2seq" if "cross" in self.kinds else "decoder" if "decoder" in self.kinds else "encoder"

    def class_position(self, tokens: int) -> int:
        """The token from which a class or a score is read."""
        return 0 if self.architecture == "encoder" else tokens - 1

    @property
    def last_stack(self) -> Kind:
        return "encoder" if self.architecture == "encoder" else "decoder"


@dataclass(eq=False, kw_only=True)
class Model(ModelInfo, ABC):
    """An adapter: it calls a network so that the network reports to a Pass. Only a Runner calls it."""

    tokenizer: Tokenizer
    sites: dict[Hashable, list[Site]] = field(default_factory=dict)  # several where layers share a module
    sensitive: bool = False  # true when faster kernels' rounding would show in its weights
    batches: bool = True  # whether a padded batch gives what each text gives alone
    biased: bool = False  # whether it adds a bias to its scores
    repeats: bool = True  # whether it takes copies and prefixes of its input, or only that input
    resumes: bool = True  # whether a pass can skip its first blocks, given their outputs
    stream_bytes: int = 0  # of one token between two blocks, where that is all that the later blocks need
    device: str = "cpu"
    shares_picture: bool = True  # whether the rows of a batch can share one picture
    caches: bool = True  # whether a KV cache gives what reading the whole text does
    continues: bool = False  # whether a KV cache can be made from a Trace's keys and values
    rotation_switch: int | None = None  # past this many tokens it rotates every token another way
    predicts_late: bool = False  # whether logits are computed on first use
    processor: Any = None  # turns a picture or a clip into what the model reads
    layout: Layout = field(default_factory=Layout)
    with_pictures: Model | None = None  # the same network, as it reads a picture beside its text
    picture_id: int | None = None  # of the picture's tokens in that text, unless a second tower reads it
    classes: tuple[str, ...] = ()
    multi_label: bool = False
    padding_id: int = 0
    start_id: int = 0  # what a seq2seq decoder reads first
    forced: tuple[tuple[int, ...], ...] = ()  # for each of its first steps, the tokens that it chooses among
    language_ids: Mapping[str, int] = field(default_factory=dict)
    translate_id: int | None = None  # what tells a speech model to write English
    output_limit: int | None = None  # where it differs from `limit`
    end_ids: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()  # said with every run

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(**{each.name: getattr(self, each.name) for each in fields(ModelInfo)})

    @property
    def forms(self) -> list[Any]:
        """Itself, and the same network as it reads pictures."""
        return [self, *(self.with_pictures.forms if self.with_pictures else ())]

    def given(self, input: Input) -> Model:
        """The form of the model that reads this input."""
        return self.with_pictures.given(input) if self.with_pictures and input.media else self

    def locate(self, module: Hashable, call: int) -> Site:
        sites = self.sites[module]
        return sites[call % len(sites)]

    def check_unchanged(self) -> None:
        """Raises if the weights are no longer those that made the model's Traces."""

    @abstractmethod
    def encode(self, batch: Batch, run: Pass) -> Tensor:
        """The encoder's output, `[batch, token, width]`."""

    def process(self, image: Image, *, tiles: bool) -> Picture:
        """For an image-text model: what its processor makes of a picture."""
        raise NotImplementedError

    def regions(self, image: Image, *, tiles: bool) -> Regions:
        """For an image-text model: the part of that picture which each token stands for."""
        raise NotImplementedError

    def see(self, batch: Batch, run: Pass | None, picture: Picture) -> Picture:
        """For an image-text model: the picture with its vision tower's output."""
        raise NotImplementedError

    @abstractmethod
    def forward(self, batch: Batch, run: Pass, at: Tensor, memory: Any, cache: Any) -> Output:
        """The last stack and the head. `at` is `[batch or 1, position]`, where vocabulary logits are wanted.

        `memory` is what `encode` or `see` gave.
        """

    @abstractmethod
    def unembed(self, hidden: Tensor) -> Tensor:
        """Vocabulary logits for rows of `Output.hidden`."""

    def new_cache(self) -> Any:
        """An empty KV cache for `forward`; None where the model cannot use one."""
        return None

    def cache_from(self, layers: Sequence[tuple[Tensor, Tensor]]) -> Any:
        """A KV cache that holds each layer's keys and values, `[batch, head, token, dim]`."""
        raise NotImplementedError

    def repeat_cache(self, cache: Any, batch: int) -> Any:
        """A copy for each row of a batch; None where the model cannot do that."""
        return None

    def cache_bytes(self, cache: Any) -> int:
        return 0

    def projection(self, site: Site) -> tuple[Tensor, Tensor | None] | None:
        """W_O as `[joined heads, width]` and its bias, where they are known."""
        return None

    def blocks(self) -> list[nn.Module]:
        """The modules of its last stack's blocks, where they are known."""
        return []

    def matrix(self, linear: Any) -> Tensor:
        """The `[out, in]` weight of one of its linear layers."""
        weight: Tensor = linear.weight.detach()
        return weight


def rows_at(values: Tensor, at: Tensor) -> Tensor:
    return values[torch.arange(len(values))[:, None], at]
