"""Run a model on an input and keep the Trace."""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch
from typing import Any

import torch

from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model, ModelInfo
from headscope.model.core.points import Site
from headscope.model.core.predictions import Generation, Prediction
from headscope.model.core.records import DotProduct, NoAttention, Record, Spliced
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.running.editing import check_aligned, check_applied, edited_runner
from headscope.model.running.generate import generate
from headscope.model.running.languages import opening
from headscope.model.running.predict import conclude, positions_read
from headscope.model.running.prompt import Prompt, output_limit, prepare, prepare_target
from headscope.model.running.reader import Reader
from headscope.model.running.resuming import resume_layer, whole_pass
from headscope.model.running.runner import Run, Runner
from headscope.model.schema import Kind
from headscope.model.text.rows import with_output
from headscope.model.text.tokens import read

# By default. 256 is half a minute of quick speech.
OUTPUT_TOKENS = {"text": 64, "image": 64, "image_text": 64, "audio": 256}
_OWN_SCORES = (
    "This model computes its scores in a way of its own: its weights are exact, but their arithmetic "
    "cannot be shown."
)
_WEIGHTS_ONLY = (
    "This model hands out only its finished weights: they are exact, but the arithmetic, "
    "value weighting, edits and sweeps are unavailable."
)


@singledispatch
def run(model: Model, input: Input, earlier: Trace | None = None) -> Trace:
    """The Trace of an input. An adapter that reads no text of its own, as after `capture`, registers its own way.

    A decoder does not read again the tokens with which an `earlier` Trace of the same model begins too, and an edit
    of that Trace's own input does not run the layers before it again.
    """
    prompt, runner = prepare(model := model.given(input), input), runner_for(model, input)
    if earlier and not (resume_layer(earlier, input) or _shares_its_start(earlier, input)):
        earlier = None
    with torch.inference_mode():
        if model.architecture == "seq2seq" and model.classifies:
            return _run_seq2seq_classifier(runner, input, prompt)
        if model.architecture == "seq2seq":
            return _run_seq2seq(runner, input, prompt)
        if prompt.shown:
            return _run_with_picture(runner, input, prompt, earlier)
        return _run_stack(runner, input, prompt, earlier)


def _shares_its_start(earlier: Trace, input: Input) -> bool:
    same_picture = (earlier.input.media, earlier.input.tiles) == (input.media, input.tiles)
    return same_picture and not (input.edits or earlier.edits)


def runner_for(model: Model, input: Input) -> Runner:
    return edited_runner(model, input.edits, lambda text: unedited(model, input, text))


def unedited(model: Model, input: Input, text: str | None = None) -> Trace:
    """The run that means and patches are taken from. A decoder's is the text alone, however much it generates."""
    text_alone = {"max_new_tokens": None, "output_ids": None} if model.architecture == "decoder" else {}
    plain = (input.reading(text) if text else input).replace(edits=(), **text_alone)
    if text:
        check_aligned(model, prepare(model, input).ids, prepare(model, plain).ids)
    return run(model, plain)


def trace_of(runner: Runner, input: Input, records: Mapping[Site, Record], **parts: Any) -> Trace:
    model = runner.model
    if not model.has_qkv:
        parts["notes"] = (*parts.get("notes", ()), _OWN_SCORES if model.editable else _WEIGHTS_ONLY)
    trace = Trace(
        info=model.info, input=input, edits=tuple(runner.edits), records=by_kind(model, records), **parts
    )
    check_applied(trace)
    return trace.with_model(model)


def class_logits(model: Model, result: Run, item: int) -> torch.Tensor | None:
    return (
        result.logits[item].clone()
        if result.logits is not None and model.task in ("class", "score")
        else None
    )


def by_kind(model: ModelInfo, records: Mapping[Site, Record]) -> dict[Kind, tuple[Any, ...]]:
    return {
        kind: tuple(
            records.get(Site(kind, layer))
            or NoAttention.like(records[Site(kind, size.attending()[0])], size.heads)
            for layer in range(size.layers)
        )
        for kind, size in model.kinds.items()
    }


def _run_with_picture(runner: Runner, input: Input, prompt: Prompt, earlier: Trace | None) -> Trace:
    """The vision tower runs first, or not at all if an earlier Trace saw the same picture."""
    assert prompt.shown
    picture = prompt.shown.placed(prompt.ids)
    if earlier and earlier.picture:
        layers = enumerate(earlier.records.get("encoder", ()))
        tower = Run(
            picture=replace(picture, encoded=earlier.picture.encoded),
            records={Site("encoder", layer): record for layer, record in layers},
            positions={"encoder": dict(earlier.positions.get("encoder", {}))},
            lengths={kind: each[None] for kind, each in earlier.lengths.items() if kind == "encoder"},
        )
    else:
        tower = replace(runner, picture=picture).run(Batch.of([prompt.ids]), record=True, encoder_only=True)
        tower.records = _only_item(tower)
    trace = _run_stack(replace(runner, picture=tower.picture), input, prompt, earlier, tower)
    return replace(trace, seen=prompt.shown.seen(trace.source))


def _run_stack(
    runner: Runner, input: Input, prompt: Prompt, earlier: Trace | None, tower: Run | None = None
) -> Trace:
    model, began, ids = runner.model, time.perf_counter(), prompt.ids
    new, generation = list(input.output_ids or ()), None
    late, switch, writes = model.predicts_late, model.rotation_switch or 0, 0 if new else input.max_new_tokens
    in_steps = input.kv_cache and not (
        0 < switch < len(ids + new) + (writes or 0) or resume_layer(earlier, input)
    )
    reader = Reader.after(earlier, runner, (ids + new)[:-1], record=True) if in_steps else None
    if writes:
        # With a cache the steps' own records add up to the Trace, and a long prompt is read only once.
        cache = model.new_cache() if input.kv_cache else None
        may_switch = len(ids) <= switch < len(ids) + writes
        reader = reader or Reader(
            runner,
            cache=cache,
            record=cache is not None and model.has_qkv and not (may_switch or model.biased),
        )
        generation = generate(reader, ids, writes, input.sampling, began)
        new = _chosen(generation)
    at, streams = [] if late else positions_read(model, ids + new), dict[int, torch.Tensor]()
    if reader and reader.record:
        logits = reader.read(ids + new, at)
        records = _only_item(result := replace(reader.joined(), logits=logits[None]))
    elif writes:  # an edit may change what is written, so no other run could start from this one
        records = _only_item(result := runner.run(Batch.of([ids + new]), at=at, record=True))
    else:
        batch = Batch.of([ids + new]) if new else prompt.batch(model)
        result, records, streams = whole_pass(runner, batch, at, input, earlier)
    hidden = result.hidden
    if generation and len(ids) <= switch < len(ids + new):
        before = runner.run(Batch.of([(ids + new)[:switch]]), record=True)
        records = {site: _spliced(early, records[site]) for site, early in _only_item(before).items()}
        if hidden is not None and before.hidden is not None:
            hidden = torch.cat([before.hidden, hidden[:, switch:]], 1)

    if not new:
        source, rows = read(prompt.encodings), None
    else:
        written = model.tokenizer.generated(
            new, shift=len(prompt.encodings[-1].sent) if input.input_ids else len(input.texts[-1])
        )
        whole = read([*prompt.encodings, written._replace(segment=prompt.encodings[-1].segment)])
        source, rows = with_output(whole, read([written]), len(ids) - 1)
    tower = tower or Run()
    return trace_of(
        runner,
        input,
        records | tower.records,
        source=source,
        rows=rows,
        streams=streams,
        picture=runner.picture,
        patches=prompt.shown and prompt.shown.patches,
        positions=result.positions | tower.positions,
        lengths=_only_lengths(result) | _only_lengths(tower),
        hidden=None if hidden is None else hidden[0].cpu(),
        logits=class_logits(model, result, 0),
        prediction=None if late else conclude(model, source, result.logits, 0, input.text_pair),
        generation=generation,
        notes=prompt.notes,
        seen=prompt.processed and prompt.processed.seen,
    )


def _run_seq2seq_classifier(runner: Runner, input: Input, prompt: Prompt) -> Trace:
    """Its decoder reads the text too, one place later."""
    model, (*others, last) = runner.model, prompt.encodings
    first = prompt.ids[-1] if model.languages else model.start_id
    target = read([model.tokenizer.added(first), *others, last._replace(pieces=last.pieces[:-1])])
    result = runner.run(prompt.batch(model)._replace(target=torch.tensor([target.ids])), record=True)
    return trace_of(
        runner,
        input,
        _only_item(result),
        source=(source := read(prompt.encodings)),
        target=target,
        positions=result.positions,
        lengths=_only_lengths(result),
        logits=class_logits(model, result, 0),
        prediction=conclude(model, source, result.logits, 0, input.text_pair),
        notes=prompt.notes,
    )


def _run_seq2seq(runner: Runner, input: Input, prompt: Prompt) -> Trace:
    model, began, notes, generation = runner.model, time.perf_counter(), prompt.notes, None
    # With no head that writes, the decoder reads the text itself.
    given, forced = input.target or (input.text if model.task == "none" else None), opening(model, input)
    output = prepare_target(model, given) if given else None
    encoder = runner.run(prompt.batch(model), record=True, encoder_only=True)
    writer = Reader(runner, encoder.memory, model.new_cache() if input.kv_cache else None)

    if given and output and forced and (model.reads == "audio" or model.languages):
        # The output opens with the language and the task, as when the model writes it.
        first = _chosen(generate(writer, [model.start_id], len(forced), None, began, forced))
        words = model.tokenizer.plain_ids(" " * (model.reads == "audio") + given.strip())
        ids = [*first, *words, output.pieces[-1].id]
        output = model.tokenizer.generated(ids[: output_limit(model)])
    elif output is None:
        if not (new := list(input.output_ids or ())[: output_limit(model)]):
            if input.max_new_tokens == 0:
                raise InputError("A seq2seq model needs an output. Give a target, or max_new_tokens above 0.")
            limit = min(input.max_new_tokens or OUTPUT_TOKENS[model.reads], output_limit(model))
            generation = generate(writer, [model.start_id], limit, input.sampling, began, forced)
            new = _chosen(generation)
            if generation.finish == "length" and not input.max_new_tokens:
                notes += (
                    f"The output was stopped after {len(new)} tokens. Ask for more with max_new_tokens.",
                )
        output = model.tokenizer.generated(new)

    # Each row reads one token and writes the next, so the rows are the output shifted by one.
    shifted = read([model.tokenizer.added(model.start_id), output._replace(pieces=output.pieces[:-1])])
    target, rows = with_output(shifted, read([output]), 0)
    batch = prompt.batch(model)._replace(target=torch.tensor([target.ids]))
    decoder = runner.run(batch, record=True, memory=encoder.memory)
    text = given or model.tokenizer.decode([piece.id for piece in output.pieces if not piece.special]).strip()
    return trace_of(
        runner,
        input,
        _only_item(encoder) | _only_item(decoder),
        source=read(prompt.encodings),
        target=target,
        rows=rows,
        positions=encoder.positions | decoder.positions,
        lengths=_only_lengths(encoder) | _only_lengths(decoder),
        hidden=None if decoder.hidden is None else decoder.hidden[0].cpu(),
        prediction=Prediction(task=model.task, text=None if model.task == "none" else text),
        generation=generation,
        last_output=output.pieces[-1].id,
        notes=notes,
        seen=prompt.processed and prompt.processed.seen,
    )


def _chosen(generation: Generation) -> list[int]:
    return [step.chosen.id for step in generation.steps]


def _only_item(result: Run) -> dict[Site, Record]:
    return {site: each.item(0) for site, each in result.records.items()}


def _only_lengths(result: Run) -> dict[Kind, torch.Tensor]:
    return {stack: each[0] for stack, each in result.lengths.items()}


def _spliced(before: Record, after: Record) -> Record:
    assert isinstance(before, DotProduct)
    assert isinstance(after, DotProduct)
    return Spliced(before, after, after.mask)
