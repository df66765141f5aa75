"""Run the model again without some sources: tokens taken out, patches covered in grey, or sound silenced."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from math import exp
from time import perf_counter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from headscope.model.attribution.covering import covered_features, covered_picture
from headscope.model.attribution.outcome import Outcome, OutcomeValue, name_of
from headscope.model.attribution.sources import PASSAGES, Part, Unit
from headscope.model.core.edits import Block, PatchFrom
from headscope.model.core.model import Batch
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.progress import step
from headscope.model.running.batching import BATCH_TOKENS
from headscope.model.running.generate import generate
from headscope.model.running.predict import best_span
from headscope.model.running.prompt import output_limit, prepare
from headscope.model.running.reader import Reader
from headscope.model.running.replay import Replay
from headscope.model.running.runner import Runner
from headscope.model.schema import Kind
from headscope.model.text.passages import Span, without
from headscope.model.text.tags import transcript

WRITTEN_TOKENS = 24  # the most that the model writes to show its answer after a deletion
ALONE_TOKENS = 128  # past this, skipping a shared prefix saves more than a batch does
WORD_TOKENS = 3  # it may write this many more, to finish its last word


class AblatedInput(NamedTuple):
    """The input without some of its sources."""

    source: Tensor  # token ids, or features
    rows: list[int]  # where the outcome's rows now are
    segments: Tensor | None = None
    passage: Tensor | None = None  # the tokens that an answer span may lie in
    covered: tuple[Part, ...] = ()  # of the picture beside the text


@dataclass(frozen=True)
class Case:
    """A run, its outcome and its sources."""

    trace: Trace
    outcome: Outcome
    unit: Unit
    parts: list[Part]
    # The runner for the last covered picture. It holds the vision tower's output, which is slow to compute.
    _covering: dict[tuple[Part, ...], Runner] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.trace.model.repeats:
            raise UnsupportedError(
                f"{self.trace.info.name} was captured on one input, so nothing can be deleted from it. "
                "Use headscope.run(text, model, tokenizer=…)."
            )
        if self.unit not in ("patch", "sound") and any(
            isinstance(edit, Block | PatchFrom) for edit in self.trace.edits
        ):
            raise InputError(
                "A blocked link or a patch names tokens by their places, which deleting moves. Undo that edit."
            )

    @property
    def kind(self) -> Kind:
        """The attention by which the outcome reads the sources."""
        trace = self.trace
        if self.unit == "patch" and trace.picture and not trace.picture.end:
            return "encoder"  # the picture's own tower
        return "cross" if trace.target else trace.info.last_stack

    @property
    def rows(self) -> list[int]:
        """The queries of that attention from which the outcome is read."""
        return [0] if self.trace.picture and self.kind == "encoder" else sorted(set(self.outcome.rows))

    @property
    def reads_features(self) -> bool:
        """Whether the input is a picture or a clip alone."""
        return self.trace.info.reads in ("image", "audio")

    @property
    def fades(self) -> bool:
        """Whether the sources are patches that enter a vision tower beside a text."""
        return self.unit == "patch" and self.trace.patches is not None

    @cached_property
    def replay(self) -> Replay:
        return Replay.of(self.trace).up_to(self.outcome.rows[-1])

    @property
    def has_text_besides_sources(self) -> bool:
        """Whether the model still has a question to answer once every source is gone."""
        inside = {token for part in self.parts for token in part.tokens}
        read = self.trace.source.tokens[: self.replay.batch.source.shape[1]]
        others = (t for t in read if t.origin == "text" and not t.special and t.index not in inside)
        return (
            self.unit != "patch"
            and self.trace.info.task in ("next_token", "output_text")
            and any(t.label.isalnum() for t in others)
        )

    @cached_property
    def baseline(self) -> OutcomeValue:
        """The outcome with nothing deleted."""
        trace = self.trace
        if trace.hidden is not None:
            return self._readings(trace.model.unembed(trace.hidden[list(self.outcome.rows)])[None], [])[0]
        return self.read([[]])[0] if trace.logits is None else self._readings(trace.logits[None, None], [])[0]

    @property
    def measure(self) -> str:
        """The field of an OutcomeValue by which deletions are judged."""
        return (
            "value" if self.baseline.probability is None or self.outcome.rival is not None else "probability"
        )

    def read(self, deletions: Sequence[Sequence[int]]) -> list[OutcomeValue]:
        """The outcome without each set of sources."""
        model, readings = self.trace.model, list[OutcomeValue]()
        size = max(1, BATCH_TOKENS // self.trace.length) if model.batches or self.reads_features else 1
        size = 1 if model.continues and self.trace.length > ALONE_TOKENS else size
        for first in range(0, len(deletions), size):
            variants = [self.ablated(each) for each in deletions[first : first + size]]
            with step("Deleting sources", first, len(deletions)):
                if len(variants) == 1 and (reader := self._reader(variants[0])):
                    logits = reader.read(variants[0].source.tolist(), variants[0].rows)[None]
                else:
                    logits = self.logits(variants)
            readings += self._readings(logits, variants)
        return readings

    def _reader(self, variant: AblatedInput) -> Reader | None:
        """A decoder need not read again what comes before the first deleted token."""
        earlier = None if variant.covered else self.trace
        return Reader.after(earlier, self.replay.runner, variant.source[: variant.rows[0]].tolist())

    def _runner(self, variant: AblatedInput) -> Runner:
        runner = self.replay.runner
        if not variant.covered:
            return runner
        if variant.covered not in self._covering:
            picture = covered_picture(self.trace, variant.covered)
            seen = replace(runner, picture=picture).run(Batch(variant.source[None]), encoder_only=True)
            self._covering.clear()
            self._covering[variant.covered] = replace(runner, picture=seen.picture)
        return self._covering[variant.covered]

    def instead(self, deleted: Sequence[int]) -> str | None:
        """What the model answers in the outcome's place."""
        model, variant = self.trace.model, self.ablated(deleted)
        if model.task == "score":
            return None
        if model.task == "tags":
            names = [model.classes[id] for id in self.logits([variant])[0].argmax(-1).tolist()]
            return transcript(names) if len(names) > 1 else names[0]
        if model.task == "answer_span":
            start, end, _ = best_span(*self.logits([variant])[0].softmax(-1))
            return model.tokenizer.decode(variant.source[start : end + 1].tolist()).strip()
        if model.task in ("class", "masked_word"):
            return name_of(model, int(self.logits([variant]).argmax()))
        target, memory, runner = self.replay.batch.target, None, self._runner(variant)
        if target is not None:
            memory = runner.run(Batch(variant.source[None]), encoder_only=True).memory
        ids = (variant.source if target is None else target[0])[: variant.rows[0] + 1].tolist()
        wanted = min(len(variant.rows), WRITTEN_TOKENS)
        limit = min(wanted + WORD_TOKENS, output_limit(model) - len(ids) + 1)
        with step("Answering without it", 0, 0):
            reader = self._reader(variant) or Reader(runner, memory, model.new_cache())
            steps = generate(reader, ids, limit, None, perf_counter()).steps
        ending = takewhile(str.isalnum, (each.output for each in steps[wanted:]))
        written = "".join([*(each.output for each in steps[:wanted]), *ending]).strip()
        return written + "…" * (len(variant.rows) > wanted < len(steps)) or steps[0].chosen.label

    def ablated(self, deleted: Sequence[int]) -> AblatedInput:
        trace, rows, parts = self.trace, list(self.outcome.rows), [self.parts[index] for index in deleted]
        source, segments = self.replay.batch.source[0], self.replay.batch.segments
        if self.reads_features:
            return AblatedInput(covered_features(trace, source, parts), rows)
        if self.unit == "patch":
            return AblatedInput(source, rows, covered=tuple(parts))
        if parts and trace.info.task == "next_token" and self.unit in PASSAGES and self._is_plain:
            return self._retokenized(source, parts)
        kept = torch.ones(len(source), dtype=torch.bool)
        kept[[token for part in parts for token in part.tokens]] = False
        if not (kept if trace.target else kept[: rows[0] + 1]).any():
            kept[0] = True  # something must be left to read the outcome from
        rows = rows if trace.target and not trace.info.classifies else (kept.cumsum(0) - 1)[rows].tolist()
        passage = None
        if trace.info.task == "answer_span":
            passage = torch.tensor(
                [token.segment == 1 and not token.special for token in trace.source.tokens]
            )[kept]
        return AblatedInput(source[kept], rows, None if segments is None else segments[0][kept], passage)

    def logits(self, variants: Sequence[AblatedInput], **options: Any) -> Tensor:
        """`[variant, row, choice]`. The choices of an answer span are its positions."""
        model, target = self.trace.model, self.replay.batch.target
        if self.reads_features:
            batch = Batch(torch.stack([each.source for each in variants]))
        else:
            batch = Batch.of([each.source.tolist() for each in variants], model.padding_id)
        if segments := [each.segments for each in variants if each.segments is not None]:
            batch = batch._replace(segments=pad_sequence(segments, batch_first=True))
        batch = batch._replace(target=None if target is None else target.expand(len(variants), -1))
        at = torch.tensor([each.rows for each in variants])
        logits = self._runner(variants[0]).run(batch, at=at, **options).logits
        assert logits is not None
        if passages := [each.passage for each in variants if each.passage is not None]:
            return logits.mT.masked_fill(~pad_sequence(passages, batch_first=True)[:, None], -torch.inf)
        return logits if logits.ndim == 3 else logits[:, None]

    def _readings(self, logits: Tensor, variants: Sequence[AblatedInput]) -> list[OutcomeValue]:
        readings = []
        for index, own in enumerate(logits):
            outcome = self.outcome
            if self.trace.info.task == "answer_span":  # its tokens have moved
                outcome = replace(outcome, ids=tuple(variants[index].rows))
            value, log_probability = outcome(own[None])
            readings.append(
                OutcomeValue(float(value), None if outcome.model.task == "score" else exp(log_probability))
            )
        return readings

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the outcome follows the whole of one text, which can then be edited and tokenized again."""
        tokens, input = self.trace.source.tokens, self.trace.input
        last = max(token.index for token in tokens if token.origin == "text")
        return (
            not (input.text_pair or input.truncate or input.input_ids or input.file)
            and self.outcome.rows[0] >= last
        )

    def _retokenized(self, source: Tensor, parts: Sequence[Part]) -> AblatedInput:
        """Taking out a passage's tokens alone would leave its spaces and line breaks behind."""
        texts = [
            _without(text, [part for part in parts if part.segment == segment])
            for segment, text in enumerate(self.trace.texts)
        ]
        ids = prepare(self.trace.model, self.trace.input.with_texts(texts)).ids
        prompt = sum(token.origin != "generated" for token in self.trace.source.tokens)
        rows = [row + len(ids) - prompt for row in self.outcome.rows]
        return AblatedInput(torch.cat([torch.tensor(ids), source[prompt:]]), rows)


def _without(given: str, parts: Sequence[Part]) -> str:
    text = given.rstrip()
    for part in sorted(parts, key=lambda part: -(part.start or 0)):
        head = len(text) - len(text.lstrip())
        text = text[:head] + without(text, Span(int(part.start or 0), int(part.end or 0)))
    return text + given[len(given.rstrip()) :]
