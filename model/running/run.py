"""Run a model on an input and keep the Trace."""

import time
from dataclasses import replace
from functools import singledispatch

import torch

from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct, Record, Spliced
from headscope.model.core.trace import Trace
from headscope.model.running.editing import check_aligned, edited_runner
from headscope.model.running.generate import generate
from headscope.model.running.predict import conclude, positions_read
from headscope.model.running.prompt import Prompt, prepare
from headscope.model.running.reader import Reader
from headscope.model.running.resuming import continued_pass, resume_layer, whole_pass
from headscope.model.running.runner import Run, Runner
from headscope.model.running.seq2seq import run_seq2seq, run_seq2seq_classifier
from headscope.model.running.traces import chosen, class_logits, only_item, only_lengths, trace_of
from headscope.model.text.rows import with_output
from headscope.model.text.tokens import read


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
            return run_seq2seq_classifier(runner, input, prompt)
        if model.architecture == "seq2seq":
            return run_seq2seq(runner, input, prompt)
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
        tower.records = only_item(tower)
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
        new = chosen(generation)
    at, streams = [] if late else positions_read(model, ids + new), dict[int, torch.Tensor]()
    # An edit may change what is written, so a run that writes keeps no streams for another to start from.
    if reader and reader.record:
        result, records, streams = continued_pass(reader, ids + new, at, None if writes else earlier)
    elif writes:
        records = only_item(result := runner.run(Batch.of([ids + new]), at=at, record=True))
    else:
        batch = Batch.of([ids + new]) if new else prompt.batch(model)
        result, records, streams = whole_pass(runner, batch, at, input, earlier)
    hidden = result.hidden
    if generation and len(ids) <= switch < len(ids + new):
        before = runner.run(Batch.of([(ids + new)[:switch]]), record=True)
        records = {site: _spliced(early, records[site]) for site, early in only_item(before).items()}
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
        lengths=only_lengths(result) | only_lengths(tower),
        hidden=None if hidden is None else hidden[0].cpu(),
        logits=class_logits(model, result, 0),
        prediction=None if late else conclude(model, source, result.logits, 0, input.text_pair),
        generation=generation,
        notes=prompt.notes,
        seen=prompt.processed and prompt.processed.seen,
    )


def _spliced(before: Record, after: Record) -> Record:
    assert isinstance(before, DotProduct)
    assert isinstance(after, DotProduct)
    return Spliced(before, after, after.mask)
