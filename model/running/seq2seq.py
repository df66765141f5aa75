"""The run of an encoder and a decoder."""

import time

import torch

from headscope.model.core.inputs import Input
from headscope.model.core.predictions import Prediction
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.running.generate import generate
from headscope.model.running.languages import opening
from headscope.model.running.predict import conclude
from headscope.model.running.prompt import Prompt, output_limit, prepare_target
from headscope.model.running.reader import Reader
from headscope.model.running.runner import Runner
from headscope.model.running.traces import chosen, class_logits, only_item, only_lengths, trace_of
from headscope.model.text.rows import with_output
from headscope.model.text.tokens import read

# By default. 256 is half a minute of quick speech.
OUTPUT_TOKENS = {"text": 64, "image": 64, "image_text": 64, "audio": 256}


def run_seq2seq_classifier(runner: Runner, input: Input, prompt: Prompt) -> Trace:
    """Its decoder reads the text too, one place later."""
    model, (*others, last) = runner.model, prompt.encodings
    first = prompt.ids[-1] if model.languages else model.start_id
    target = read([model.tokenizer.added(first), *others, last._replace(pieces=last.pieces[:-1])])
    result = runner.run(prompt.batch(model)._replace(target=torch.tensor([target.ids])), record=True)
    return trace_of(
        runner,
        input,
        only_item(result),
        source=(source := read(prompt.encodings)),
        target=target,
        positions=result.positions,
        lengths=only_lengths(result),
        logits=class_logits(model, result, 0),
        prediction=conclude(model, source, result.logits, 0, input.text_pair),
        notes=prompt.notes,
    )


def run_seq2seq(runner: Runner, input: Input, prompt: Prompt) -> Trace:
    model, began, notes, generation = runner.model, time.perf_counter(), prompt.notes, None
    # With no head that writes, the decoder reads the text itself.
    given, forced = input.target or (input.text if model.task == "none" else None), opening(model, input)
    output = prepare_target(model, given) if given else None
    encoder = runner.run(prompt.batch(model), record=True, encoder_only=True)
    writer = Reader(runner, encoder.memory, model.new_cache() if input.kv_cache else None)

    if given and output and forced and (model.reads == "audio" or model.languages):
        # The output opens with the language and the task, as when the model writes it.
        first = chosen(generate(writer, [model.start_id], len(forced), None, began, forced))
        words = model.tokenizer.plain_ids(" " * (model.reads == "audio") + given.strip())
        ids = [*first, *words, output.pieces[-1].id]
        output = model.tokenizer.generated(ids[: output_limit(model)])
    elif output is None:
        if not (new := list(input.output_ids or ())[: output_limit(model)]):
            if input.max_new_tokens == 0:
                raise InputError("A seq2seq model needs an output. Give a target, or max_new_tokens above 0.")
            limit = min(input.max_new_tokens or OUTPUT_TOKENS[model.reads], output_limit(model))
            generation = generate(writer, [model.start_id], limit, input.sampling, began, forced)
            new = chosen(generation)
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
        only_item(encoder) | only_item(decoder),
        source=read(prompt.encodings),
        target=target,
        rows=rows,
        positions=encoder.positions | decoder.positions,
        lengths=only_lengths(encoder) | only_lengths(decoder),
        hidden=None if decoder.hidden is None else decoder.hidden[0].cpu(),
        prediction=Prediction(task=model.task, text=None if model.task == "none" else text),
        generation=generation,
        last_output=output.pieces[-1].id,
        notes=notes,
        seen=prompt.processed and prompt.processed.seen,
    )
