"""What the rest of the engine knows of a loaded model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from headscope.model.core.outcome import Task
from headscope.model.core.tap import Site, Tap
from headscope.model.loading.catalogue import Architecture, Entry, Reads
from headscope.model.schema import Kind, Result
from headscope.model.text.tokenizer import Tokenizer


class Size(Result):
    layers: int
    heads: int


class Output(NamedTuple):
    logits: Tensor | None  # [batch, position, token]; [batch, class]; or [batch, position, start and end]
    hidden: Tensor | None  # [batch, token, width], the input of the vocabulary head


@dataclass(eq=False, kw_only=True)
class Model(ABC):
    name: str
    tokenizer: Tokenizer
    task: Task
    limit: int  # tokens
    nbytes: int
    kinds: dict[Kind, Size] = field(default_factory=dict)
    tapped: bool = True  # false when only its finished weights can be trusted
    sensitive: bool = False  # true when faster kernels' rounding would show in its weights
    predicts_late: bool = False  # whether its vocabulary head, large and never changing, waits to be asked
    reads: Reads = "text"
    processor: Any = None  # turns a picture or a clip into what the model reads
    patch: int = 0  # pixels on a side
    classes: tuple[str, ...] = ()
    multi_label: bool = False
    start_id: int = 0  # what a seq2seq decoder reads first
    forced: tuple[tuple[int, ...], ...] = ()  # for each of its first steps, the tokens that it chooses among
    alignment_heads: tuple[tuple[int, int], ...] = ()  # the cross-attention heads that follow the sound
    output_limit: int | None = None  # where it differs from `limit`
    end_ids: frozenset[int] = frozenset()
    rotations: dict[Site, str] | None = (
        None  # the rotary table that each layer applies, where layers may differ
    )
    slopes: dict[Site, Tensor] = field(
        default_factory=dict
    )  # ALiBi's bias for each token of distance, by head
    built_in: Entry | None = None  # what one of Headscope's own models knows
    notes: tuple[str, ...] = ()  # said with every run

    @property
    def architecture(self) -> Architecture:
        return "seq2seq" if "cross" in self.kinds else "decoder" if "decoder" in self.kinds else "encoder"

    def tap(self, kind: Kind | None = None, **options: Any) -> Tap:
        """A tap for the stack that holds `kind`; by default the last, which `forward` runs."""
        kinds = tuple(self.kinds)
        if self.architecture == "seq2seq":  # an RNN's encoder has no attention, and so no kinds
            kinds = tuple(each for each in kinds if (each == "encoder") == (kind == "encoder"))
        return Tap(kinds, self.kinds[kinds[0]].layers if kinds else 0, exact=self.sensitive, **options)

    @abstractmethod
    def encode(self, ids: Tensor, tap: Tap, segments: Tensor | None = None) -> Tensor:
        """The encoder's output, `[batch, token, width]`."""

    @abstractmethod
    def forward(
        self,
        ids: Tensor,
        tap: Tap,
        *,
        at: list[int],  # the positions whose vocabulary logits are wanted
        segments: Tensor | None = None,
        memory: Tensor | None = None,  # a seq2seq encoder's output
        cache: Any = None,
    ) -> Output: ...

    @abstractmethod
    def unembed(self, hidden: Tensor) -> Tensor:
        """Vocabulary logits for rows of `Output.hidden`."""

    @abstractmethod
    def new_cache(self) -> Any:
        """An empty KV cache for `forward`."""

    def repeat_cache(self, cache: Any, batch: int) -> Any:
        """A copy for each row of a batch; None where the model cannot do that."""
        return None

    @abstractmethod
    def cache_bytes(self, cache: Any) -> int: ...

    @abstractmethod
    def projection(self, site: Site) -> tuple[Tensor, Tensor | None] | None:
        """W_O as `[joined heads, width]` and its bias, where the layer has one."""
