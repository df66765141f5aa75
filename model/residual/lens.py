"""The logit lens: what the model would say if its later blocks were skipped."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, row_label, run_notes
from headscope.model.analysis.registry import analysis
from headscope.model.core.model import Batch
from headscope.model.core.points import Point, Site, with_first
from headscope.model.core.predictions import Candidate
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.progress import step
from headscope.model.residual.outcome import AnswerRequest, Choices
from headscope.model.residual.writers import no_stream
from headscope.model.running.replay import Replay
from headscope.model.running.runner import Run
from headscope.model.schema import Index, Matrix, Result

CANDIDATES = 5
BATCH_ROWS = 256  # of logits at a time
CAVEAT = "Early layers are a reading, not a prediction: the model never says these, and was not trained to."


class LensRequest(AnswerRequest):
    rows: tuple[Index, Index] | None = None
    """`[start, stop]` of the positions to read as well, for `grid`."""


class LayerReading(Result):
    candidates: list[Candidate]
    """The likeliest first. For a regression head, `probability` holds the raw score."""
    probability: float
    """Of the answer."""
    rank: int
    """Of the answer, from 1."""


class Lens(Tabular):
    position: int
    answer: Candidate
    layers: list[LayerReading]
    """After each block, at `position`."""
    rows: list[int]
    grid: list[list[Candidate]]
    """`[layer][row]`: the likeliest token after each block, at each of `rows`."""
    values: Matrix
    """The numbers of the table: a line for each layer or, with `rows`, for each position and layer."""

    def table(self) -> Table:
        return Table(self.labels, self.values, self.values.isfinite())


def _cost(shape: Shape, request: LensRequest) -> Cost:
    rows = min(shape.length, max(1, request.rows[1] - request.rows[0])) if request.rows else 1
    readings = rows * max(size.layers for size in shape.model.kinds.values())
    once = shape.passes(1, rows if shape.model.task == "next_token" else None)
    return once + Cost(
        shape.passes(readings / BATCH_ROWS, BATCH_ROWS).seconds, 1 << 27, {"lens_readings": readings}
    )


@analysis("lens", example={"model": "openai-community/gpt2", "answer": " big", "position": 10}, cost=_cost)
def lens(trace: Trace, request: LensRequest) -> Lens:
    """The likeliest tokens as read off after each layer, and an answer's rank and probability by depth."""
    choices, tokens = Choices.of(trace, request), (trace.target or trace.source).tokens
    rows = list(range(len(tokens))[slice(*request.rows)]) if request.rows else []
    if request.rows and not (rows and choices.by_position):
        cause = (
            f"The text has {len(tokens)} tokens" if choices.by_position else "This model answers only once"
        )
        raise InputError(f"{cause}, so it has no such rows. Choose others, or leave them out.")

    columns, layers = [], []
    for row, logits in _logits_by_layer(choices, sorted({choices.position, *rows})):
        probabilities = choices.probabilities(logits)
        if row in rows:
            columns.append([choices.candidate(each, int(each.argmax())) for each in probabilities])
        if row == choices.position:
            answer = choices.candidate(probabilities[-1], choices.answer(logits[-1]))
            best = logits.topk(min(CANDIDATES, int(logits[0].isfinite().sum()))).indices.tolist()
            layers = [
                LayerReading(
                    candidates=[choices.candidate(each, id) for id in ids],
                    probability=float(each[answer.id]),
                    rank=1 + int((own > own[answer.id]).sum()),
                )
                for each, own, ids in zip(probabilities, logits, best, strict=True)
            ]

    if rows:
        subject, names = "What it would say after each layer", ["Probability"]
        lines = [
            (f"{tokens[row].label} after layer {layer}: {each.label}", [each.probability])
            for row, column in zip(rows, columns, strict=True)
            for layer, each in enumerate(column)
        ]
    else:
        at = f" at “{row_label(tokens[choices.position])}”" * choices.by_position
        subject = f"What it would say{at} after each layer"
        names = ["Probability", f"Probability of {answer.label}", f"Rank of {answer.label}"]
        lines = [
            (
                f"Layer {layer}: {each.candidates[0].label}",
                [each.candidates[0].probability, each.probability, each.rank],
            )
            for layer, each in enumerate(layers)
        ]
    return Lens(
        labels=Labels(
            title=f"{trace.info.name}: {subject}",
            subject=subject,
            notes=[CAVEAT, *run_notes(trace, trace.info.last_stack)],
            row_title="Likeliest",
            rows=[name for name, _ in lines],
            column_title="Measure",
            columns=names,
        ),
        position=choices.position,
        answer=answer,
        layers=layers,
        rows=rows,
        grid=[list(layer) for layer in zip(*columns, strict=True)],
        values=torch.tensor([numbers for _, numbers in lines]),
    )


def _logits_by_layer(choices: Choices, rows: list[int]) -> Iterator[tuple[int, Tensor]]:
    """Each row with its logits, `[layer, choice]`. The model's own head reads each block's output as the last's."""
    trace, stack = choices.trace, choices.trace.info.last_stack
    if stack not in trace.info.kinds:
        raise no_stream(trace.info)
    replay, depth = Replay.of_rows(trace, rows), trace.info.kinds[stack].layers
    per_token = choices.by_position and trace.hidden is not None  # its head reads each token by itself
    kept = [row - replay.cached for row in rows] if per_token else slice(None)
    streams: list[Tensor] = []
    points = [Point("residual", layer, stack) for layer in range(depth)]
    replay.at = () if per_token else rows
    first = replay.run(dict.fromkeys(points, lambda value: streams.append(value[0, kept])), resumable=True)
    outputs = [with_first(each, lambda value: value[:, :1]) for each in first.block_outputs.get(stack, [])]
    skip = (Run(memory=first.memory, block_outputs={stack: outputs}), Site(stack, depth))
    del first

    def head(batch: Batch, at: list[int], stream: Tensor) -> Tensor:
        hooks = {points[-1]: lambda _: stream}
        runner = replace(replay.runner, picture=None) if per_token else replay.runner
        return choices.logits(runner.run(batch, at=at, hooks=hooks, resume=skip).logits)

    if not per_token:
        logits = torch.cat([head(replay.batch, rows, each[None]) for each in streams])
        yield from zip(rows, logits.view(depth, len(rows), -1).unbind(1), strict=True)
        return
    token = torch.tensor([(trace.target or trace.source).ids[:1]])
    one, stacked = Batch(token, target=token if trace.target else None), torch.stack(streams, 1)
    size = max(1, BATCH_ROWS // depth)
    for start in range(0, len(rows), size):
        block = stacked[start : start + size].flatten(0, 1)[:, None]
        with step("Reading each layer", start, len(rows)):
            logits = head(one.repeated(len(block)), [0], block)
        yield from zip(rows[start:], logits.view(-1, depth, logits.shape[-1]), strict=False)
