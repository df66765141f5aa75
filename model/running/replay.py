"""Make a pass again and again, to read, change or differentiate its points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from headscope.model.core.model import Batch, ModelInfo
from headscope.model.core.points import STREAM, Hook, Point, Site, until_stopped
from headscope.model.core.records import Editable
from headscope.model.core.trace import Trace, choose_kind
from headscope.model.errors import InputError, UnsupportedError, check_index
from headscope.model.running.batching import rows_that_fit
from headscope.model.running.editing import require_editable
from headscope.model.running.prompt import prepare
from headscope.model.running.reader import cache_of, can_continue
from headscope.model.running.runner import Run, Runner


@dataclass
class Replay:
    runner: Runner
    batch: Batch  # whose rows are equally long
    at: Sequence[int] = ()  # the positions whose vocabulary logits are wanted
    _first: Run = field(default_factory=Run)
    _cache: Callable[[int], Any] = lambda _: None  # of the `cached` tokens, for that many copies
    cached: int = 0  # leading tokens that are read only once

    @classmethod
    def of(cls, trace: Trace, at: Sequence[int] = ()) -> Self:
        model, input = trace.model, trace.input
        require_editable(model)
        model.check_unchanged()
        patches = {
            Site(kind, layer): record.patches
            for kind, layers in trace.records.items()
            for layer, record in enumerate(layers)
            if isinstance(record, Editable)
        }
        needs_prompt = (input.file and not trace.picture) or (
            input.text_pair and model.architecture == "encoder"
        )
        batch = prepare(model, input).batch(model) if needs_prompt else Batch.of([trace.source.ids])
        target = torch.tensor([trace.target.ids]) if trace.target else None
        return cls(Runner(model, trace.edits, patches, trace.picture), batch._replace(target=target), at)

    @classmethod
    def of_rows(cls, trace: Trace, rows: Sequence[int]) -> Self:
        """For hooks at these positions alone. A decoder then reads only them, and takes the rest from the Trace."""
        replay = cls.of(trace, rows).up_to(rows[-1])
        if can_continue(trace, rows[0]):
            replay._cache, replay.cached = partial(cache_of, trace, rows[0]), rows[0]
        return replay

    def up_to(self, position: int) -> Self:
        """A causal stack need not read past the position that is measured."""
        model, (source, _, _, target) = self.runner.model, self.batch
        position = max(position, self.runner.picture.end - 1 if self.runner.picture else 0)
        if model.repeats and not model.classifies:
            source = source[:, : position + 1] if model.task == "next_token" else source
            target = None if target is None else target[:, : position + 1]
        return replace(self, batch=self.batch._replace(source=source, target=target))

    def reading(self, source: Tensor) -> Self:
        """On other texts, which begin with the same `cached` tokens."""
        return replace(self, batch=self.batch._replace(source=source))

    @property
    def most_copies(self) -> int:
        """That one pass should take."""
        model = self.runner.model
        rows = rows_that_fit(self.batch, self.cached) if model.repeats and model.shares_picture else 1
        return max(1, rows // len(self.batch.source))

    def run(self, hooks: Mapping[Point, Hook] | None = None, copies: int = 1, **options: Any) -> Run:
        cache = self._cache(copies)
        batch = self.batch._replace(source=self.batch.source[:, self.cached :]).repeated(copies)
        at = [position - self.cached for position in self.at]
        return self.runner.run(batch, at=at, hooks=hooks, cache=cache, offset=self.cached, **options)

    def until(self, last: Point, hooks: Mapping[Point, Hook], **options: Any) -> Tensor:
        """The value at a point. The pass ends there."""
        value: Tensor | None = until_stopped(lambda stop: self.run({**hooks, last: stop}, **options))
        if value is not None:
            return value
        raise UnsupportedError(f"{self.runner.model.name} has no {last.name} that Headscope can reach.")

    def start(self, points: Sequence[Point] = ()) -> tuple[Tensor | None, dict[Point, Tensor]]:
        """A whole pass, from which later ones can `resume`. Gives its logits, and the value at each point."""
        values: dict[Point, Tensor] = {}
        self._first = self.run(
            {point: partial(values.__setitem__, point) for point in points}, resumable=True
        )
        return self._first.logits, values

    def resume(self, site: Site, hooks: Mapping[Point, Hook], copies: int) -> Run:
        return self.run(hooks, copies, resume=(self._first, site))

    def cache_prefix(self, tokens: int) -> None:
        """For a causal model whose hooks change nothing before that token."""
        model = self.runner.model
        cache, switches = (
            model.new_cache(),
            tokens <= (model.rotation_switch or 0) < self.batch.source.shape[1],
        )
        after_picture = not self.runner.picture or tokens >= self.runner.picture.end
        if (
            tokens
            and after_picture
            and not switches
            and cache is not None
            and model.repeat_cache(cache, 1) is not None
        ):
            self.runner.run(Batch(self.batch.source[:, :tokens]), cache=cache)
            self._cache, self.cached = partial(model.repeat_cache, cache), tokens

    def read(self, points: Sequence[Point]) -> list[Tensor]:
        values: dict[Point, Tensor] = {}
        self.run({point: partial(values.__setitem__, point) for point in points})
        return [values[point].cpu() for point in points]

    def gradients(self, points: Sequence[Point], measure: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """Of `measure(logits)`, summed over the batch, with respect to the value at each point."""
        zeros: dict[Point, Tensor] = {}

        def hook(point: Point) -> Hook:
            # Adding a zero keeps the path through earlier points, which detaching would cut.
            return lambda value: value + zeros.setdefault(point, torch.zeros_like(value, requires_grad=True))

        logits = self.run({point: hook(point) for point in points}, gradients=True).logits
        assert logits is not None
        with torch.enable_grad():
            found = torch.autograd.grad(
                measure(logits).sum(), [zeros[each] for each in points], materialize_grads=True
            )
        return [each.cpu() for each in found]


def resolved(model: ModelInfo, point: Point) -> Point:
    """The point as a pass names it: with its kind filled in, and with a layer only where it has one."""
    name, layer, kind = point
    if name == "logits":
        return Point(name)
    kind = choose_kind(model, kind)
    if name != "embedding":
        if layer is None:
            raise InputError(f"Each layer has its own {name}. Give a layer.")
        check_index("layer", layer, model.kinds[kind].layers)
    in_stack = name in STREAM
    return Point(
        name, None if name == "embedding" else layer, "decoder" if in_stack and kind == "cross" else kind
    )
