"""What an analysis will take, estimated from token counts alone. A server limits and schedules work by it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple, Self

from headscope.model.core.edits import Silence
from headscope.model.core.inputs import Input
from headscope.model.core.model import Model, ModelInfo
from headscope.model.core.trace import TOKEN_BYTES, Trace, choose_kind
from headscope.model.running.prompt import prepare
from headscope.model.running.resuming import STREAM_BYTES
from headscope.model.running.seq2seq import OUTPUT_TOKENS
from headscope.model.schema import Kind, Level
from headscope.model.text.tokens import Passage, count_words

# Rough rates of a small CPU. They only sort jobs into quick and slow.
FLOPS = 2e11
WEIGHTS_PER_SECOND = 1e9
PIXELS_PER_SECOND = 3e7
PASS_TOKENS = 24  # a pass takes at least as long as this many tokens, since it reads all the weights
CHARACTERS_PER_TOKEN = 4
TURN_TOKENS = 5  # of a chat template
# Of a picture beside a text: the tokens of each tile in the tower and in the decoder.
TILE_PATCHES, TILE_TOKENS, MOST_TILES = 1024, 128, 17

# Memory, as `./run bench memory` measures it.
LAYER_COPIES = 8  # a block's activations, in units of what a Trace keeps of one layer
GRAPH_COPIES = 8  # a gradient's graph, in units of the Trace
PIXEL_BYTES = 16  # a picture is copied several times on its way to a model


@dataclass(frozen=True)
class Cost:
    seconds: float = 0
    memory: int = 0  # bytes
    amounts: Mapping[str, float] = field(default_factory=dict)  # by the name of the limit that counts them

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            self.seconds + other.seconds, self.memory + other.memory, {**self.amounts, **other.amounts}
        )


class Count(NamedTuple):
    token: int
    word: int

    @classmethod
    def of(cls, passage: Passage) -> Self:
        return cls(len(passage.tokens), len(passage.words))


@dataclass(frozen=True)
class Shape:
    """The size of a run."""

    model: ModelInfo
    source: Count
    target: Count | None = None
    picture: tuple[int, int] = (0, 0)  # in pixels, as it was sent
    patches: int = 0  # that an image-text model's vision tower reads

    @classmethod
    def of(cls, trace: Trace) -> Self:
        target = Count.of(trace.target) if trace.target else None
        return cls(
            trace.info,
            Count.of(trace.source),
            target,
            _picture_size(trace.info, trace.input),
            len(trace.patches.tokens) if trace.patches else 0,
        )

    @classmethod
    def counted(cls, model: Model, input: Input) -> Self:
        """From the text's tokens, before the run. What it will generate is left out."""
        if input.media or not (input.text or input.messages or input.input_ids):
            return cls.guessed(model, input)
        encodings = prepare(model, input).encodings
        count = Count(sum(len(each.pieces) for each in encodings), sum(map(count_words, encodings)))
        return cls(model, count, Count(1, 1) if model.architecture == "seq2seq" else None)

    @classmethod
    def guessed(cls, model: Model, input: Input) -> Self:
        model = model.given(input)
        tiles = (MOST_TILES if input.tiles else 1) * bool(input.media and model.reads == "image_text")
        tokens = len(input.input_ids or ()) + guess_tokens("".join(input.texts)) + 2
        tokens += TURN_TOKENS * len(input.messages) + TILE_TOKENS * tiles
        tokens = model.limit if input.media and not tiles else min(tokens, model.limit)
        return cls(model, Count(tokens, tokens), None, _picture_size(model, input), TILE_PATCHES * tiles)

    def queries(self, kind: Kind | None, level: Level = "token") -> int:
        if choose_kind(self.model, kind) == "encoder":
            return self.keys(kind, level)
        count = self.target or self.source
        return count.token if level == "token" else count.word

    def keys(self, kind: Kind | None, level: Level = "token") -> int:
        if self.patches and choose_kind(self.model, kind) == "encoder":
            return self.patches
        count = (self.target or self.source) if choose_kind(self.model, kind) == "decoder" else self.source
        return count.token if level == "token" else count.word

    def heads(self, kind: Kind | None) -> int:
        size = self.model.kinds[choose_kind(self.model, kind)]
        return size.layers * size.heads

    @property
    def length(self) -> int:
        return self.source.token + (self.target.token if self.target else 0)

    @property
    def layers(self) -> int:
        """Of its shallowest stack."""
        return min((size.layers for size in self.model.kinds.values()), default=1)

    @property
    def keeps_weights(self) -> bool:
        """Without queries and keys, a Trace holds every weight, and so grows with the square of the tokens."""
        return not (self.model.has_qkv or self.model.token_bytes)

    def trace_bytes(self, tokens: int | None = None) -> int:
        tokens = self.length if tokens is None else tokens
        if self.keeps_weights:
            return 4 * self.heads(None) * tokens**2
        own = (tokens + self.patches) * (self.model.token_bytes + TOKEN_BYTES)
        return own + min(own // 2, max(STREAM_BYTES, own // 8))

    def graph_bytes(self, tokens: int) -> int:
        """Of a gradient over that many tokens."""
        if self.keeps_weights:
            return GRAPH_COPIES * self.trace_bytes(tokens)
        return GRAPH_COPIES * (tokens + min(self.patches, TILE_PATCHES)) * self.model.token_bytes

    def seconds(self, tokens: int, cached: int = 0) -> float:
        """Of one pass over that many tokens, of which the first are `cached` and not read again."""
        products = (
            (2 * self.model.parameters or self.model.nbytes / 2)
            * max(self.patches + tokens - cached, PASS_TOKENS)
            / FLOPS
        )
        return products + self.heads(None) * (tokens**2 - cached**2) / WEIGHTS_PER_SECOND / 2

    def passes(self, count: float = 1, tokens: int | None = None) -> Cost:
        """Of passes that are made one after another."""
        tokens = self.length if tokens is None else tokens
        # A quarter more, for the holes that a pass leaves in the heap.
        copies = 1.25 + LAYER_COPIES / self.layers if self.model.has_qkv else 2
        decoded = PIXEL_BYTES * prod(self.picture)
        return Cost(count * self.seconds(tokens), int(copies * self.trace_bytes(tokens)) + decoded)

    def run(self, input: Input, cached: int = 0) -> Cost:
        """Of making the Trace, where an earlier one holds the first `cached` tokens."""
        by_default = OUTPUT_TOKENS[self.model.reads] // 4 if "cross" in self.model.kinds else 0
        steps = 0 if input.output_ids or input.target else input.max_new_tokens or by_default
        reread = 0 if input.kv_cache or "cross" in self.model.kinds else self.source.token
        amounts: dict[str, float] = {"uncached_tokens": steps * reread}
        if self.keeps_weights:
            amounts["stored_weights"] = self.heads(None) * self.length**2
        if pixels := prod(self.picture):
            amounts |= {"megapixels": pixels / 1e6, "aspect": max(self.picture) / min(self.picture)}
        output = steps + len(input.output_ids or ()) + min(guess_tokens(input.target or ""), self.model.limit)
        others = int(input.amounts()["patch_texts"])  # each is run and kept until the patches are made
        others += any(isinstance(edit, Silence) and edit.method == "mean" for edit in input.edits)
        seconds = self.seconds(self.length, min(cached, self.length)) + others * self.seconds(self.length)
        return Cost(
            seconds + steps * self.seconds(reread) + pixels / PIXELS_PER_SECOND,
            self.passes(1, self.length + output).memory + others * self.trace_bytes(),
            amounts,
        )


def reading_cost(amounts: Mapping[str, float]) -> Cost:
    """Of a call without a model. Its other sizes are bounded by its fields; a table's is not."""
    characters = int(amounts.get("scan_characters", 0))
    return Cost(characters / 1e6, 64 * characters)


def guess_tokens(text: str) -> int:
    """Beyond ASCII, a vocabulary may need a token for nearly every byte."""
    return len(text) // CHARACTERS_PER_TOKEN + len(text.encode()) - len(text)


def _picture_size(model: ModelInfo, input: Input) -> tuple[int, int]:
    return input.file.picture_size() if input.file and model.reads not in ("text", "audio") else (0, 0)


def weighing(weights: float, memory: int = 0, **amounts: float) -> Cost:
    """Of computing that many attention weights from a Trace."""
    return Cost(weights / WEIGHTS_PER_SECOND, memory, amounts)
