"""Run many short texts at once. A short pass mostly waits for the weights to come from memory."""

from collections.abc import Iterator, Sequence

import torch

from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model
from headscope.model.core.trace import Trace
from headscope.model.errors import HeadscopeError
from headscope.model.running.predict import conclude
from headscope.model.running.prompt import Prompt, prepare
from headscope.model.running.run import run
from headscope.model.running.runner import Runner
from headscope.model.running.traces import class_logits, trace_of
from headscope.model.text.tokens import read

MAX_CHARACTERS = 200
BATCH_TOKENS = 1024
MOST_PADDING = 0.15  # of a batch's longest text


def similar_lengths(model: Model, lengths: Sequence[int], tokens: int = BATCH_TOKENS) -> Iterator[list[int]]:
    """Indices in batches that waste little on padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        longest = lengths[batch[0]] if batch else 0
        fits = (len(batch) + 1) * longest <= tokens and lengths[index] >= (1 - MOST_PADDING) * longest
        if batch and not (fits and model.batches):
            yield batch
            batch = []
        batch.append(index)
    yield from [batch] * bool(batch)


def rows_that_fit(batch: Batch, cached: int = 0) -> int:
    """How many rows of that length one pass should take. Each holds its own copy of the cached tokens."""
    length = batch.source.shape[1] if batch.source.ndim == 2 else BATCH_TOKENS // 4  # a picture or a clip
    length += 0 if batch.target is None else batch.target.shape[1]
    return max(1, min(BATCH_TOKENS // (length - cached), 3 * BATCH_TOKENS // length))


def can_share_a_batch(model: Model, input: Input) -> bool:
    plain = input.model_dump(exclude_defaults=True).keys() <= {"model", "text", "truncate"}
    reads_no_position = model.predicts_late or model.task in ("class", "score", "none")
    suits = model.batches and reads_no_position and model.architecture != "seq2seq"
    return plain and suits and len(input.text) <= MAX_CHARACTERS


def run_together(model: Model, inputs: list[Input]) -> list[Trace | HeadscopeError]:
    """What `run` gives or raises for each."""
    if len(inputs) == 1:
        return [run(model, inputs[0])]
    results: dict[int, Trace | HeadscopeError] = {}
    ready: list[tuple[int, Prompt]] = []
    for index, input in enumerate(inputs):
        try:
            ready.append((index, prepare(model, input)))
        except HeadscopeError as error:
            results[index] = error
    for batch in similar_lengths(model, [len(prompt.ids) for _, prompt in ready]):
        indices, prompts = zip(*(ready[each] for each in batch), strict=True)
        results |= zip(indices, _run_batch(model, [inputs[index] for index in indices], prompts), strict=True)
    return [results[index] for index in range(len(inputs))]


def _run_batch(model: Model, inputs: Sequence[Input], prompts: Sequence[Prompt]) -> Iterator[Trace]:
    runner = Runner(model)
    result = runner.run(Batch.of([prompt.ids for prompt in prompts], model.padding_id), record=True)
    for item, (input, prompt) in enumerate(zip(inputs, prompts, strict=True)):
        # Indexing copies, so that each Trace can leave a cache by itself.
        own, source = torch.arange(len(prompt.ids)), read(prompt.encodings)
        yield trace_of(
            runner,
            input,
            {site: each.item(item, own, own) for site, each in result.records.items()},
            source=source,
            positions={
                kind: {n: each[own] for n, each in tables.items()}
                for kind, tables in result.positions.items()
            },
            lengths={stack: each[item, own] for stack, each in result.lengths.items()},
            hidden=None if result.hidden is None else result.hidden[item, own].cpu(),
            logits=class_logits(model, result, item),
            prediction=None if model.predicts_late else conclude(model, source, result.logits, item),
            notes=prompt.notes,
        )
