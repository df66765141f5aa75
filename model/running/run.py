"""Run a model on an input and keep the Trace."""

import time
from collections.abc import Mapping
from dataclasses import replace

import torch

from headscope.model.core.outcome import Generation, Prediction
from headscope.model.core.records import Record
from headscope.model.core.tap import Editing, Site
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.loading.model import Model
from headscope.model.running.editing import check_applied, mean_outputs, needs_means, resolve
from headscope.model.running.generate import generate
from headscope.model.running.inputs import Input
from headscope.model.running.passes import Reader
from headscope.model.running.predict import conclude, positions_read
from headscope.model.running.prompt import Prompt, output_limit, prepare, prepare_target
from headscope.model.schema import Kind
from headscope.model.text.rows import with_output
from headscope.model.text.tokens import read

DEFAULT_OUTPUT_TOKENS = 64
_UNTAPPED = (
    "This model hands out only its finished weights: they are exact, but the arithmetic, "
    "value weighting, edits and sweeps are unavailable."
)


@torch.inference_mode()
def run(model: Model, input: Input) -> Trace:
    prompt, editing = prepare(model, input), prepare_edits(model, input)
    trace = (_run_seq2seq if model.architecture == "seq2seq" else _run_stack)(model, input, prompt, editing)
    check_applied(trace, editing.edits)
    return trace


def outline(model: Model, input: Input) -> Trace:
    """The tokens of the text, without a run: enough to tell that an analysis would be too much."""
    return Trace(
        model=model.name,
        source=read(prepare(model, input).strands),
        target=None,
        records=dict.fromkeys(model.kinds, ()),
        positions={},
        hidden=None,
        prediction=None,
    )


def prepare_edits(model: Model, input: Input) -> Editing:
    edits = resolve(model, input.edits)
    if not needs_means(edits):
        return Editing(edits)
    # A decoder's means come from the text alone, so they stay the same however much it generates.
    plain = input.but(max_new_tokens=None, output_ids=None) if model.architecture == "decoder" else input
    return Editing(edits, mean_outputs(run(model, plain.but(edits=())), edits))


def _run_stack(model: Model, input: Input, prompt: Prompt, editing: Editing) -> Trace:
    began, ids = time.perf_counter(), prompt.ids
    segments = prompt.segments if model.architecture == "encoder" else None
    reader = Reader(model, editing, segments, features=prompt.sensed.features if prompt.sensed else None)
    new, generation = list(input.output_ids or ()), None
    if input.max_new_tokens and not new:
        # With a cache the steps' own records add up to the Trace, and a long prompt is read only once.
        cache = model.new_cache() if input.kv_cache else None
        writer = Reader(model, editing, cache=cache, keep=input.kv_cache and model.tapped)
        generation = generate(writer, ids, input.max_new_tokens, input.sampling, began)
        new, reader = _chosen(generation), writer if writer.keep else reader
    late = model.predicts_late  # in a short run, the vocabulary head would take a quarter of the time
    logits = reader.read(ids + new, [] if late else positions_read(model, ids + new))

    rows = None
    if new:
        written = model.tokenizer.generated(new, shift=len(input.text_pair or input.text))
        whole = read([*prompt.strands, written._replace(segment=prompt.strands[-1].segment)])
        source, rows = with_output(whole, read([written]), len(ids) - 1)
    else:
        source = read(prompt.strands)
    return Trace(
        model=model.name,
        source=source,
        target=None,
        rows=rows,
        edits=tuple(editing.edits),
        records=by_kind(model, reader.records),
        positions={next(iter(model.kinds)): reader.positions},
        hidden=reader.hidden,
        prediction=None if late else conclude(model, source, logits, input.text_pair),
        generation=generation,
        notes=_notes(model, prompt),
        seen=prompt.sensed.seen if prompt.sensed else None,
    )


def _run_seq2seq(model: Model, input: Input, prompt: Prompt, editing: Editing) -> Trace:
    began, encoder = time.perf_counter(), model.tap("encoder", editing=editing)
    # With no head that writes, the decoder reads the text itself, as BART's classifiers do.
    given = input.target or (input.text if model.task == "none" else None)
    output = prepare_target(model, given) if given else None
    memory = model.encode(prompt.source, encoder)

    generation = None
    if output and model.reads == "audio":
        # A transcript opens with the language and the task, as when the model writes it.
        writer = Reader(model, editing, memory=memory, keep=False)
        opening = generate(writer, [model.start_id], len(model.forced), None, began) if model.forced else None
        words = model.tokenizer.plain_ids(f" {(given or '').strip()}")
        ids = [*(_chosen(opening) if opening else []), *words, output.pieces[-1].id]
        output = model.tokenizer.generated(ids[: output_limit(model)])
    elif output is None:
        new = list(input.output_ids or ())[: output_limit(model)]
        if not new:
            if input.max_new_tokens == 0:
                raise InputError("A seq2seq model needs an output. Give a target, or max_new_tokens above 0.")
            cache = model.new_cache() if input.kv_cache else None
            writer = Reader(model, editing, memory=memory, cache=cache, keep=False)
            usual = DEFAULT_OUTPUT_TOKENS * (
                4 if model.reads == "audio" else 1
            )  # half a minute of quick speech
            limit = min(input.max_new_tokens or usual, output_limit(model))
            generation = generate(writer, [model.start_id], limit, input.sampling, began)
            new = _chosen(generation)
        output = model.tokenizer.generated(new)

    # Each row reads one token and writes the next, so the rows are the output shifted by one.
    shifted = read([model.tokenizer.added(model.start_id), output._replace(pieces=output.pieces[:-1])])
    target, rows = with_output(shifted, read([output]), 0)
    reader = Reader(model, editing, memory=memory)
    reader.read(target.ids, [])
    if generation and generation.finish == "length" and not input.max_new_tokens:
        stopped = (
            f"The output was stopped after {len(generation.steps)} tokens. Ask for more with max_new_tokens."
        )
        prompt = replace(prompt, notes=(*prompt.notes, stopped))
    words = [piece.id for piece in output.pieces if not piece.special]
    text = given or model.tokenizer.decode(words).strip()
    return Trace(
        model=model.name,
        source=read(prompt.strands),
        target=target,
        rows=rows,
        edits=tuple(editing.edits),
        records=by_kind(model, encoder.records | reader.records),
        positions={"encoder": encoder.positions, "decoder": reader.positions},
        hidden=reader.hidden,
        prediction=Prediction(task=model.task, text=None if model.task == "none" else text),
        generation=generation,
        last_output=output.pieces[-1].id,
        notes=_notes(model, prompt),
        seen=prompt.sensed.seen if prompt.sensed else None,
    )


def _chosen(generation: Generation) -> list[int]:
    return [step.chosen.id for step in generation.steps]


def by_kind(model: Model, records: Mapping[Site, Record]) -> dict[Kind, tuple[Record, ...]]:
    return {
        kind: tuple(records[Site(kind, layer)] for layer in range(size.layers))
        for kind, size in model.kinds.items()
    }


def _notes(model: Model, prompt: Prompt) -> tuple[str, ...]:
    return prompt.notes if model.tapped else (*prompt.notes, _UNTAPPED)
