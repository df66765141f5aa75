"""What a run read, wrote and concluded, and what its model can do."""

from headscope.model.analysis.labels import describe_edits
from headscope.model.core.outcome import Generation, Prediction
from headscope.model.core.trace import Trace
from headscope.model.loading.catalogue import Architecture, Entry, Reads
from headscope.model.loading.model import Model, Size
from headscope.model.running.predict import prediction_of
from headscope.model.running.prompt import token_limit
from headscope.model.schema import Kind, Result
from headscope.model.text.tokens import Passage, Token


class Grouping(Result):
    tokens: list[Token]
    words: list[Token]


class Summary(Result):
    model: str
    architecture: Architecture
    reads: Reads
    kinds: dict[Kind, Size]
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
    """False when only the finished weights are available: no arithmetic, value weighting, edits or sweeps."""
    built_in: Entry | None
    """For a built-in or trained model: the words and sentences that it knows."""


def summarise(model: Model, trace: Trace) -> Summary:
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
        prediction=prediction_of(model, trace),
        generation=trace.generation,
        notes=list(trace.notes),
        max_tokens=token_limit(model),
        mask_token=model.tokenizer.mask_token if model.task == "masked_word" else None,
        has_chat=model.tokenizer.has_chat,
        tapped=model.tapped,
        built_in=model.built_in,
    )


def _grouping(passage: Passage | None) -> Grouping | None:
    return Grouping(tokens=list(passage.tokens), words=list(passage.words)) if passage else None
