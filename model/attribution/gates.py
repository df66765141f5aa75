"""Score every source at once, by the slope of the outcome as attention to it is turned down."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.attribution.covering import covered_picture
from headscope.model.attribution.deleting import Case
from headscope.model.attribution.sources import PASSAGES
from headscope.model.core.points import Hook, Point
from headscope.model.core.records import Editable
from headscope.model.core.seen import SeenPicture
from headscope.model.progress import counted
from headscope.model.running.runner import GRAPH_TOKENS
from headscope.model.schema import Kind

LEVELS = 2  # for passages, or on an input too long for two copies in one batch, the single level 0.5

FADED = 0.15  # of a patch's contrast; nearer to full contrast, a vision tower's answer hardly moves with it


class GateGradients(NamedTuple):
    scores: Tensor  # [source]
    outputs: dict[int, Tensor]  # by layer: the gradient at the heads' outputs, [head, row, dim]


def levels_for(tokens: int) -> int:
    return LEVELS if LEVELS * tokens <= GRAPH_TOKENS else 1


def gate_gradients(case: Case, covered: Sequence[int] = ()) -> GateGradients:
    """The gradient of the outcome with respect to each source's gate, averaged over levels between 0 and 1.

    Some of a picture's patches may be `covered` first.
    """
    trace, kind, whole = case.trace, case.kind, case.ablated(covered)
    count = 1 if covered or case.unit in PASSAGES or trace.picture else levels_for(trace.length)
    rows, keys = torch.tensor(case.rows), len(trace.source.tokens if case.reads_features else whole.source)
    steps = torch.tensor([FADED]) if case.fades else (torch.arange(count) + 0.5) / count
    levels = steps[:, None].repeat(1, len(case.parts)).requires_grad_()
    probes: dict[int, Tensor] = {}

    def probe(layer: int) -> Hook:
        def add_zero(value: Tensor) -> Tensor:
            shape = (1, value.shape[1], len(rows), value.shape[3])
            zero = probes.setdefault(layer, value.new_zeros(shape, requires_grad=True))
            reached = rows[rows < value.shape[2]].to(value.device)  # a recurrent decoder comes step by step
            return value.index_add(2, reached, zero[:, :, : len(reached)].expand(count, -1, -1, -1))

        return add_zero

    layers = sum(size.layers for size in trace.info.kinds.values())
    passes = 1 if count * keys <= GRAPH_TOKENS else 2  # a long input's blocks run again on the way back
    with torch.enable_grad(), counted("Weighing the sources", passes * layers):
        gates = torch.cat([levels, torch.ones(count, 1)], 1)
        logits = case.logits(
            [whole] * count,
            gates={gated: gates[:, owners] for gated, owners in _gated(case, keys).items()},
            hooks={
                Point("head_output", layer, kind): probe(layer)
                for layer in trace.info.kinds[kind].attending()
            }
            | (_fading(case, gates) if case.fades else {}),
            gradients=True,
        )
        value = case.outcome(logits)[0].mean()
        scores, *outputs = torch.autograd.grad(value, [levels, *probes.values()], materialize_grads=True)
    return GateGradients(
        scores.sum(0), {layer: each[0].cpu() for layer, each in zip(probes, outputs, strict=True)}
    )


def _gated(case: Case, keys: int) -> dict[Kind, Tensor]:
    """For each attention that reads the sources, the source of each of its keys."""
    trace, owners = case.trace, owners_of(case)
    if trace.picture:
        return {} if case.fades else {"decoder": owners[:keys]}
    gated: dict[Kind, Tensor] = {case.kind: owners[:keys], "encoder": owners[:keys]}
    return gated | {"decoder": owners.roll(1)} if trace.target and trace.info.classifies else gated


def _fading(case: Case, levels: Tensor) -> dict[Point, Hook]:
    """A vision tower mixes its patches before the text reads them, so gates on attention say little about covering
    one. Instead, each patch is faded towards grey as it enters the tower."""
    trace, point = case.trace, Point("embedding", None, "encoder")
    assert isinstance(trace.seen, SeenPicture)
    boxes, parts = trace.seen.boxes_of(0), torch.tensor([part.box for part in case.parts])
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    inside = ((parts[:, :2] < centres) & (centres < parts[:, 2:])).all(-1)
    owners = F.pad(inside.int(), (0, 1), value=1).argmax(1)
    covered = replace(case.replay.runner, picture=covered_picture(trace, case.parts))
    grey = replace(case.replay, runner=covered).until(point, {}).clone()
    return {point: lambda own: grey.lerp(own, levels[:, owners, None].to(own))}


def owners_of(case: Case) -> Tensor:
    """The index of each token's source, or `len(parts)` if it has none, like a decoder's attention sink."""
    owners = [len(case.parts)] * len(case.trace.keys(case.kind).tokens)
    for index, part in enumerate(case.parts):
        for token in part.tokens:
            owners[token] = index
    if case.trace.info.architecture == "decoder":
        owners[0] = len(case.parts)
    return torch.tensor(owners)


def by_head(case: Case, outputs: dict[int, Tensor] | None = None) -> Tensor:
    """`[layer, head, source]`: the attention from the outcome's rows or, given the gradient at the heads' outputs,
    how much the outcome gains by it."""
    trace, kind, owners = case.trace, case.kind, owners_of(case)
    rows, size = torch.tensor(case.rows), trace.info.kinds[kind]
    totals = torch.zeros(size.layers, size.heads, len(case.parts) + 1)
    for layer in size.attending():
        record, done = trace.record(kind, layer), 0
        for block in record.blocks(rows):
            weights = record.weights(None, block)
            if outputs and isinstance(record, Editable):
                values = record.v.repeat_interleave(record.heads // len(record.v), 0)
                gains = outputs[layer][:, done : done + len(block)] @ values.mT
                weights = weights * (gains - (weights * gains).sum(-1, keepdim=True))
            totals[layer, : record.heads].index_add_(1, owners, weights.sum(1))
            done += len(block)
    return totals[..., :-1] / (1 if outputs else len(rows))
