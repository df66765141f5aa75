"""What an experiment measures: one logit against another, at one position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field, StrictInt
from torch import Tensor

from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, UnsupportedError, check_index
from headscope.model.running.predict import positions_read, prediction_of
from headscope.model.text.tags import UNTAGGED
from headscope.model.text.tokens import Passage, label_of

Answer = Annotated[str, Field(min_length=1, max_length=200)] | StrictInt
SAME_ANSWERS = "The answer and the rival are the same. Choose two different ones."


class Reading(Protocol):
    """A text as a model reads it. A Trace is one."""

    @property
    def model(self) -> Model: ...
    @property
    def source(self) -> Passage: ...
    @property
    def target(self) -> Passage | None: ...
    @property
    def last_output(self) -> int | None: ...


@dataclass(frozen=True)
class Measure:
    answer: int
    rival: int
    position: int

    def __call__(self, logits: Tensor | None) -> Tensor:
        """One number for each row of the batch."""
        assert logits is not None
        logits = logits.flatten(1)  # a vocabulary head was asked for this position alone
        return logits[:, self.answer] - logits[:, self.rival]


def last_position(trace: Trace, position: int | None) -> int:
    """The given position, or else the last."""
    count = len((trace.target or trace.source).tokens)
    check_index("position", position or 0, count)
    return count - 1 if position is None else position


def require_choices(model: Model) -> None:
    if model.task in ("none", "score", "answer_span"):
        raise UnsupportedError(
            f"{model.name} predicts neither tokens nor classes, so there is no answer to weigh against a rival. "
            "Choose a language model or a classifier."
        )


def measure_of(trace: Trace, answer: str | int, rival: str | int, position: int | None) -> Measure:
    require_choices(trace.model)
    (first, second), position = answer_ids(trace, [answer, rival], position)
    if first == second:
        raise InputError(SAME_ANSWERS)
    return Measure(first, second, position)


def answer_ids(trace: Reading, answers: Sequence[str | int], position: int | None) -> tuple[list[int], int]:
    """The tokens or classes that are named, and the position at which the first is read."""
    model = trace.model
    if model.task == "class":
        return [_class(model, each) for each in answers], 0
    if model.task == "tags":
        position = default_position(trace, answers[0]) if position is None else position
        check_index("position", position, len(trace.source.tokens))
        return [_class(model, each) for each in answers], position
    if position is None:
        position = default_position(trace, answers[0])
    return [_token(model, each, spaced=spaced_after(trace, position)) for each in answers], position


def spaced_after(trace: Reading, position: int) -> bool:
    """A word that follows another starts with a space, whether or not the user typed one."""
    tokens = (trace.target or trace.source).tokens
    check_index("position", position, len(tokens))
    read = tokens[position]
    if trace.model.task == "masked_word":
        return position > 1 and " " in read.gap
    return not (read.special or _ends_blank(trace.model, read.id))


def _ends_blank(model: Model, id: int | None) -> bool:
    return id is not None and model.tokenizer.written(id)[-1:].isspace()


def _class(model: Model, name: str | int) -> int:
    if isinstance(name, int):
        check_index("class", name, len(model.classes))
        return name
    names = [each.casefold() for each in model.classes]
    if name.strip().casefold() not in names:
        if name.strip() in map(str, range(len(names))):  # as a table holds a class's number
            return int(name)
        raise InputError(
            f"“{name}” is not a class of {model.name}. Choose from {', '.join(model.classes[:20])}."
        )
    return names.index(name.strip().casefold())


def tokens_of(model: Model, words: str | int, *, spaced: bool) -> list[int]:
    """The tokens in which a model would write an answer."""
    if isinstance(words, int):
        check_index("token id", words, model.tokenizer.size)
        return [words]
    written = f" {words}" if spaced and words[:1].isalnum() else words
    ids = model.tokenizer.plain_ids(written, target=model.architecture == "seq2seq")
    if (
        len(ids) > 1
        and model.tokenizer.written(ids[0]) == " "
        and not written[:1].isalnum()
        and words[0] != " "
    ):
        ids = ids[1:]  # SentencePiece puts a space before punctuation that stands alone
    if not ids or any(map(model.tokenizer.is_unknown, ids)):
        raise InputError(f"“{words}” is not in the vocabulary of {model.name}. Choose another word.")
    return ids


def _token(model: Model, word: str | int, *, spaced: bool) -> int:
    first, *others = ids = tokens_of(model, word, spaced=spaced)
    if others:
        pieces = " | ".join(label_of(model.tokenizer.written(id)) for id in ids[:8])
        raise InputError(
            f"“{word}” is {len(ids)} tokens for this model ({pieces}), and only single tokens "
            "can be compared. Use its first token, or choose another word."
        )
    return first


def _tagged_position(trace: Reading, answer: str | int | None) -> int:
    """The first token that is given that tag, or any tag."""
    if not isinstance(trace, Trace):
        raise InputError(
            "A tagger gives each token its own answer, and many examples cannot name one. Use one text."
        )
    wanted = None if answer is None else _class(trace.model, answer)
    tops = [slot for slot in prediction_of(trace).slots if not trace.source.tokens[slot.position].special]
    found = (
        s
        for s in tops
        if s.candidates[0].id == wanted or (wanted is None and s.candidates[0].label not in UNTAGGED)
    )
    return next(found, tops[0]).position


def default_position(trace: Reading, answer: str | int | None) -> int:
    if (model := trace.model).task == "next_token":
        return len((trace.target or trace.source).tokens) - 1
    if model.task == "tags":
        return _tagged_position(trace, answer)
    if trace.target:
        written = [*trace.target.ids[1:], trace.last_output or 0]
        if answer is None:
            return next((row for row, id in enumerate(written) if not model.tokenizer.is_special(id)), 0)
        wanted = tokens_of(model, answer, spaced=True)[0]
        return written.index(wanted) if wanted in written else 0
    if positions := positions_read(model, trace.source.ids):
        return positions[0]
    raise InputError(
        f"The text has no word to fill in. Put {model.tokenizer.mask_token} where the answer goes."
    )
