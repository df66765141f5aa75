"""An edit changes nothing before its layer, so the edited run starts there, from what an earlier Trace kept."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from headscope.model.core.edits import Edit, PositionsOff
from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Hook, Point, Site
from headscope.model.core.records import Record
from headscope.model.core.trace import Trace
from headscope.model.running.reader import Reader
from headscope.model.running.runner import Run, Runner
from headscope.model.running.traces import only_item

STREAM_BYTES = 40 << 20  # past this, a Trace keeps the input of only some blocks: an eighth of its own size


def resume_layer(earlier: Trace | None, input: Input) -> int:
    """The last layer at which a run of this input can start from that Trace."""
    if (
        not (earlier and earlier.streams)
        or earlier.input.replace(edits=input.edits).identity != input.identity
    ):
        return 0

    def before(layer: int, edits: Sequence[Edit]) -> list[Edit]:
        return [edit for edit in edits if isinstance(edit, PositionsOff) or (edit.layer or 0) < layer]

    alike = (
        layer for layer in earlier.streams if before(layer, earlier.input.edits) == before(layer, input.edits)
    )
    return max(alike, default=0)


def whole_pass(
    runner: Runner, batch: Batch, at: Sequence[int], input: Input, earlier: Trace | None
) -> tuple[Run, dict[Site, Record], dict[int, Tensor]]:
    """One pass over a text: its result, its records, and the inputs of the blocks at which another can start."""
    stack, first = runner.model.last_stack, resume_layer(earlier, input)
    layers = () if runner.picture else _kept_layers(runner.model, batch.source.shape[1])
    streams, hooks = _keeping(runner.model, [layer for layer in layers if layer > first])
    if not (earlier and first):
        result = runner.run(batch, at=at, record=True, hooks=hooks, strict=False)
        return result, only_item(result), streams

    # Only the last skipped block's output is read, so it can stand for them all.
    known = Run(
        block_outputs={stack: [earlier.streams[first][None].to(runner.model.device, copy=True)] * first}
    )
    result = runner.run(
        batch, at=at, record=True, hooks=hooks, strict=False, resume=(known, Site(stack, first))
    )
    if stack in earlier.lengths:
        result.lengths[stack] = torch.cat(
            [earlier.lengths[stack][None, :, :first], result.lengths[stack][:, :, first:]], 2
        )
    records: dict[Site, Record] = {
        Site(stack, layer): each for layer, each in enumerate(earlier.layers(stack)[:first])
    }
    records |= only_item(result)
    return (
        result,
        records,
        {layer: each for layer, each in earlier.streams.items() if layer <= first} | streams,
    )


def continued_pass(
    reader: Reader, ids: list[int], at: list[int], earlier: Trace | None
) -> tuple[Run, dict[Site, Record], dict[int, Tensor]]:
    """Like `whole_pass`, but it runs only the tokens that the reader has not read yet.

    The blocks' inputs for the tokens before those come from `earlier`. Without it, none are kept.
    """
    model, shared, known = reader.runner.model, reader.length, earlier.streams if earlier else {}
    streams, hooks = _keeping(model, [layer for layer in _kept_layers(model, len(ids)) if layer in known])
    logits = reader.read(ids, at, hooks)
    result = replace(reader.joined(), logits=logits[None])
    joined = {layer: torch.cat([known[layer][:shared], new]) for layer, new in streams.items()}
    return result, only_item(result), joined


def _keeping(model: Model, layers: Sequence[int]) -> tuple[dict[int, Tensor], dict[Point, Hook]]:
    """A dict for the inputs of these blocks, and the hooks that fill it."""
    streams: dict[int, Tensor] = {}

    def keep(layer: int, stream: Tensor) -> None:
        streams[layer] = stream[0].to("cpu", copy=True)  # the next block may add to it in place

    return streams, {Point("residual", layer - 1, model.last_stack): partial(keep, layer) for layer in layers}


def _kept_layers(model: Model, tokens: int) -> range:
    if not (model.stream_bytes and model.reads == "text"):
        return range(0)
    layers = model.kinds[model.last_stack].layers
    fitting = max(STREAM_BYTES, tokens * model.token_bytes // 8) // (tokens * model.stream_bytes)
    step = -(-layers // (fitting + 1))
    return range(step, layers, step)
