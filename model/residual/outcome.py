"""The choices that a model weighs at one position: tokens, classes, scores, or where an answer starts."""

from dataclasses import dataclass
from typing import Annotated, Self

import torch
from torch import Tensor

from headscope.model.core.predictions import Candidate
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, UnsupportedError, check_index
from headscope.model.running.measure import Answer, answer_ids, default_position
from headscope.model.running.predict import candidate, outside_passage, prediction_of, probabilities_of
from headscope.model.schema import Index, Request, TokenOf


class AnswerRequest(Request):
    answer: Answer | None = None
    """One token, a class name, or the id of either. By default the model's own."""
    position: Annotated[Index | None, TokenOf("positions")] = None
    """As in `/sweep`."""


@dataclass(frozen=True)
class Choices:
    trace: Trace
    position: int
    named: int | None  # the answer that was asked for

    @classmethod
    def of(cls, trace: Trace, request: AnswerRequest) -> Self:
        info = trace.info
        if info.task == "none" or (info.task == "answer_span" and not trace.input.text_pair):
            raise UnsupportedError(
                f"{info.name} predicts nothing here. Choose a model with a head, or add a passage."
            )
        if info.task in ("class", "score", "answer_span"):
            position = info.class_position(len(trace.source.tokens))
        else:
            position = (
                default_position(trace, request.answer) if request.position is None else request.position
            )
        check_index("position", position, len((trace.target or trace.source).tokens))
        return cls(trace, position, None if request.answer is None else _id(trace, request.answer, position))

    @property
    def by_position(self) -> bool:
        """Whether each position makes a prediction of its own."""
        return self.trace.info.task in ("next_token", "masked_word", "output_text", "tags")

    def logits(self, given: Tensor | None) -> Tensor:
        """`[..., choice]`, from what the model gives."""
        assert given is not None
        if self.trace.info.task != "answer_span":
            return given
        return given[..., 0].masked_fill(outside_passage(self.trace.source), -torch.inf)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits if self.trace.info.task == "score" else probabilities_of(self.trace.model, logits)

    def answer(self, logits: Tensor) -> int:
        """The one that was asked for, or else the token that the model wrote there, or its likeliest."""
        trace, row = self.trace, self.position
        if self.named is not None or trace.info.task == "score":
            return self.named or 0
        if self.by_position and trace.rows and trace.rows.tokens[row].predicts:
            return [*(trace.target or trace.source).ids, trace.last_output or 0][row + 1]
        if span := trace.info.task == "answer_span" and prediction_of(trace).span:
            return span.start
        return int(logits.argmax())

    def id_of(self, name: str | int) -> int:
        return _id(self.trace, name, self.position)

    def candidate(self, probabilities: Tensor, id: int) -> Candidate:
        if self.trace.info.task not in ("answer_span", "score"):
            return candidate(self.trace.model, probabilities, id)
        label = _names(self.trace)[id]
        return Candidate(id=id, label=label, text=label, probability=float(probabilities[id]))


def _names(trace: Trace) -> list[str]:
    if trace.info.task == "score":
        return [score.label for score in prediction_of(trace).scores]
    return [token.label if token.segment and not token.special else "" for token in trace.source.tokens]


def _id(trace: Trace, name: str | int, position: int) -> int:
    if trace.info.task not in ("answer_span", "score"):
        return answer_ids(trace, [name], position)[0][0]
    names = _names(trace)
    id = name if isinstance(name, int) else names.index(name.strip()) if name.strip() in names else -1
    if not (0 <= id < len(names) and names[id]):
        what = "a score of this model" if trace.info.task == "score" else "a token of the passage"
        raise InputError(f"“{name}” is not {what}. Choose from {', '.join(filter(None, names))[:200]}.")
    return id
