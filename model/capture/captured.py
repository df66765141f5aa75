"""Traces of a call that the user made, one for each row of its batch. Edits and sweeps make that call again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from headscope.model.capture.interceptor import Call
from headscope.model.capture.labels import passage_of, passage_of_ids
from headscope.model.capture.module import ModuleModel, Recording, described
from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch
from headscope.model.core.points import Hook, Point, Site
from headscope.model.core.predictions import Prediction
from headscope.model.core.records import DotProduct, PrecomputedWeights, Record
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.running.prompt import prepare
from headscope.model.running.run import run, runner_for
from headscope.model.running.runner import Runner
from headscope.model.running.traces import trace_of
from headscope.model.schema import Kind
from headscope.model.text.tokens import Passage


@dataclass(eq=False, kw_only=True)
class CapturedModel(ModuleModel):
    repeats: bool = False
    recorded: Call
    item: int
    real: dict[Kind, tuple[Tensor, Tensor]]  # the indices of its queries and keys, without padding
    source: Passage
    target: Passage | None

    @property
    def text(self) -> str:
        return self.source.text

    def check_unchanged(self) -> None:
        super().check_unchanged()
        given = tree_leaves((self.recorded.args, self.recorded.kwargs))
        if not all(isinstance(each, Tensor | int | float | str | None) for each in given):
            raise UnsupportedError(
                f"{self.name} was given an object, such as a cache, that the call may have changed, so it cannot be "
                "run again. Capture a call with tensors alone."
            )
        if any(int(indices[-1]) >= len(indices) for pair in self.real.values() for indices in pair):
            raise UnsupportedError(
                "This text was padded on the left, so it cannot be run again. Pad on the right."
            )

    def call(self, batch: Batch) -> Any:
        return self.recorded.module(*self.recorded.args, **self.recorded.kwargs)

    def own_row(self, values: Tensor) -> Tensor:
        return values[self.item : self.item + 1]

    def adapted(self, point: Point, hook: Hook) -> Hook:
        """Hooks see only this row of the batch, without its padding."""
        if point.kind is None:
            return hook
        row, (queries, keys) = (
            slice(self.item, self.item + 1),
            (slice(len(each)) for each in self.real[point.kind]),
        )
        heads = slice(None)
        places = {
            "q": (heads, queries),
            "k": (heads, keys),
            "v": (heads, keys),
            "scores": (heads, queries, keys),
        }
        own = (row, *places.get("q" if point.name == "head_output" else point.name, (queries,)))

        def on_own_row(value: Tensor) -> Tensor | None:
            if (changed := hook(value[own])) is None:
                return None
            value = value.clone()
            value[own] = changed
            return value

        return super().adapted(point, on_own_row)

    def trace(self, runner: Runner, input: Input, records: Mapping[Site, Record]) -> Trace:
        own = {site: record.item(self.item, *self.real[site.kind]) for site, record in records.items()}
        parts = {"source": self.source, "target": self.target, "notes": self.notes}
        return trace_of(runner, input, own, prediction=Prediction(task="none"), **parts)


@run.register
def _run_again(model: CapturedModel, input: Input, earlier: Trace | None = None) -> Trace:
    if input.replace(edits=()).identity != Input(model=model.name, text=model.text).identity:
        prepare(model, input)  # refuses it
    model.check_unchanged()
    runner = runner_for(model, input)
    batch = Batch.of([model.source.ids])
    return model.trace(runner, input, runner.run(batch, record=True).records)


def traces_of(
    recording: Recording, backend: Any, tokens: Sequence[Any] | None, target_tokens: Sequence[Any] | None
) -> Iterator[Trace]:
    layers, call = recording.layers(), recording.interceptor.first
    assert call is not None
    fields, records = (
        described(recording, layers, backend),
        {site: each for site, (_, each) in layers.items()},
    )
    ids, target_ids = (
        call.kwargs.get("input_ids", next(iter(call.args), None)),
        call.kwargs.get("decoder_input_ids"),
    )
    args, kwargs = tree_map_only(Tensor, lambda each: each.detach().clone(), (call.args, call.kwargs))
    calls = recording.interceptor.calls
    notes = (f"The model was called {calls} times; this is the first that attended.",) * (calls > 1)
    first = next(iter(records.values()))
    assert isinstance(first, DotProduct | PrecomputedWeights)

    def passage(item: int, named: Sequence[Any] | None, ids: Any, real: Tensor) -> Passage:
        if named:
            named = named if isinstance(named[0], str) else named[item]
            if len(named) != len(real):
                raise InputError(
                    f"The model read {len(real)} tokens and {len(named)} were named. Name each, padding too."
                )
            return passage_of([name for name, keep in zip(named, real.tolist(), strict=True) if keep])
        if not isinstance(ids, Tensor) or ids.is_floating_point() or ids.shape[-1] != len(real):
            return passage_of(range(int(real.sum())))
        own = ids.reshape(-1, len(real))[item].cpu()[real].tolist()
        return passage_of(own) if backend is None else passage_of_ids(fields["tokenizer"], own)

    for item in range(len(first.q if isinstance(first, DotProduct) else first.values)):
        source, rows = _without_padding(records, item)
        ends = {"encoder": (source, source), "decoder": (rows, rows), "cross": (rows, source)}
        model = CapturedModel(
            **fields,
            recorded=Call(call.module, args, kwargs, None),
            item=item,
            real={
                kind: (ends[kind][0].nonzero()[:, 0], ends[kind][1].nonzero()[:, 0])
                for kind in fields["kinds"]
            },
            source=passage(item, tokens, ids, source),
            target=passage(item, target_tokens, target_ids, rows) if "cross" in fields["kinds"] else None,
            notes=notes,
        )
        yield model.trace(Runner(model), Input(model=model.name, text=model.text), records)


def _without_padding(records: Mapping[Site, Record], item: int) -> tuple[Tensor, Tensor]:
    """Which of the source's tokens and of the last stack's rows are real. Padding is what no query may see."""
    real: dict[Kind, Tensor] = {}
    for (kind, _), record in records.items():
        allowed = record.mask.dense()
        real[kind] = (allowed[item] if record.mask.batched else allowed).any(0) | real.get(kind, False)
    if "cross" not in real:
        return (only := next(iter(real.values()))), only
    rows = torch.ones(records[Site("cross", 0)].mask.first.shape[-1], dtype=torch.bool)
    return real.get("encoder", real["cross"]), real.get("decoder", rows)
