"""Passes over a growing text, and the records that they add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from typing import Any, Self

import torch
from torch import Tensor

from headscope.model.core.masks import Mask
from headscope.model.core.model import Batch
from headscope.model.core.points import Hook, Point, Site
from headscope.model.core.records import DotProduct, Record
from headscope.model.core.trace import Trace
from headscope.model.running.runner import Run, Runner
from headscope.model.schema import Kind

FEWEST_SHARED = 4  # tokens; reading fewer again costs next to nothing


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two texts begin with alike."""
    return sum(takewhile(bool, map(eq, first, second, strict=False)))


def can_continue(trace: Trace, tokens: int) -> bool:
    """Whether a pass can, and should, go on after that many of the Trace's tokens."""
    model = trace.model
    return (
        model.continues
        and tokens >= max(FEWEST_SHARED, trace.picture.end if trace.picture else 0)
        and trace.length <= (model.rotation_switch or trace.length)
    )


def cache_of(trace: Trace, tokens: int, copies: int = 1) -> Any:
    """The KV cache that the model had after that many tokens."""
    return trace.model.cache_from(
        [
            (each.k[:, :tokens].expand(copies, -1, -1, -1), each.v[:, :tokens].expand(copies, -1, -1, -1))
            for each in _layers(trace)
        ]
    )


def _layers(trace: Trace) -> list[DotProduct]:
    return [trace.dot_product("decoder", layer) for layer in range(len(trace.layers("decoder")))]


@dataclass
class Reader:
    """Reads a text with the model's last stack, piece by piece through a KV cache if it has one."""

    runner: Runner
    memory: Tensor | None = None
    cache: Any = None
    record: bool = False  # only with a cache

    length: int = 0
    _steps: list[Run] = field(default_factory=list)
    _newest: dict[Site, DotProduct] = field(default_factory=dict)
    _queries: dict[Site, list[tuple[Tensor, Mask]]] = field(default_factory=dict)

    @classmethod
    def after(
        cls, earlier: Trace | None, runner: Runner, ids: list[int], *, record: bool = False
    ) -> Self | None:
        """One that has read as much of `ids` as an earlier Trace with the same edits has, if that saves work."""
        shared = shared_length(earlier.source.ids, ids) if earlier else 0
        if not (earlier and earlier.hidden is not None and can_continue(earlier, shared)):
            return None
        cache, layers = cache_of(earlier, shared), _layers(earlier)
        tables = {name: table[:shared] for name, table in earlier.positions["decoder"].items()}
        queries = {
            Site("decoder", layer): [(each.q[None, :, :shared], each.mask.prefix(shared))]
            for layer, each in enumerate(layers)
        }
        lengths: dict[Kind, Tensor] = {
            stack: each[None, :shared] for stack, each in earlier.lengths.items() if stack == "decoder"
        }
        first = Run(hidden=earlier.hidden[None, :shared], positions={"decoder": tables}, lengths=lengths)
        return cls(runner, None, cache, record, shared, [first], {}, queries)

    def read(self, ids: list[int], at: list[int], hooks: Mapping[Point, Hook] | None = None) -> Tensor:
        """Logits at the positions `at`. With a cache, `ids` extends what was read before."""
        model = self.runner.model
        if self.cache is not None and self.length <= (model.rotation_switch or len(ids)) < len(ids):
            self.cache, self.length = model.new_cache(), 0  # its keys were rotated the earlier way
        offset = 0 if self.cache is None else self.length
        new = torch.tensor([ids[offset:]])
        run = self.runner.run(
            Batch(new, target=None if self.memory is None else new),
            at=[position - offset for position in at],
            hooks=hooks,
            record=self.record,
            observer=self._keep if self.record else None,
            memory=self.memory,
            cache=self.cache,
            offset=offset,
        )
        self.length = len(ids)
        if self.record:
            self._steps.append(run)
        assert run.logits is not None
        return run.logits[0]

    def _keep(self, site: Site, record: Record) -> None:
        """The newest record holds every key and value, in the cache itself. Of older ones the queries are needed."""
        assert isinstance(record, DotProduct)
        self._newest[site] = record
        self._queries.setdefault(site, []).append((record.q.contiguous().cpu(), record.mask))

    def joined(self) -> Run:
        """The steps so far, as if they had been one pass. Nothing more can be read after this."""
        last, ((stack, tables),) = self._steps[-1], self._steps[-1].positions.items()
        run = Run(
            positions={stack: {n: torch.cat([s.positions[stack][n] for s in self._steps]) for n in tables}}
        )
        if all(stack in step.lengths for step in self._steps):
            run.lengths[stack] = torch.cat([step.lengths[stack] for step in self._steps], 1)
        for site, record in self._newest.items():
            # They are taken out layer by layer, so that they are never all held twice.
            queries, masks = zip(*self._queries.pop(site), strict=True)
            q, k, v = torch.cat(queries, 2), record.k.cpu(), record.v.cpu()
            run.records[site] = replace(record, q=q, k=k, v=v, mask=Mask.stacked(masks), offset=0)
        if last.hidden is not None:
            run.hidden = torch.cat([step.hidden.cpu() for step in self._steps if step.hidden is not None], 1)
        return run
