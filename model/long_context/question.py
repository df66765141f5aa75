"""A question about a document, the prompt that it makes, and what can be measured on its answer."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from time import perf_counter

import torch
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.session import Session
from headscope.model.core.inputs import Input, ModelName
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, TooLongError, UnsupportedError, check_index
from headscope.model.running.generate import generate
from headscope.model.running.prompt import prepare
from headscope.model.running.reader import Reader
from headscope.model.running.run import runner_for
from headscope.model.text.passages import Span, Unit, split, tidy

DEFAULT_READER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWER_TOKENS = 24
LEAST_PROBABILITY = 0.1  # the least probability at which an answer fits a place in a reply
PLAIN_LEAD_IN = "The answer is"  # for an answer that fits nowhere

TOWNS = {
    "text": "Anna lives in Paris. Ben lives in Tokyo. Clara lives in Cairo.",
    "question": "Ben lives in",
    "answer": "Tokyo",
}


class Question(Input):
    model: ModelName = DEFAULT_READER
    text: str
    """The document."""
    question: str
    """Put after the document. Without `chat`, end it where the answer should begin."""
    answer: str | None = None
    """The answer to measure. By default the model's own."""
    unit: Unit = "sentence"

    def amounts(self) -> dict[str, float]:
        return super().amounts() | {"answer_characters": len(self.answer or "")}


@dataclass(frozen=True)
class PreparedQuestion:
    """A question made ready for one model."""

    model: Model
    question: Question
    document: str
    notes: tuple[str, ...]
    reply: tuple[int, ...] = ()  # in a chat: what the model writes by itself
    lead_in: tuple[int, ...] = ()  # the words after which the right answer is measured
    spelling: tuple[int, ...] = ()  # the right answer's tokens there

    @property
    def spans(self) -> list[Span]:
        return split(self.document, self.question.unit)

    def span(self, index: int) -> Span:
        check_index("passage", index, len(spans := self.spans))
        return spans[index]

    def input(self, document: str | None = None, answer: tuple[int, ...] | None = None) -> Input:
        """The run that reads a document and gives, or else writes, the answer."""
        question = self.question
        text = f"{self.document if document is None else document}\n\n{question.question.strip()}".lstrip()
        output = answer or self.expected
        if answer is None and output and self.reply[: len(output)] == output:
            return self.own_input()  # that run holds the answer already
        new = None if output else question.max_new_tokens or ANSWER_TOKENS
        return question.only_input().replace(text=text, output_ids=output, max_new_tokens=new, truncate=False)

    def own_input(self) -> Input:
        """The run in which the model writes its own reply."""
        return PreparedQuestion(self.model, self.question.replace(answer=None), self.document, ()).input()

    @property
    def measured(self) -> slice:
        """The tokens of the output that are the answer."""
        return slice(len(self.lead_in), len(self.expected) if self.expected else None)

    @property
    def needs_placing(self) -> bool:
        return self.question.chat and bool((self.question.answer or "").strip())

    def places_in(self, own: Trace) -> list[PreparedQuestion]:
        """A chat reply is a sentence, so the answer is measured where it stands in it, or else where it may fit."""
        tokenizer, reply, answer = self.model.tokenizer, output_of(own), (self.question.answer or "").strip()
        for stop in range(1, len(reply) + 1):
            for start in reversed(range(max(0, stop - len(answer) - 1), stop)):
                if tokenizer.decode(reply[start:stop]).strip().casefold() == answer.casefold():
                    return [replace(self, reply=reply, lead_in=reply[:start], spelling=reply[start:stop])]
        assert own.hidden is not None
        spellings = [tuple(tokenizer.plain_ids(each)) for each in (answer, f" {answer}")]
        chances = self.model.unembed(own.hidden[output_rows(own)]).softmax(-1)[
            :, [ids[0] for ids in spellings]
        ]
        start, spelling = divmod(int(chances.argmax()), len(spellings))
        inside = replace(self, reply=reply, lead_in=reply[:start], spelling=spellings[spelling])
        plain = replace(inside, lead_in=tuple(tokenizer.plain_ids(PLAIN_LEAD_IN)), spelling=spellings[1])
        return [inside, plain] if chances.max() >= LEAST_PROBABILITY else [plain]

    @property
    def expected(self) -> tuple[int, ...] | None:
        """The output that is given to the model, up to the end of the answer."""
        if self.spelling:
            return self.lead_in + self.spelling
        if not (answer := (self.question.answer or "").strip()):
            return self.question.output_ids
        return tuple(self.model.tokenizer.plain_ids(answer if self.question.chat else f" {answer}"))


def answering_cost(shape: Shape, question: Question, others: int = 0) -> Cost:
    """What `answered` takes beyond reading the document once, and then that many runs of other documents."""
    steps = 0 if question.max_new_tokens or (question.answer and not question.chat) else ANSWER_TOKENS
    # In a chat the right answer gets a Trace of its own, and a Trace is kept while the others are run.
    traces = bool(question.chat and question.answer) + bool(others)
    seconds = steps * shape.seconds(shape.length + 1, shape.length) + others * shape.seconds(shape.length)
    return Cost(seconds, traces * shape.trace_bytes())


def answered(session: Session, question: Question) -> tuple[PreparedQuestion, Trace]:
    """The question made ready, and the run in which it is answered."""
    prepared = prepare_question(session.model(question.model), question)
    prepared = with_answer_placed(prepared, session.trace)
    return prepared, session.trace(prepared.input())


def with_answer_placed(prepared: PreparedQuestion, trace_of: Callable[[Input], Trace]) -> PreparedQuestion:
    if not prepared.needs_placing:
        return prepared
    *candidates, last = prepared.places_in(trace_of(prepared.own_input()))
    # An answer's first token may fit where the rest of it does not.
    return next(
        (
            each
            for each in candidates
            if answer_probability(each, trace_of(each.input())) >= LEAST_PROBABILITY
        ),
        last,
    )


def prepare_question(model: Model, question: Question) -> PreparedQuestion:
    """If the prompt is too long and may be truncated, the document is cut and the question is kept whole."""
    if model.task != "next_token":
        raise UnsupportedError(
            f"{model.name} does not continue text. Choose a decoder, such as {DEFAULT_READER}."
        )
    prepared = PreparedQuestion(model, question, tidy(question.text), ())
    if not prepared.document or not question.question.strip():
        raise InputError(
            f"The {'question' if prepared.document else 'document'} is empty. Type or paste one."
        )
    try:
        prepare(model, prepared.input().replace(output_ids=None, max_new_tokens=longest_output(prepared)))
    except TooLongError:
        if not question.truncate:
            raise
        room = model.limit - len(prepare(model, prepared.input(".")).ids) - longest_output(prepared)
        kept = first_tokens(model, prepared.document, room - 2)  # tokens may merge differently at the cut
        note = f"The document was cut to fit: {len(kept):,} of its {len(prepared.document):,} characters are kept."
        return replace(prepared, document=kept, notes=(note,))
    return prepared


def longest_output(prepared: PreparedQuestion) -> int:
    own = prepared.own_input().max_new_tokens or 0
    return (
        len(prepared.expected) + max(own, ANSWER_TOKENS) * prepared.needs_placing
        if prepared.expected
        else own
    )


def first_tokens(model: Model, text: str, count: int) -> str:
    pieces = [
        piece
        for piece in model.tokenizer.encode(model.tokenizer.opening(text, count + 1))[0][0].pieces
        if piece.end > piece.start
    ]
    return text if count >= len(pieces) else text[: pieces[max(count, 0)].start].rstrip()


def output_of(trace: Trace) -> tuple[int, ...]:
    return tuple(
        id for token in trace.source.tokens if token.origin == "generated" and (id := token.id) is not None
    )


def output_rows(trace: Trace) -> Tensor:
    """The rows that write the output."""
    return torch.tensor([token.index for token in trace.source.tokens if token.predicts])


def answer_of(prepared: PreparedQuestion, trace: Trace) -> tuple[int, ...]:
    """The output up to the end of the answer."""
    return output_of(trace)[: prepared.measured.stop]


def probability(logits: Tensor, answer: tuple[int, ...]) -> float:
    """The probability of the whole answer, from the logits of the rows that write it."""
    return float(logits.log_softmax(-1)[range(len(answer)), answer].double().sum().exp())


def answer_logits(prepared: PreparedQuestion, trace: Trace) -> Tensor:
    assert trace.hidden is not None
    return prepared.model.unembed(trace.hidden[output_rows(trace)[prepared.measured]])


def answer_probability(prepared: PreparedQuestion, trace: Trace) -> float:
    return probability(answer_logits(prepared, trace), output_of(trace)[prepared.measured])


def answer_attention(prepared: PreparedQuestion, trace: Trace) -> Tensor:
    """`[layer, head, key]`: the mean over the rows that write the answer."""
    rows = output_rows(trace)[prepared.measured]
    layers = [sum(each.weights(None, block).sum(1) for block in each.blocks(rows)) for each in trace.layers()]
    return torch.stack([torch.as_tensor(layer) for layer in layers]) / len(rows)


def tokens_in(trace: Trace, span: Span) -> Tensor:
    """A mask of the span's tokens. The first token is left out, because it is an attention sink."""
    inside = [
        t.origin == "text" and t.index > 0 and span.start <= t.start < span.end for t in trace.source.tokens
    ]
    return torch.tensor(inside)


@torch.inference_mode()
def try_prompt(prepared: PreparedQuestion, document: str, answer: tuple[int, ...]) -> tuple[float, str]:
    """The answer's probability after another document, and what the model writes there. Keeps no Trace."""
    model, input = prepared.model, prepared.input(document, answer)
    ids = prepare(model, input).ids
    reader = Reader(runner_for(model, input), cache=model.new_cache())
    if len(ids) > 1 and reader.cache is not None:
        reader.read(ids[:-1], [])
    writer = replace(reader, cache=deepcopy(reader.cache))
    logits = reader.read([*ids, *answer[:-1]], list(range(len(ids) - 1, len(ids) - 1 + len(answer))))
    limit = min(max(len(answer), ANSWER_TOKENS if prepared.question.chat else 0), model.limit - len(ids))
    written = generate(writer, ids, limit, None, perf_counter()).text.strip()
    return probability(logits[prepared.measured], answer[prepared.measured]), written
