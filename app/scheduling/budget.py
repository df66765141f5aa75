"""The one account of the server's memory: what is cached, what jobs have reserved, and what is still being sent."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import psutil

from headscope.app.http.memory import release_free_memory
from headscope.app.scheduling.cache import SharedCache
from headscope.model.errors import LimitError

Use = Literal["jobs", "replies"]

SMALL_BYTES = 32 << 20  # a job of at most this size is small
RESERVE = 3 * SMALL_BYTES  # only small jobs may use it, so that large ones cannot shut them out


class Budget:
    def __init__(self, total: int, set_aside: int = 0) -> None:
        """Of `total`, `set_aside` is for Python itself and for the stores that keep to their own bounds."""
        self.total, self._capacity = total, total - set_aside
        self.taken: Counter[Use] = Counter()
        self.on_release: Callable[[], None] = lambda: None
        self._caches: list[SharedCache[Any]] = []

    @property
    def largest(self) -> int:
        """The most that one request can have, with its models and its Traces."""
        return self._capacity - RESERVE

    def count(self, cache: SharedCache[Any]) -> None:
        """Caches give way to jobs, in the order in which they were counted."""
        self._caches.append(cache)
        cache.on_release = lambda: self.on_release()

    def check(self, nbytes: int) -> None:
        if nbytes > self.largest:
            raise LimitError(
                f"This needs about {nbytes / 2**30:.2f} GiB of memory in all, and this server can give one "
                f"request {self.largest / 2**30:.2f} GiB. Use a smaller input or model, or start the server with a "
                "larger --memory."
            )

    def reserve(self, nbytes: int, leaving: int = 0) -> bool:
        """Takes memory for a job if that much more stays free. Cached values that nobody uses count as free."""
        needed = nbytes + (RESERVE + leaving if nbytes > SMALL_BYTES else 0)
        if nbytes and needed > self._free() + sum(cache.unused_bytes for cache in self._caches):
            return False
        self.taken["jobs"] += nbytes
        for cache in self._caches:
            cache.evict(-self._free())
        return True

    def release(self, nbytes: int, use: Use = "jobs") -> None:
        self.taken[use] -= nbytes
        self.on_release()

    @contextmanager
    def sending(self, nbytes: int) -> Iterator[None]:
        """A reply never waits, since its job had reserved the memory. Until it is sent, other jobs may."""
        self.taken["replies"] += nbytes
        try:
            yield
        finally:
            self.release(nbytes, "replies")

    def tidy(self, nbytes: int) -> None:
        """Before a job takes that much: if the process is near its bound, gives back what is only counted as free."""
        process = psutil.Process()
        if process.memory_info().rss + self.taken["jobs"] > self.total:
            release_free_memory()
            if process.memory_info().rss + nbytes > self.total:
                gc.collect()  # a network is full of cycles, so an evicted one is freed only here
                release_free_memory()

    def _free(self) -> int:
        return self._capacity - self.taken.total() - sum(cache.nbytes for cache in self._caches)
