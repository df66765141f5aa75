"""What a run read, wrote and concluded, and what its model can do."""

from collections.abc import Iterator
from typing import Annotated, Any

from headscope.model.analysis.cost import Cost
from headscope.model.analysis.labels import describe_edits
from headscope.model.analysis.registry import analysis
from headscope.model.catalogue import Architecture, Entry, Reads
from headscope.model.core.model import StackSize
from headscope.model.core.predictions import Generation, Prediction, Slot
from headscope.model.core.trace import Trace
from headscope.model.running.predict import predict_at, prediction_of
from headscope.model.schema import Index, Kind, Request, Result, TokenOf
from headscope.model.text.tokens import Passage, Token

SAVED_ROWS = 64


class Grouping(Result):
    tokens: list[Token]
    words: list[Token]


class Summary(Result):
    model: str
    architecture: Architecture
    reads: Reads
    kinds: dict[Kind, StackSize]
    tokens: list[Token]
    """The text, then any tokens that a decoder generated."""
    words: list[Token]
    output_tokens: list[Token] | None
    """Seq2seq: the decoder's rows. Each reads its own token and writes the one in `predicts`."""
    output_words: list[Token] | None
    """Seq2seq: the steps that write each whole word."""
    decoder_queries: Grouping | None
    """A decoder with an output: `tokens` again, grouped by the word that they write."""
    decoder_keys: Grouping | None
    """Seq2seq: `output_tokens` again, grouped by the word that they spell."""
    patches: list[Token] | None
    """An image-text model: the tokens of its vision tower, which is its `encoder`."""
    edits: list[str]
    """Each edit in words."""
    prediction: Prediction
    generation: Generation | None
    notes: list[str]
    """Anything cut, unavailable or probably not meant."""
    max_tokens: int
    mask_token: str | None
    has_chat: bool
    tapped: bool
    """False when the model computes its scores in a way of its own, so that there are no queries and keys."""
    editable: bool
    """False when only the finished weights are available: no value weighting, edits, sweeps or attribution."""
    languages: list[str]
    """What `source_language` and `target_language` may be."""
    built_in: Entry | None
    """For a built-in or trained model: the words and sentences that it knows."""


@analysis("run", cost=lambda shape, _: Cost(shape.length * 1e-5), saved=lambda _: [{}])
def summarise(trace: Trace) -> Summary:
    """The tokens, the model's shape and its prediction. Streamed, each generated token arrives as `partial`."""
    model = trace.info
    output = trace.target and (trace.rows or trace.target)
    return Summary(
        model=model.name,
        architecture=model.architecture,
        reads=model.reads,
        kinds=model.kinds,
        tokens=list(trace.source.tokens),
        words=list(trace.source.words),
        output_tokens=output and list(output.tokens),
        output_words=output and list(output.words),
        decoder_queries=_grouping(None if trace.target else trace.rows),
        decoder_keys=_grouping(trace.target),
        edits=describe_edits(trace),
        prediction=prediction_of(trace),
        generation=trace.generation,
        notes=list(trace.notes),
        max_tokens=model.limit,
        mask_token=model.mask_token,
        has_chat=model.has_chat,
        tapped=model.has_qkv,
        editable=model.editable,
        languages=list(model.languages),
        patches=trace.patches and list(trace.patches.tokens),
        built_in=model.built_in,
    )


def _grouping(passage: Passage | None) -> Grouping | None:
    return Grouping(tokens=list(passage.tokens), words=list(passage.words)) if passage else None


class PredictRequest(Request):
    position: Annotated[Index, TokenOf("positions")]
    """A token index; for a seq2seq model, a step of the output."""


def _last_rows(trace: Trace) -> Iterator[dict[str, Any]]:
    rows = 0 if trace.hidden is None or trace.info.task == "masked_word" else len(trace.hidden)
    return ({"position": row} for row in range(rows)[-SAVED_ROWS:])


@analysis("predict", example={"model": "openai-community/gpt2", "position": 10}, saved=_last_rows)
def predict(trace: Trace, request: PredictRequest) -> Slot:
    """The likeliest tokens as read from any one position."""
    return predict_at(trace, request.position)
