"""What an analysis will take, estimated from token counts alone. A server limits and schedules work by it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from headscope.model.core.inputs import Input
from headscope.model.core.model import Model, ModelInfo
from headscope.model.core.trace import TOKEN_BYTES, Trace, choose_kind
from headscope.model.running.prompt import prepare
from headscope.model.running.run import OUTPUT_TOKENS
from headscope.model.schema import Kind, Level
from headscope.model.text.tokens import Passage, read

# Rough rates of a small CPU. They only sort jobs into quick and slow.
FLOPS = 2e11
WEIGHTS_PER_SECOND = 1e9
PASS_TOKENS = 24  # a pass takes at least as long as this many tokens, since it reads all the weights
CHARACTERS_PER_TOKEN = 4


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

    @classmethod
    def of(cls, trace: Trace) -> Self:
        return cls(trace.info, Count.of(trace.source), Count.of(trace.target) if trace.target else None)

    @classmethod
    def counted(cls, model: Model, input: Input) -> Self:
        """From the text's tokens, before the run. What it will generate is left out."""
        text = read(prepare(model, input.replace(truncate=True)).encodings)
        return cls(model, Count.of(text), Count(1, 1) if model.architecture == "seq2seq" else None)

    @classmethod
    def guessed(cls, model: ModelInfo, input: Input) -> Self:
        tokens = (len(input.text) + len(input.text_pair or "")) // CHARACTERS_PER_TOKEN + 2
        tokens = model.limit if input.media else min(tokens, model.limit)
        return cls(model, Count(tokens, tokens))

    def queries(self, kind: Kind | None, level: Level = "token") -> int:
        count = self.source if choose_kind(self.model, kind) == "encoder" else self.target or self.source
        return count.token if level == "token" else count.word

    def keys(self, kind: Kind | None, level: Level = "token") -> int:
        count = (self.target or self.source) if choose_kind(self.model, kind) == "decoder" else self.source
        return count.token if level == "token" else count.word

    def heads(self, kind: Kind | None) -> int:
        size = self.model.kinds[choose_kind(self.model, kind)]
        return size.layers * size.heads

    @property
    def length(self) -> int:
        return self.source.token + (self.target.token if self.target else 0)

    def passes(self, count: float = 1, tokens: int | None = None) -> Cost:
        """Of passes that are made one after another."""
        tokens = self.length if tokens is None else tokens
        each = (2 * self.model.parameters or self.model.nbytes / 2) * max(tokens, PASS_TOKENS) / FLOPS
        each += self.heads(None) * tokens**2 / WEIGHTS_PER_SECOND / 2
        # A model that hands out only its weights keeps all of them.
        kept = (
            tokens * (self.model.token_bytes + TOKEN_BYTES)
            if self.model.has_qkv
            else 4 * self.heads(None) * tokens**2
        )
        return Cost(count * each, 2 * kept)

    def run(self, input: Input) -> Cost:
        """Of making the Trace."""
        by_default = OUTPUT_TOKENS[self.model.reads] // 4 if "cross" in self.model.kinds else 0
        steps = 0 if input.output_ids or input.target else input.max_new_tokens or by_default
        reread = 0 if input.kv_cache or "cross" in self.model.kinds else self.source.token
        amounts: dict[str, float] = {"uncached_tokens": steps * reread}
        if not self.model.has_qkv:
            amounts["stored_weights"] = self.heads(None) * self.length**2
        if input.file and self.model.reads == "image":
            short, long = sorted(input.file.picture_size())
            amounts |= {"megapixels": short * long / 1e6, "aspect": long / short}
        decoding = Cost(amounts.get("megapixels", 0) / 30, int(amounts.get("megapixels", 0) * 16e6), amounts)
        whole = self.passes()
        others = int(input.amounts()["patch_texts"])  # each is run and kept until the patches are made
        return (
            whole
            + Cost(others * whole.seconds, others * whole.memory)
            + Cost(self.passes(steps, reread).seconds)
            + decoding
        )


def weighing(weights: float, memory: int = 0, **amounts: float) -> Cost:
    """Of computing that many attention weights from a Trace."""
    return Cost(weights / WEIGHTS_PER_SECOND, memory, amounts)
