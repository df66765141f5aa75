"""A cache bounded in bytes, in which equal requests under way share one computation."""

import asyncio
import threading
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol, Self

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
    """The least recently used values go first, but never one that a request has leased."""

    def __init__(self, budget: int, *, finish_abandoned: bool = False) -> None:
        self._budget = budget
        self._values: OrderedDict[str, V] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._leased: Counter[str] = Counter()
        self._lock = threading.RLock()  # jobs read the cache from their threads
        self._pending: dict[str, _Computation[V]] = {}
        self._finish_abandoned = finish_abandoned
        self.nbytes = 0
        self.lookups: Counter[str] = Counter()
        self.on_release: Callable[[], None] = lambda: None

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def expects(self, key: str) -> bool:
        """Whether the value is here or on its way."""
        return key in self._values or key in self._pending

    @property
    def unused_bytes(self) -> int:
        with self._lock:
            return self.nbytes - sum(self._sizes.get(key, 0) for key in self._leased)

    def values(self) -> list[V]:
        with self._lock:
            return list(self._values.values())

    def get(self, key: str) -> V | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def __setitem__(self, key: str, value: V) -> None:
        with self._lock:
            if self.get(key) is None:
                self._values[key], self._sizes[key] = value, value.nbytes
                self.nbytes += self._sizes[key]
                self._trim()

    def evict(self, nbytes: int, sparing: str | None = None) -> None:
        """Frees that much, or as much as it can."""
        with self._lock:
            for key in list(self._values) if nbytes > 0 else ():
                if nbytes > 0 and key not in self._leased and key != sparing:
                    del self._values[key]
                    self.nbytes -= (size := self._sizes.pop(key))
                    nbytes -= size

    def _trim(self) -> None:
        # One value larger than the budget stays, alone: computing it anew for every view would be worse.
        self.evict(self.nbytes - self._budget, sparing=next(reversed(self._values), None))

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


class Lease[V: Sized]:
    """One request's use of a cache. What it reads stays there, and so stays counted, until the request ends."""

    def __init__(self, cache: SharedCache[V]) -> None:
        self._cache, self._keys, self._open = cache, Counter[str](), True
        self._made: dict[str, V] = {}  # these are counted in their job's memory until it ends

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        cache = self._cache
        with cache._lock:
            self._open = False  # an abandoned job may go on reading until its next report
            cache._leased -= self._keys
            for key, value in self._made.items():
                cache[key] = value
            cache._trim()
        cache.on_release()

    async def obtain(self, key: str, make: Callable[[], Awaitable[V]]) -> V:
        self.get(key)
        return await self._cache.obtain(key, make)

    def get(self, key: str) -> V | None:
        with self._cache._lock:
            if self._open:
                self._keys[key] += 1
                self._cache._leased[key] += 1
            return self._made.get(key) or self._cache.get(key)

    def __setitem__(self, key: str, value: V) -> None:
        with self._cache._lock:
            self._made[key] = value

    def values(self) -> list[V]:
        return [*self._cache.values(), *self._made.values()]
