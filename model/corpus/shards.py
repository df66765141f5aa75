"""Work through rows a shard at a time, in this process or on a Dask cluster, so that memory stays flat."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import batched, islice
from pathlib import Path
from typing import Any, Protocol

from headscope.model.core.model import Model
from headscope.model.errors import InputError, missing_extra
from headscope.model.progress import Progress, listener, listening, report
from headscope.model.recent import recent_model


def shards[R](rows: Iterable[R], size: int) -> Iterator[list[R]]:
    return map(list, batched(rows, size, strict=False))


class Workers(Protocol):
    def map[R, T](
        self, work: Callable[[Model, list[R]], T], shards: Iterable[list[R]], stage: str, total: int = 0
    ) -> Iterator[T]:
        """The results come in the shards' order. `work` reports how many rows of its shard are done."""


@dataclass(frozen=True)
class ThisProcess:
    model: Model

    def map[R, T](
        self, work: Callable[[Model, list[R]], T], shards: Iterable[list[R]], stage: str, total: int = 0
    ) -> Iterator[T]:
        outer, done = listener.get(), 0

        def tell(progress: Progress) -> None:
            outer(Progress(stage, done + progress.done, total))

        for shard in shards:
            with listening(tell):
                result = work(self.model, shard)
            done += len(shard)
            yield result


@dataclass(frozen=True)
class Cluster:
    """Its workers have Headscope installed, and load the model by its name or path."""

    client: Any
    model: str | Path

    def map[R, T](
        self, work: Callable[[Model, list[R]], T], shards: Iterable[list[R]], stage: str, total: int = 0
    ) -> Iterator[T]:
        pending: deque[tuple[int, Any]] = deque()
        sent, shards = 0, iter(shards)
        while True:
            # Only a few shards for each worker are read ahead, so memory stays flat here too.
            room = 2 * max(1, sum(self.client.nthreads().values())) - len(pending)
            for shard in islice(shards, max(0, room)):
                pending.append((sent, self.client.submit(_on_worker, work, self.model, shard, pure=False)))
                sent += len(shard)
            if not pending:
                return
            done, future = pending.popleft()
            report(stage, done, total)
            yield future.result()


def _on_worker[R, T](work: Callable[[Model, list[R]], T], model: str | Path, shard: list[R]) -> T:
    return work(recent_model(model), shard)


@contextmanager
def cluster(address: str, model: str | Path) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("A scheduler", "cluster") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except OSError, ValueError:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address, as in tcp://host:8786."
        ) from None
    with client:
        yield Cluster(client, model)
