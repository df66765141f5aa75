"""Every head's effect on an answer, found by changing one head at a time.

The heads of a layer are the rows of one batch, which resumes at that layer and asks for one logit row.
"""

from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, StrictInt
from torch import Tensor

from headscope.model.analysis.labels import Labels, Table, Tabular, run_notes, title_of
from headscope.model.core.edits import Silence
from headscope.model.core.outcome import Candidate
from headscope.model.core.tap import Editing, Site, Tap
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, TooMuchError
from headscope.model.experiments.answers import Measure, measure_of
from headscope.model.loading.model import Model
from headscope.model.progress import step
from headscope.model.running.editing import require_tap
from headscope.model.running.inputs import Input, Text
from headscope.model.running.predict import candidate, positions_read, probabilities_of
from headscope.model.running.prompt import Prompt, prepare
from headscope.model.running.run import prepare_edits
from headscope.model.schema import Index, Kind, Matrix, Query

BATCH_TOKENS = 1024  # bounds a sweep's memory, whatever the length
MAX_WORK = 300_000  # heads × tokens

Answer = Annotated[str, Field(min_length=1, max_length=200)] | StrictInt


class Sweep(Query):
    kind: Kind | None = None
    """By default the model's first."""
    method: Literal["zero", "mean", "patch"] = "zero"
    answer: Answer
    """One token, a class name, or the id of either."""
    rival: Answer
    corrupted_text: Text | None = None
    """For `patch`: a text of as many tokens, for which the model leans to the rival."""
    position: Index | None = None
    """The row that predicts the answer. By default the last token, the first mask, or the step of a
    seq2seq output that writes the answer (else its first)."""


class Effects(Tabular):
    effects: Matrix
    """`[layer][head]`. `zero` and `mean`: the change in logit(answer) - logit(rival). `patch`: the share of
    the gap between the two texts that is restored."""
    baseline: float
    """logit(answer) - logit(rival) on the text."""
    corrupted_baseline: float | None
    answer: Candidate
    rival: Candidate
    position: int

    def table(self) -> Table:
        return Table(self.labels, self.effects, self.effects.isfinite())


@dataclass
class _Subject:
    """One text, run once in full and then again and again from some layer on."""

    model: Model
    editing: Editing
    kind: Kind
    at: int
    source: Tensor
    segments: Tensor | None
    target: Tensor | None
    blocks: list[Any] = field(default_factory=list)
    memory: Tensor | None = None
    skipped: int = 0  # leading tokens that are read once, into `cache`
    cache: Any = None

    def skip(self, tokens: int) -> None:
        """In a causal model, a patch changes nothing before the first token where the two texts differ."""
        cache, tokens = self.model.new_cache(), min(tokens, self.at)
        if tokens and self.model.repeat_cache(cache, 1) is not None:
            self.model.forward(self.source[:, :tokens], self._tap(self.kind), at=[], cache=cache)
            self.skipped, self.cache = tokens, cache

    def start(self) -> Tensor:
        return self._run(1, self._tap(self.kind, block_outputs=self.blocks))

    def resume(self, layer: int, heads: range, outputs: Tensor) -> Tensor:
        """Row `i` of the batch has `heads[i]` put out `outputs[heads[i]]`."""
        patch = partial(_patch, heads, outputs[:, self.skipped :])
        tap = self._tap(self.kind, replay=self.blocks[:layer], patches={Site(self.kind, layer): patch})
        return self._run(len(heads), tap)

    def _tap(self, kind: Kind, **options: Any) -> Tap:
        return self.model.tap(kind, editing=self.editing, offset=self.skipped, keep=False, **options)

    def _run(self, batch: int, tap: Tap) -> Tensor:
        ids, memory = self.source.expand(batch, *self.source.shape[1:]), None
        if self.target is not None:
            if self.kind == "encoder":
                memory, tap = self.model.encode(ids, tap), self._tap("decoder")
            else:
                if self.memory is None:
                    self.memory = self.model.encode(self.source, self._tap("encoder"))
                memory = self.memory.expand(batch, -1, -1)
            ids = self.target.expand(batch, -1)
        segments = None if self.segments is None else self.segments.expand(batch, -1)
        ids, cache = (
            ids[:, self.skipped :],
            self.model.repeat_cache(self.cache, batch) if self.skipped else None,
        )
        at = [self.at - self.skipped]
        logits = self.model.forward(ids, tap, at=at, segments=segments, memory=memory, cache=cache).logits
        assert logits is not None
        return logits


def _patch(heads: range, outputs: Tensor, output: Tensor) -> None:
    for row, head in enumerate(heads):
        output[row, head] = outputs[head, : output.shape[2]].to(output.device)


def admit_sweep(model: Model, trace: Trace, asked: Sweep) -> None:
    size = model.kinds[trace.kind(asked.kind)]
    heads, tokens = size.layers * size.heads, trace.length
    if heads * tokens > MAX_WORK:
        raise TooMuchError(
            f"A sweep of {heads} heads takes at most {MAX_WORK // heads:,} tokens, not {tokens:,}. "
            "Shorten the text."
        )


@torch.inference_mode()
def sweep(model: Model, input: Input, trace: Trace, asked: Sweep) -> Effects:
    require_tap(model)
    admit_sweep(model, trace, asked)
    kind = trace.kind(asked.kind)
    measure = measure_of(model, trace, asked.answer, asked.rival, asked.position)
    prompt = prepare(model, input)
    corrupted = _corrupted(model, input, prompt, asked) if asked.method == "patch" else None

    editing = prepare_edits(model, input)
    subject = _subject(model, editing, trace, prompt, kind, measure)
    logits = subject.start()
    origin = baseline = float(measure(logits))
    if corrupted:
        subject = _subject(model, editing, trace, corrupted, kind, measure)
        if model.task == "next_token":
            subject.skip(len(list(takewhile(bool, map(eq, prompt.ids, corrupted.ids)))))
        origin = float(measure(subject.start()))
        if abs(baseline - origin) < 1e-3:
            raise InputError(
                "Both texts give the answer the same lead over the rival, so there is nothing to restore. "
                "Choose a contrast text that changes the model's mind."
            )
    means = (
        prepare_edits(model, input.but(edits=(Silence(kind=kind, method="mean"),))).means
        if asked.method == "mean"
        else {}
    )

    size = model.kinds[kind]
    effects = torch.zeros(size.layers, size.heads)
    batch = max(1, BATCH_TOKENS // trace.length)
    for layer in range(size.layers):
        outputs = trace.dot_product(kind, layer).output() if corrupted else means.get(Site(kind, layer))
        for first in range(0, size.heads, batch):
            heads = range(size.heads)[first : first + batch]
            with step("Testing heads", layer * size.heads + first, effects.numel()):
                changed = subject.resume(
                    layer, heads, torch.zeros(size.heads, 1, 1) if outputs is None else outputs
                )
            effects[layer, first : first + batch] = measure(changed) - origin

    probabilities = probabilities_of(model, logits.flatten())
    answer, rival = (candidate(model, probabilities, id) for id in (measure.answer, measure.rival))
    title = f"“{answer.label}” against “{rival.label}”"
    how = {
        "zero": "Each head in turn is set to zero.",
        "mean": "Each head in turn is set to its mean.",
        "patch": f"Each head in turn is patched into “{(asked.corrupted_text or '')[:200]}”.",
    }
    return Effects(
        labels=Labels(
            title=title_of(trace, kind, title),
            subject=title,
            notes=[how[asked.method], *run_notes(trace, kind)],
            row_title="Layer",
            rows=[str(layer) for layer in range(size.layers)],
            column_title="Head",
            columns=[str(head) for head in range(size.heads)],
        ),
        effects=effects / (baseline - origin) if corrupted else effects,
        baseline=baseline,
        corrupted_baseline=origin if corrupted else None,
        answer=answer,
        rival=rival,
        position=measure.position,
    )


def _subject(
    model: Model, editing: Editing, trace: Trace, prompt: Prompt, kind: Kind, measure: Measure
) -> _Subject:
    ids, read = prompt.ids + trace.source.ids[len(prompt.ids) :], slice(measure.position + 1)
    return _Subject(
        model,
        editing,
        kind,
        measure.position,
        source=torch.tensor([ids[read]]) if model.task == "next_token" else prompt.source,
        segments=prompt.segments if model.architecture == "encoder" else None,
        target=torch.tensor([trace.target.ids[read]]) if trace.target else None,
    )


def _corrupted(model: Model, input: Input, clean: Prompt, asked: Sweep) -> Prompt:
    if not asked.corrupted_text:
        raise InputError("Patching needs a contrast text. Give corrupted_text, or choose zero or mean.")
    corrupted = prepare(model, input.but(text=asked.corrupted_text))
    if len(corrupted.ids) != len(clean.ids):
        raise InputError(
            f"The text has {len(clean.ids)} tokens and the contrast text {len(corrupted.ids)}. Patching swaps "
            "outputs position by position, so reword one until they are equally long."
        )
    if model.task == "masked_word" and positions_read(model, corrupted.ids) != positions_read(
        model, clean.ids
    ):
        raise InputError(
            "The two texts have their masks in different places. Reword one so that they line up."
        )
    return corrupted
