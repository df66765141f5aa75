"""Read the model's conclusion from its logits."""

import torch
from torch import Tensor

from headscope.model.core.model import Model
from headscope.model.core.predictions import AnswerSpan, Candidate, Prediction, Score, Slot
from headscope.model.core.trace import Trace
from headscope.model.errors import UnsupportedError, check_index
from headscope.model.text.tags import tagged, transcript
from headscope.model.text.tokens import Passage, label_of

TOP, TOP_TAGS = 8, 5
MAX_MASKS = 32
MAX_ANSWER_TOKENS = 30


def probabilities_of(model: Model, logits: Tensor) -> Tensor:
    """A multi-label classifier's labels do not compete, so each has its own sigmoid."""
    return logits.sigmoid() if model.multi_label else logits.softmax(-1)


def candidate(model: Model, probabilities: Tensor, id: int) -> Candidate:
    if model.classifies:
        label = text = model.classes[id]
    else:
        text = model.tokenizer.written(id)
        label = label_of(text) if id < model.tokenizer.size else model.tokenizer.raw(id)
    return Candidate(id=id, label=label, text=text, probability=float(probabilities[id]))


def likeliest(model: Model, probabilities: Tensor) -> list[Candidate]:
    ids = probabilities.topk(min(TOP_TAGS if model.task == "tags" else TOP, len(probabilities))).indices
    return [candidate(model, probabilities, id) for id in ids.tolist()]


def positions_read(model: Model, ids: list[int]) -> list[int]:
    """Where the model's conclusion is read from its vocabulary head."""
    if model.task == "masked_word":
        return [at for at, id in enumerate(ids) if id == model.tokenizer.mask_id][:MAX_MASKS]
    if model.task == "tags":
        return list(range(len(ids)))
    return [len(ids) - 1] if model.task == "next_token" else []


def conclude(
    model: Model, passage: Passage, batch: Tensor | None, item: int, text_pair: str | None = None
) -> Prediction:
    """From one row of a batch of logits."""
    if batch is None or (model.task == "answer_span" and not text_pair):
        return Prediction(task=model.task)
    logits = batch[item]
    if model.task == "answer_span":
        span = _answer_span(passage, logits)
        answer = (text_pair or "")[passage.tokens[span.start].start : passage.tokens[span.end].end]
        return Prediction(task=model.task, text=answer, span=span)
    if model.task == "score":
        names = model.classes if len(model.classes) > 1 or model.reads == "image_text" else ("Score",)
        scores = [Score(label=name, value=value) for name, value in zip(names, logits.tolist(), strict=True)]
        return Prediction(task="score", text=", ".join(f"{each.value:.4g}" for each in scores), scores=scores)
    if model.task == "class":
        probabilities = probabilities_of(model, logits)
        read_from = model.class_position(len(passage.tokens))
        slots = [Slot(position=read_from, candidates=likeliest(model, probabilities))]
    else:
        rows = zip(positions_read(model, passage.ids), logits.softmax(-1), strict=True)
        slots = [Slot(position=at, candidates=likeliest(model, row)) for at, row in rows]
    if model.task == "tags":
        labels = [slot.candidates[0].label for slot in slots]
        said = transcript(labels) if model.reads == "audio" else tagged(passage, labels)
        return Prediction(task="tags", text=said, slots=slots)
    return Prediction(
        task=model.task, text=" ".join(s.candidates[0].label for s in slots) or None, slots=slots
    )


@torch.inference_mode()
def prediction_of(trace: Trace) -> Prediction:
    if trace.prediction is not None:
        return trace.prediction
    assert trace.hidden is not None
    at = positions_read(model := trace.model, trace.source.ids)
    return conclude(model, trace.source, model.unembed(trace.hidden[at])[None] if at else None, 0)


def predict_at(trace: Trace, position: int) -> Slot:
    """What the model predicts from any one position."""
    if trace.hidden is None:
        raise UnsupportedError(
            f"{trace.info.name} predicts no tokens here. Choose a language or seq2seq model."
        )
    model = trace.model
    check_index("position", position, len(trace.hidden))
    probabilities = model.unembed(trace.hidden[position : position + 1])[0].softmax(-1)
    ids = (trace.target or trace.source).ids + ([] if trace.last_output is None else [trace.last_output])
    follows = model.task != "masked_word" and position + 1 < len(ids)
    actual = candidate(model, probabilities, ids[position + 1]) if follows else None
    return Slot(position=position, candidates=likeliest(model, probabilities), actual=actual)


def outside_passage(pair: Passage) -> Tensor:
    """True where an answer span cannot lie."""
    return torch.tensor([token.segment == 0 or token.special for token in pair.tokens])


def _answer_span(passage: Passage, logits: Tensor) -> AnswerSpan:
    starts, ends = logits.unbind(-1)
    outside = outside_passage(passage)
    start, end = (
        scores.masked_fill(outside, -torch.inf).softmax(0).nan_to_num() for scores in (starts, ends)
    )
    first, last, probability = best_span(start, end)
    return AnswerSpan(start=first, end=last, probability=probability, start_scores=starts, end_scores=ends)


def best_span(start: Tensor, end: Tensor) -> tuple[int, int, float]:
    """The first and last token of the likeliest span, from each token's probability of being either."""
    spans = torch.nn.functional.pad(end, (0, MAX_ANSWER_TOKENS - 1)).unfold(0, MAX_ANSWER_TOKENS, 1)
    joint = start[:, None] * spans  # [first token, length - 1]
    first, extra = divmod(int(joint.argmax()), MAX_ANSWER_TOKENS)
    return first, first + extra, float(joint.max())
