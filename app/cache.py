"""A cache bounded in bytes, in which equal requests in flight share one computation."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from cachetools import LRUCache

from headscope.model.progress import Listener, Progress, listener, listening


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


V = TypeVar("V", bound=Sized)


@dataclass
class _Flight(Generic[V]):
    task: asyncio.Task[V] = field(init=False)
    listeners: list[Listener] = field(default_factory=list)
    pieces: list[Progress] = field(default_factory=list)  # for whoever joins late

    def tell(self, progress: Progress) -> None:
        if progress.partial is not None:
            self.pieces.append(progress)
        for each in self.listeners:
            each(progress)


class SharedCache(Generic[V]):
    def __init__(self, budget: int, *, finish_abandoned: bool = False) -> None:
        # One value larger than the budget stays, alone: computing it anew for every view would be worse.
        self._values: LRUCache[str, V] = LRUCache(budget, getsizeof=lambda value: min(value.nbytes, budget))
        self._flights: dict[str, _Flight[V]] = {}
        self._finish_abandoned = finish_abandoned
        self.lookups: Counter[str] = Counter()

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def expects(self, key: str) -> bool:
        """Whether the value is here or on its way."""
        return key in self._values or key in self._flights

    @property
    def nbytes(self) -> int:
        return int(self._values.currsize)

    async def get(self, key: str, make: Callable[[], Awaitable[V]]) -> V:
        self.lookups["hit" if key in self else "shared" if key in self._flights else "miss"] += 1
        if key in self._values:
            return self._values[key]
        flight = self._flights.get(key) or self._start(key, make)
        flight.listeners.append(mine := listener.get())
        for piece in flight.pieces:
            mine(piece)
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.listeners.remove(mine)
            if not (flight.listeners or flight.task.done() or self._finish_abandoned):
                del self._flights[key]
                flight.task.cancel()

    def _start(self, key: str, make: Callable[[], Awaitable[V]]) -> _Flight[V]:
        flight = self._flights[key] = _Flight()

        async def fly() -> V:
            try:
                with listening(flight.tell):
                    value = self._values[key] = await make()
                return value
            finally:
                if self._flights.get(key) is flight:
                    del self._flights[key]

        flight.task = asyncio.create_task(fly())
        # A failure that nobody waits for is not worth a line in the log.
        flight.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return flight
