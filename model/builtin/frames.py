"""A model at one moment of its training, measured on examples that it never trains on."""

from random import Random

import torch
from torch import Tensor

from headscope.model.builtin.batches import batch_of
from headscope.model.builtin.served import Builtin
from headscope.model.builtin.tasks import Task
from headscope.model.builtin.vocabulary import PAD
from headscope.model.core.model import Batch
from headscope.model.core.points import Site
from headscope.model.running.runner import Runner
from headscope.model.schema import Kind, Result
from headscope.model.text.tokens import visible

HELD_OUT = 256


class Maps(Result):
    """Every head's attention on one held-out example."""

    queries: list[str]
    keys: list[str]
    weights: list[list[list[list[float | None]]]]
    """`[layer][head][query][key]` to three decimals; null where a mask blocks."""


class Scores(Result):
    held_out_loss: float
    accuracy: float
    """The share of held-out examples answered without a fault; for a text, of next characters."""
    by_length: list[tuple[int, float]]
    """Accuracy against the number of words given."""


class Frame(Scores):
    step: int
    seconds: float
    loss: float
    """On the training batches since the last frame."""
    model: str
    """The model at this step, as a name for any other call."""
    maps: dict[Kind, Maps]
    example: str
    """The text to open this model with."""
    expected: list[str]
    """The answer to the example in `maps`."""
    predicted: list[str]
    """The model's choice for each token of it, given the right ones before."""


class Evaluator:
    def __init__(self, task: Task, model: Builtin, size: int = HELD_OUT) -> None:
        random = Random("held out")  # the same for every seed, so that runs can be compared
        pairs = [task.draw(random, True) for _ in range(size)]
        self._task, self._model = task, model
        self._held_out, self._shown = (
            batch_of(pairs, task.vocabulary),
            batch_of([task.shown], task.vocabulary),
        )
        self._lengths = torch.tensor([len(pair.source) for pair in pairs])

    @torch.no_grad()
    def scores(self) -> Scores:
        logits = self._held_out.logits(self._model.network)
        scores = self._held_out.scores(logits, exact=self._task.exact).double()
        return Scores(
            held_out_loss=float(self._held_out.loss(logits)),
            accuracy=float(scores.mean()),
            by_length=[
                (n, float(scores[self._lengths == n].mean())) for n in self._lengths.unique().tolist()
            ],
        )

    @torch.no_grad()
    def frame(self, scores: Scores, *, step: int, seconds: float, loss: float, model: str) -> Frame:
        shown, source, target = self._shown, self._shown.source, self._shown.target
        chosen, asked = shown.logits(self._model.network).argmax(-1), shown.labels != PAD
        first, *second = (ids for ids in (source, target) if ids is not None)
        records = Runner(self._model).run(Batch(first, None, None, *second), record=True).records
        rows = self._labels(target)
        if source is not None and target is not None:
            rows = [
                f"{read} ▸ {written}" for read, written in zip(rows, self._labels(shown.labels), strict=True)
            ]

        maps = {}
        for kind, size in self._model.kinds.items():
            queries = self._labels(source) if kind == "encoder" else rows
            every = torch.arange(len(queries))
            layers = [records[Site(kind, layer)].item(0) for layer in range(size.layers)]
            weights = (
                torch.stack([record.weights(None, every) for record in layers]).double().numpy().round(3)
            )
            cells = weights.astype(object)
            cells[:, :, ~layers[0].allowed(None, every)[0].numpy()] = None
            keys = self._labels(target if kind == "decoder" else source)
            maps[kind] = Maps(queries=queries, keys=keys, weights=cells.tolist())
        return Frame(
            **vars(scores),
            step=step,
            seconds=seconds,
            loss=loss,
            model=model,
            maps=maps,
            example=self._task.examples[0].text,
            expected=self._labels(shown.labels[asked]),
            predicted=self._labels(chosen[asked]),
        )

    def _labels(self, ids: Tensor | None) -> list[str]:
        return (
            [] if ids is None else [visible(self._task.vocabulary.raw(id)) for id in ids.flatten().tolist()]
        )
