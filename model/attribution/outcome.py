"""The outcome that is explained, and how it is read from logits."""

from dataclasses import dataclass
from math import exp, log
from typing import Annotated, NamedTuple

from torch import Tensor
from torch.nn.functional import logsigmoid

from headscope.model.analysis.session import Session
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, UnsupportedError, check_index
from headscope.model.running.measure import (
    SAME_ANSWERS,
    Answer,
    answer_ids,
    default_position,
    last_position,
    spaced_after,
)
from headscope.model.running.predict import predict_at, prediction_of
from headscope.model.schema import Index, Request, TokenOf
from headscope.model.text.tags import BLANK
from headscope.model.text.tokens import label_of

PER_TOKEN = 0.1  # of log-probability: any change to a prompt moves each token of a long reply a little
SCORE_SHARE = 0.1


class OutcomeRequest(Request):
    answer: Answer | None = None
    """A class, a score's name, a token, or for a model that writes, any words. By default the model's own."""
    rival: Answer | None = None
    """One token or class. With it the outcome is logit(answer) - logit(rival)."""
    position: Annotated[Index | None, TokenOf("positions")] = None
    """As in `/sweep`."""
    span: tuple[Index, Index] | None = None
    """`[start, stop]` of the output's tokens to explain, counted from its first. By default all of them."""


class OutcomeValue(NamedTuple):
    value: float
    probability: float | None  # a score has none


@dataclass(frozen=True)
class Outcome:
    """The log-odds of `ids` at `rows`, their lead over a rival, or a score."""

    model: Model
    label: str
    rows: tuple[int, ...]  # the positions that it is read from; an answer span's first and last
    ids: tuple[int, ...]
    rival: int | None = None

    def matters(self, before: OutcomeValue, after: OutcomeValue) -> bool:
        """Whether the probability has halved (or fallen further, for a long reply), or a score has lost a tenth."""
        if before.probability is None or after.probability is None:
            return before.value - after.value > SCORE_SHARE * abs(before.value)
        if self.rival is not None or not before.probability:
            return before.value - after.value > max(log(2), PER_TOKEN * len(self.ids))
        return after.probability < before.probability * min(0.5, exp(-PER_TOKEN * len(self.ids)))

    def __call__(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The value and the log-probability for each row of a batch. `logits` is `[batch, row, choice]`."""
        steps, ids = range(len(self.ids)), self.ids
        own = logits[:, steps, ids].sum(1)
        if self.model.task == "score":
            return own, own
        logs = logsigmoid(logits.double()) if self.model.multi_label else logits.double().log_softmax(-1)
        log_probability = logs[:, steps, ids].sum(1).clamp(max=-1e-15)
        # Odds, unlike a probability, still move when the model is sure.
        odds = log_probability - (-log_probability.expm1()).log()
        return odds if self.rival is None else own - logits[:, 0, self.rival], log_probability


def name_of(model: Model, id: int) -> str:
    if model.task in ("class", "tags", "score"):
        return model.classes[id] if len(model.classes) > 1 or model.reads == "image_text" else "Score"
    return label_of(model.tokenizer.written(id))


def outcome_of(trace: Trace, request: OutcomeRequest, session: Session) -> tuple[Outcome, Trace]:
    """The outcome, and the Trace to read it from. An answer of several tokens needs a new, longer Trace."""
    model = trace.model
    if model.task == "none":
        raise UnsupportedError(
            f"{model.name} predicts nothing, so there is no answer to explain. Choose a model with a head."
        )
    if request.span and not trace.rows:
        raise InputError("A span is part of an output, and this run has none. Generate one, or leave it out.")
    if model.task in ("score", "answer_span"):
        if request.rival is not None:
            raise InputError(f"The outcome of {model.name} has no rival. Leave it out.")
        return (
            _score(trace, request.answer) if model.task == "score" else _answer_span(trace, request)
        ), trace
    if words := _several_tokens(trace, request):
        position = last_position(trace, request.position) if trace.target is None else 0
        given = tuple(id for row, id in _written(trace) if row < position)
        changes = {"target": request.answer} if trace.target else {"output_ids": given + words}
        trace = session.trace(trace.input.replace(max_new_tokens=None, **changes))
        return _output(trace, (len(given), 1_000_000)), trace

    if request.answer is not None:
        ids, position = answer_ids(trace, [request.answer], request.position)
        outcome = _single(trace, ids[0], position)
    elif trace.rows and request.position is None:
        outcome = _output(trace, request.span)
    else:
        outcome = _predicted(trace, request.position)
    if request.rival is None:
        return outcome, trace
    if len(outcome.ids) > 1:
        raise InputError(
            "A rival is weighed against one token. Choose one token of the output, or an answer."
        )
    (rival,), _ = answer_ids(trace, [request.rival], outcome.rows[0])
    if rival == outcome.ids[0]:
        raise InputError(SAME_ANSWERS)
    return Outcome(model, outcome.label, outcome.rows, outcome.ids, rival), trace


def _written(trace: Trace) -> list[tuple[int, int]]:
    """Each row that writes a token of the output, with that token."""
    ids = [*(trace.target or trace.source).ids, trace.last_output or 0]
    return (
        [(row.index, ids[row.index + 1]) for row in trace.rows.tokens if row.predicts] if trace.rows else []
    )


def _several_tokens(trace: Trace, request: OutcomeRequest) -> tuple[int, ...]:
    """The answer's tokens, if it is to be given to the model as its output."""
    model, answer = trace.model, request.answer
    if (
        not isinstance(answer, str)
        or model.task not in ("next_token", "output_text")
        or request.rival is not None
    ):
        return ()
    position = last_position(trace, request.position)
    spaced = answer[0].isalnum() and (trace.target is not None or spaced_after(trace, position))
    ids = tuple(model.tokenizer.plain_ids(" " * spaced + answer, target=trace.target is not None))
    inside_prompt = trace.target is None and position + 1 < len(trace.source.ids) - len(_written(trace))
    return () if len(ids) < 2 or inside_prompt else ids


def _output(trace: Trace, span: tuple[int, int] | None) -> Outcome:
    tokenizer = trace.model.tokenizer
    chosen = [
        (row, id) for row, id in _written(trace)[slice(*span or (None,))] if not tokenizer.is_special(id)
    ]
    if not chosen:
        raise InputError("That part of the output holds no words. Choose another span, or give an answer.")
    rows, ids = zip(*chosen, strict=True)
    return Outcome(
        trace.model, tokenizer.decode(list(ids)).strip() or label_of(tokenizer.written(ids[0])), rows, ids
    )


def _predicted(trace: Trace, position: int | None) -> Outcome:
    if trace.info.task == "tags":
        return _tagged(trace, position)
    if position is not None and trace.info.task != "class":
        slot = predict_at(trace, position)
        own = dict(_written(trace)).get(position, slot.candidates[0].id)
        return _single(trace, own, position)
    if not (slots := prediction_of(trace).slots):
        raise InputError(
            f"The text has no word to fill in. Put {trace.info.mask_token} where the answer goes."
        )
    return _single(trace, slots[0].candidates[0].id, slots[0].position)


def _tagged(trace: Trace, position: int | None) -> Outcome:
    """One token's tag, or by default a speech model's whole transcript."""
    prediction = prediction_of(trace)
    heard = [(s.position, s.candidates[0].id) for s in prediction.slots if s.candidates[0].label != BLANK]
    if position is None and trace.info.reads == "audio" and heard:
        return Outcome(trace.model, prediction.text or "", *zip(*heard, strict=True))  # type: ignore[arg-type]
    position = default_position(trace, None) if position is None else last_position(trace, position)
    return _single(trace, prediction.slots[position].candidates[0].id, position)


def _single(trace: Trace, id: int, position: int) -> Outcome:
    rows = _class_row(trace) if trace.info.task in ("class", "score") else (position,)
    return Outcome(trace.model, name_of(trace.model, id), rows, (id,))


def _class_row(trace: Trace) -> tuple[int]:
    return (trace.info.class_position(len(trace.source.tokens)),)


def _score(trace: Trace, answer: str | int | None) -> Outcome:
    names = [score.label for score in prediction_of(trace).scores]
    if isinstance(answer, str) and answer not in names:
        raise InputError(
            f"“{answer}” is not a score of {trace.info.name}. Choose from {', '.join(names[:20])}."
        )
    check_index("score", id := names.index(answer) if isinstance(answer, str) else answer or 0, len(names))
    return _single(trace, id, 0)


def _answer_span(trace: Trace, request: OutcomeRequest) -> Outcome:
    prediction, passage = prediction_of(trace), trace.input.text_pair or ""
    if prediction.span is None:
        raise InputError(f"{trace.info.name} marks an answer in a passage. Give the passage as text_pair.")
    if request.answer is None:
        ends = (prediction.span.start, prediction.span.end)
        return Outcome(trace.model, prediction.text or "", ends, ends)
    start = passage.find(words := str(request.answer).strip())
    inside = [
        t.index for t in trace.source.tokens if t.segment and t.start < start + len(words) and start < t.end
    ]
    if start < 0 or not inside:
        raise InputError(f"“{words}” is not in the passage. Give the answer as it stands there.")
    return Outcome(trace.model, words, (inside[0], inside[-1]), (inside[0], inside[-1]))
