"""Examples of one shape run together, without padding, and what is measured on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.core.model import Batch, Model
from headscope.model.corpus.notices import Notice
from headscope.model.errors import InputError
from headscope.model.examples.encoding import Encoded, UnusableError
from headscope.model.examples.example import Example
from headscope.model.examples.request import ExamplesRequest, MeasureName
from headscope.model.progress import step
from headscope.model.running.batching import rows_that_fit
from headscope.model.running.editing import edited_runner
from headscope.model.running.replay import Replay

MEASURES = {
    "logit_difference": "logit difference",
    "log_probability": "log-probability of the answer",
    "kl": "KL divergence",
}


def encode_all(
    model: Model, examples: Iterable[Example], request: ExamplesRequest, finish: Callable[[Encoded], Encoded]
) -> tuple[list[Encoded], list[Notice]]:
    """`finish` adds what the experiment needs of an example, or says why it cannot be used."""
    usable, skipped = [], []
    for example in examples:
        try:
            with step("Reading", 0, 0):
                usable.append(finish(Encoded.of(model, example, request)))
        except InputError as error:
            skipped.append(Notice(line=example.line or 0, reason=reason_of(error)))
    return usable, skipped


def reason_of(error: InputError) -> str:
    return (
        str(error) if isinstance(error, UnusableError) else f"cannot be used: {str(error).removesuffix('.')}"
    )


@dataclass
class ExampleBatch:
    items: Sequence[Encoded]
    request: ExamplesRequest

    @cached_property
    def text(self) -> Replay:
        first = self.items[0]
        runner = edited_runner(first.model, self.request.edits, _no_mean)
        at = range(first.position, first.position + max(1, len(first.answer)))
        replay = Replay(runner, Batch.joined([each.to_run() for each in self.items]), at)
        replay.cache_prefix(first.shared)
        return replay

    @cached_property
    def contrast(self) -> Replay:
        return self.text.reading(torch.cat([each.to_run(contrast=True).source for each in self.items]))

    def log_probabilities(self, logits: Tensor | None) -> Tensor:
        """`[example, copy, position, choice]`."""
        own = self._by_example(logits)
        return F.logsigmoid(own) if self.items[0].model.multi_label else own.log_softmax(-1)

    def measure(self, name: MeasureName, own: Tensor | None) -> Callable[[Tensor | None], Tensor]:
        """From logits to one number for each row. `own` are those of the texts, from which KL is measured."""
        answers, rivals = (
            torch.tensor([getattr(each, side) for each in self.items], dtype=torch.long)[:, None, :, None]
            for side in ("answer", "rival")
        )

        def of(values: Tensor, ids: Tensor) -> Tensor:
            return values.take_along_dim(ids, -1).sum((2, 3)).flatten()

        if name == "logit_difference":
            return lambda logits: of(each := self._by_example(logits), answers) - of(each, rivals)
        if name == "log_probability":
            return lambda logits: of(self.log_probabilities(logits), answers)
        reference = self.log_probabilities(own).clone()
        return lambda logits: (
            (reference.exp() * (reference - self.log_probabilities(logits))).sum((2, 3)).flatten()
        )

    def _by_example(self, logits: Tensor | None) -> Tensor:
        assert logits is not None
        return torch.unflatten(logits if logits.ndim == 3 else logits[:, None], 0, (len(self.items), -1))


def batches_of(items: Sequence[Encoded], request: ExamplesRequest, copies: int = 1) -> Iterator[ExampleBatch]:
    """Group examples of one shape into batches, each small enough that `copies` of it fit in one pass."""
    alike = defaultdict(list)
    for item in items:
        source, _, segments, _ = item.to_run()
        lengths = (source.shape, len(item.source.ids), item.position, len(item.answer), item.shared)
        alike[*lengths, segments is None].append(item)
    for group in alike.values():
        first = group[0]
        cached = first.shared if first.model.continues else 0
        size = max(1, rows_that_fit(first.to_run(), cached) // copies) if first.model.has_qkv else 1
        for start in range(0, len(group), size):
            yield ExampleBatch(group[start : start + size], request)


def each_reported[T](batches: Iterable[ExampleBatch], work: Callable[[ExampleBatch], T]) -> Iterator[T]:
    done = 0
    for batch in batches:
        with step("Running", done, 0):
            result = work(batch)
        done += len(batch.items)
        yield result


def _no_mean(_text: str | None) -> NoReturn:
    raise InputError("A head's mean depends on the text. Silence it to zero, or sweep with the method mean.")
