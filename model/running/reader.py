"""Passes over a growing text, and the records that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from typing import Any, Self

import torch
from torch import Tensor

from headscope.model.core.masks import Mask
from headscope.model.core.model import Batch
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct
from headscope.model.core.trace import Trace
from headscope.model.running.runner import Run, Runner

FEWEST_SHARED = 4  # tokens; reading fewer again costs next to nothing


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two texts begin with alike."""
    return sum(takewhile(bool, map(eq, first, second)))


@dataclass
class Reader:
    """Reads a text with the model's last stack, piece by piece through a KV cache if it has one."""

    runner: Runner
    memory: Tensor | None = None
    cache: Any = None
    record: bool = False  # only with a cache

    length: int = 0
    _steps: list[Run] = field(default_factory=list)
    _queries: dict[Site, list[tuple[Tensor, Mask]]] = field(default_factory=dict)

    @classmethod
    def after(
        cls, earlier: Trace | None, runner: Runner, ids: list[int], *, record: bool = False
    ) -> Self | None:
        """One that has read as much of `ids` as an earlier Trace with the same edits has, if that saves work."""
        model = runner.model
        if not (earlier and model.continues and earlier.hidden is not None):
            return None
        shared = shared_length(earlier.source.ids, ids)
        if shared < FEWEST_SHARED or earlier.length > (model.rotation_switch or earlier.length):
            return None
        layers = [earlier.dot_product("decoder", layer) for layer in range(model.kinds["decoder"].layers)]
        cache = model.cache_from([(each.k[None, :, :shared], each.v[None, :, :shared]) for each in layers])
        tables = {name: table[:shared] for name, table in earlier.positions["decoder"].items()}
        queries = {
            Site("decoder", layer): [(each.q[None, :, :shared], each.mask.prefix(shared))]
            for layer, each in enumerate(layers)
        }
        first = Run(hidden=earlier.hidden[None, :shared], positions={"decoder": tables})
        return cls(runner, None, cache, record, shared, [first], queries)

    def read(self, ids: list[int], at: list[int]) -> Tensor:
        """Logits at the positions `at`. With a cache, `ids` extends what was read before."""
        model = self.runner.model
        if self.cache is not None and self.length <= (model.rotation_switch or len(ids)) < len(ids):
            self.cache, self.length = model.new_cache(), 0  # its keys were rotated the earlier way
        offset = 0 if self.cache is None else self.length
        new = torch.tensor([ids[offset:]])
        run = self.runner.run(
            Batch(new, target=None if self.memory is None else new),
            at=[position - offset for position in at],
            record=self.record,
            memory=self.memory,
            cache=self.cache,
            offset=offset,
        )
        self.length = len(ids)
        if self.record:
            # The newest records hold every key and value; of older ones only the queries are needed.
            for site, record in run.records.items():
                assert isinstance(record, DotProduct)
                self._queries.setdefault(site, []).append((record.q, record.mask))
            if self._steps:
                self._steps[-1].records = {}
            self._steps.append(run)
        assert run.logits is not None
        return run.logits[0]

    def joined(self) -> Run:
        """The steps so far, as if they had been one pass."""
        last, ((stack, tables),) = self._steps[-1], self._steps[-1].positions.items()
        run = Run(
            positions={stack: {n: torch.cat([s.positions[stack][n] for s in self._steps]) for n in tables}}
        )
        for site, record in last.records.items():
            assert isinstance(record, DotProduct)
            queries, masks = zip(*self._queries[site], strict=True)
            run.records[site] = replace(record, q=torch.cat(queries, 2), mask=Mask.stacked(masks), offset=0)
        if last.hidden is not None:
            run.hidden = torch.cat([step.hidden for step in self._steps if step.hidden is not None], 1)
        return run
