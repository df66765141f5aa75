"""A cache bounded in bytes, in which equal requests under way share one computation."""

import asyncio
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from cachetools import LRUCache

from headscope.model.progress import Listener, Progress, listener, listening


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


@dataclass
class _Computation[V: Sized]:
    task: asyncio.Task[V] = field(init=False)
    listeners: list[Listener] = field(default_factory=list)
    pieces: list[Progress] = field(default_factory=list)  # for whoever joins late

    def tell(self, progress: Progress) -> None:
        if progress.partial is not None:
            self.pieces.append(progress)
        for each in self.listeners:
            each(progress)


class SharedCache[V: Sized]:
    def __init__(self, budget: int, *, finish_abandoned: bool = False) -> None:
        # One value larger than the budget stays, alone: computing it anew for every view would be worse.
        self._values: LRUCache[str, V] = LRUCache(budget, getsizeof=lambda value: min(value.nbytes, budget))
        self._lock = threading.Lock()  # jobs use `get` and `[]` from their threads
        self._pending: dict[str, _Computation[V]] = {}
        self._finish_abandoned = finish_abandoned
        self.lookups: Counter[str] = Counter()

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def expects(self, key: str) -> bool:
        """Whether the value is here or on its way."""
        return key in self._values or key in self._pending

    @property
    def nbytes(self) -> int:
        return int(self._values.currsize)

    def get(self, key: str) -> V | None:
        with self._lock:
            return self._values.get(key)

    def __setitem__(self, key: str, value: V) -> None:
        with self._lock:
            self._values[key] = value

    async def obtain(self, key: str, make: Callable[[], Awaitable[V]]) -> V:
        self.lookups["hit" if key in self else "shared" if key in self._pending else "miss"] += 1
        if (value := self.get(key)) is not None:
            return value
        pending = self._pending.get(key) or self._start(key, make)
        pending.listeners.append(mine := listener.get())
        for piece in pending.pieces:
            mine(piece)
        try:
            return await asyncio.shield(pending.task)
        finally:
            pending.listeners.remove(mine)
            if not (pending.listeners or pending.task.done() or self._finish_abandoned):
                del self._pending[key]
                pending.task.cancel()

    def _start(self, key: str, make: Callable[[], Awaitable[V]]) -> _Computation[V]:
        pending = self._pending[key] = _Computation()

        async def compute() -> V:
            try:
                with listening(pending.tell):
                    value = self[key] = await make()
                return value
            finally:
                if self._pending.get(key) is pending:
                    del self._pending[key]

        pending.task = asyncio.create_task(compute())
        # A failure that nobody waits for is not worth a line in the log.
        pending.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return pending
