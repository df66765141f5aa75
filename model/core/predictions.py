"""What the model concluded."""

from typing import Literal

from headscope.model.schema import Result, Vector

Task = Literal["next_token", "masked_word", "class", "tags", "score", "answer_span", "output_text", "none"]


class Candidate(Result):
    id: int
    """A token id, or a class's number."""
    label: str
    text: str
    """The token as it would be written, with its leading space."""
    probability: float


class Slot(Result):
    """The likeliest tokens or classes, as read from one position."""

    position: int
    candidates: list[Candidate]
    actual: Candidate | None = None
    """The token that does come next in the text or the output."""


class AnswerSpan(Result):
    start: int
    """The first token of the answer."""
    end: int
    """Its last token."""
    probability: float
    start_scores: Vector
    """The model's logit for the answer starting at each token."""
    end_scores: Vector


class Score(Result):
    """A regression or reranking head's raw output, which is not a probability."""

    label: str
    value: float


class Prediction(Result):
    task: Task
    text: str | None = None
    """The conclusion in words: the likeliest token or class, the tagged words, the score, the answer, or the output."""
    slots: list[Slot] = []
    scores: list[Score] = []
    span: AnswerSpan | None = None


class Step(Result):
    """One generated token."""

    chosen: Candidate
    alternatives: list[Candidate]
    """The likeliest tokens under the model's own probabilities, before temperature, top-k and top-p."""
    output: str
    """The text that this token completes; empty while a character is still in pieces."""
    seconds: float
    """Since the run began."""
    cache_bytes: int


class Generation(Result):
    steps: list[Step]
    text: str
    finish: Literal["end", "length"]
    time_to_first_token: float
    tokens_per_second: float | None
    """After the first token."""
