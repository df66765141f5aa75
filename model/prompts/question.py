"""A question about a document, the prompt that it makes, and what can be measured on its answer."""

from copy import deepcopy
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, TooLongError, UnsupportedError, check_index
from headscope.model.loading.model import Model
from headscope.model.prompts.passages import Span, Unit, split, tidy
from headscope.model.running.generate import generate
from headscope.model.running.inputs import Input, ModelName, Text
from headscope.model.running.passes import Reader
from headscope.model.running.prompt import prepare, token_limit
from headscope.model.running.run import prepare_edits

DEFAULT_READER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWER_TOKENS = 24
MAX_ANSWER_TOKENS = 128

Short = Annotated[str, Field(max_length=20_000)]


class Question(Input):
    model: ModelName = DEFAULT_READER
    text: Text
    """The document."""
    question: Short
    """Put after the document. Without `chat`, end it where the answer should begin."""
    answer: Short | None = None
    """The answer to measure. By default the model's own."""
    unit: Unit = "sentence"


@dataclass(frozen=True)
class Asked:
    """A question made ready for one model."""

    model: Model
    question: Question
    document: str
    notes: tuple[str, ...]

    @property
    def spans(self) -> list[Span]:
        return split(self.document, self.question.unit)

    def span(self, index: int) -> Span:
        check_index("passage", index, len(spans := self.spans))
        return spans[index]

    def input(self, document: str | None = None, answer: tuple[int, ...] | None = None) -> Input:
        """The run that reads a document and gives, or else writes, the answer."""
        asked = self.question
        text = f"{self.document if document is None else document}\n\n{asked.question.strip()}".lstrip()
        output = answer or self.expected
        new = None if output else min(asked.max_new_tokens or ANSWER_TOKENS, MAX_ANSWER_TOKENS)
        return asked.only_input().but(text=text, output_ids=output, max_new_tokens=new, truncate=False)

    @property
    def expected(self) -> tuple[int, ...] | None:
        if not (answer := (self.question.answer or "").strip()):
            return self.question.output_ids
        ids = self.model.tokenizer.plain_ids(answer if self.question.chat else f" {answer}")
        if len(ids) > MAX_ANSWER_TOKENS:
            raise InputError(
                f"The answer has {len(ids):,} tokens; at most {MAX_ANSWER_TOKENS} are measured. Shorten it."
            )
        return tuple(ids)


def ask(model: Model, question: Question) -> Asked:
    """When the prompt is too long it is the document that gives way, never the question."""
    if model.task != "next_token":
        raise UnsupportedError(
            f"{model.name} does not continue text. Choose a decoder, such as {DEFAULT_READER}."
        )
    asked = Asked(model, question, tidy(question.text), ())
    if not asked.document or not question.question.strip():
        raise InputError(f"The {'question' if asked.document else 'document'} is empty. Type or paste one.")
    try:
        prepare(model, asked.input())
    except TooLongError:
        if not question.truncate:
            raise
        shortest = asked.input(".")
        room = token_limit(model) - len(prepare(model, shortest).ids)
        room -= len(shortest.output_ids or ()) or shortest.max_new_tokens or 0
        kept = first_tokens(model, asked.document, room - 2)  # tokens may merge differently at the cut
        note = (
            f"The document was cut to fit: {len(kept):,} of its {len(asked.document):,} characters are kept."
        )
        return replace(asked, document=kept, notes=(note,))
    return asked


def first_tokens(model: Model, text: str, count: int) -> str:
    pieces = [
        piece
        for piece in model.tokenizer.encode(model.tokenizer.opening(text, count + 1))[0][0].pieces
        if piece.end > piece.start
    ]
    return text if count >= len(pieces) else text[: pieces[max(count, 0)].start].rstrip()


def answer_of(trace: Trace) -> tuple[int, ...]:
    return tuple(
        id for token in trace.source.tokens if token.origin == "generated" and (id := token.id) is not None
    )


def answer_rows(trace: Trace) -> Tensor:
    """The rows that write the answer."""
    return torch.tensor([token.index for token in trace.source.tokens if token.predicts])


def probability(logits: Tensor, answer: tuple[int, ...]) -> float:
    """Of the whole answer, from the logits of the rows that write it."""
    return float(logits.log_softmax(-1)[range(len(answer)), answer].double().sum().exp())


def answer_probability(model: Model, trace: Trace) -> float:
    assert trace.hidden is not None
    return probability(model.unembed(trace.hidden[answer_rows(trace)]), answer_of(trace))


def answer_attention(trace: Trace) -> Tensor:
    """`[layer, head, key]`: the mean over the rows that write the answer."""
    rows = answer_rows(trace)
    layers = [sum(each.weights(None, block).sum(1) for block in each.blocks(rows)) for each in trace.layers()]
    return torch.stack([torch.as_tensor(layer) for layer in layers]) / len(rows)


def tokens_in(trace: Trace, span: Span) -> Tensor:
    """The first token is left out: models park unused attention there, whatever it says."""
    inside = [
        t.origin == "text" and t.index > 0 and span.start <= t.start < span.end for t in trace.source.tokens
    ]
    return torch.tensor(inside)


@torch.inference_mode()
def try_prompt(asked: Asked, document: str, answer: tuple[int, ...]) -> tuple[float, str]:
    """The answer's probability after another document, and what the model writes there. Keeps no Trace."""
    model, input = asked.model, asked.input(document, answer)
    ids = prepare(model, input).ids
    reader = Reader(model, prepare_edits(model, input), cache=model.new_cache(), keep=False)
    if len(ids) > 1:
        reader.read(ids[:-1], [])
    writer = replace(reader, cache=deepcopy(reader.cache))
    logits = reader.read([*ids, *answer[:-1]], list(range(len(ids) - 1, len(ids) - 1 + len(answer))))
    assert logits is not None
    limit = min(max(len(answer), ANSWER_TOKENS if asked.question.chat else 0), token_limit(model) - len(ids))
    return probability(logits, answer), generate(writer, ids, limit, None, perf_counter()).text.strip()
