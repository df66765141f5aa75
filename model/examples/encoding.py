"""An example as one model reads it: its tokens, where its answer is read, and its spans."""

from dataclasses import dataclass, field, replace
from typing import Self

import regex
import torch

from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model
from headscope.model.errors import InputError, check_index
from headscope.model.examples.example import Example, unmarked
from headscope.model.examples.request import ExamplesRequest, MeasureName
from headscope.model.running.editing import check_aligned
from headscope.model.running.measure import (
    SAME_ANSWERS,
    answer_ids,
    default_position,
    spaced_after,
    tokens_of,
)
from headscope.model.running.prompt import prepare
from headscope.model.running.reader import shared_length
from headscope.model.running.run import run
from headscope.model.text.tokens import Passage, read


class UnusableError(InputError):
    """An example must be skipped. The message completes a sentence that begins like "Line 7"."""


@dataclass(frozen=True)
class Encoded:
    model: Model
    example: Example  # as it is read: without marks, and with the model's own mask
    input: Input
    marks: dict[str, list[range]]
    source: Passage
    target: Passage | None
    last_output: int | None
    batch: Batch

    position: int = 0  # where the answer is read
    answer: list[int] = field(default_factory=list)
    rival: list[int] = field(default_factory=list)
    contrast: list[int] | None = None

    @classmethod
    def of(cls, model: Model, example: Example, request: ExamplesRequest) -> Self:
        asks = request.predicts or example.answer is not None
        text, marks = _as_read(model, example.text, asks=asks)
        contrast = example.corrupted_text and _as_read(model, example.corrupted_text, asks=asks)[0]
        example = example.replace(text=text, corrupted_text=contrast)
        shared = {name: getattr(request, name) for name in ("model", "chat", "truncate", "edits")}
        input = Input(text=text, text_pair=example.text_pair, target=example.target, **shared)
        prompt = prepare(model, input)
        # Which step of a seq2seq model writes the answer is known only from its output.
        trace = run(model, input) if model.architecture == "seq2seq" else None
        target, last = (trace.target, trace.last_output) if trace else (None, None)
        item = cls(model, example, input, marks, read(prompt.encodings), target, last, prompt.batch(model))
        return replace(item, position=item._position())

    def _position(self) -> int:
        if self.model.task not in ("next_token", "masked_word", "output_text"):
            return self.model.class_position(len(self.source.tokens))
        if (
            self.model.task == "masked_word"
            and (self.model.tokenizer.mask_token or "") not in self.example.text
        ):
            return max((token.index for token in self.source.tokens if not token.special), default=0)
        if self.example.position is None:
            return default_position(self, self.example.answer)
        check_index("position", self.example.position, len((self.target or self.source).tokens))
        return self.example.position

    def measured_by(self, measure: MeasureName, *, needs_rival: bool = True) -> Self:
        answer, rival = self.example.answer, self.example.rival
        if measure == "kl":
            return self
        if answer is None:
            raise UnusableError("has no answer")
        if measure == "log_probability":
            return replace(self, answer=self.tokens_of(answer))
        if rival is None and needs_rival:
            raise UnusableError("has no rival; give it one, or measure the log-probability")
        ids = [self.tokens_of(each) for each in (answer, rival) if each is not None]
        for words, own in zip((answer, rival), ids, strict=False):
            if len(own) > 1:
                raise UnusableError(
                    f"has “{words}”, which is {len(own)} tokens; only its log-probability can be measured"
                )
        if ids[0] in ids[1:]:
            raise InputError(SAME_ANSWERS)
        return replace(self, answer=ids[0], rival=ids[1] if ids[1:] else [])

    def tokens_of(self, words: str | int) -> list[int]:
        if self.model.task not in ("next_token", "output_text"):
            return answer_ids(self, [words], self.position)[0]
        ids = tokens_of(self.model, words, spaced=spaced_after(self, self.position))
        if self.position + len(ids) > (self.model.output_limit or self.model.limit):
            raise UnusableError(f"is too long for {self.model.name} together with “{str(words)[:40]}”")
        return ids

    def with_contrast(self) -> Self:
        if not self.example.corrupted_text:
            raise UnusableError("has no contrast text")
        ids = prepare(self.model, self.input.replace(text=self.example.corrupted_text)).ids
        check_aligned(self.model, self.source.ids, ids)
        if self._cut(ids) == self._cut(self.source.ids):
            raise UnusableError("has a contrast that the model reads as the same text")
        return replace(self, contrast=ids)

    def to_run(self, *, contrast: bool = False) -> Batch:
        """A causal stack reads as far as the answer, and then the answer itself."""
        ids = self.contrast if contrast and self.contrast else self.source.ids
        target = (
            torch.tensor([self.target.ids[: self.position + 1] + self.answer[:-1]]) if self.target else None
        )
        return self.batch._replace(source=torch.tensor([self._cut(ids)]), target=target)

    @property
    def shared(self) -> int:
        """How many leading tokens are the same on the text and on its contrast, in a causal model."""
        if self.model.task != "next_token" or self.contrast is None:
            return 0
        return min(self.position, shared_length(self.source.ids, self.contrast))

    def span(self, name: str) -> list[int]:
        """The tokens that are marked with that name, or that hold the words in that column."""
        if name == "last" and name not in self.marks:
            return [len(self.source.tokens) - 1 if self.target else self.position]
        if (ranges := self.marks.get(name)) is None:
            if not (words := (self.example.column(name) or "").strip()):
                raise UnusableError(f"has neither a span nor a column “{name}”")
            found = regex.finditer(rf"(?w)\b{regex.escape(words)}\b", self.example.text)
            ranges = [range(*each.span()) for each in found]
        tokens = [
            token.index
            for token in self.source.tokens
            if not token.segment
            and any(token.start < each.stop and each.start < token.end for each in ranges)
        ]
        if not tokens:
            raise UnusableError(
                f"does not hold its {name}, “{self.example.column(name) or name}”, where the model reads"
            )
        return tokens

    def _cut(self, ids: list[int]) -> list[int]:
        return ids[: self.position + 1] + self.answer[:-1] if self.model.task == "next_token" else ids


def _as_read(model: Model, text: str, *, asks: bool) -> tuple[str, dict[str, list[range]]]:
    """A masked model is asked for the next word unless the text has a mask, so that one set serves every model."""
    if model.task == "masked_word" and (mask := model.tokenizer.mask_token) and text.strip():
        text = regex.sub(r"\[MASK\]|<mask>", lambda _: mask, text)
        text = text if mask in text or not asks else f"{text} {mask}."
    return unmarked(text)
