"""The same shards, run by a Dask cluster whose workers have Headscope installed."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from headscope.model.corpus.readers import Row
from headscope.model.corpus.scan import SHARD_ROWS, Scan, Tally, finish, scan_shard, shards
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.progress import report
from headscope.model.recent import recent_model


def scan_on_cluster(address: str, model: str | Path, rows: Iterable[Row]) -> Scan:
    try:
        from distributed import Client
    except ImportError:
        raise UnsupportedError(
            "A scheduler needs the cluster extra: install Headscope with [cluster]."
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address, as in tcp://host:8786."
        ) from None
    with client:
        return finish(_tallies(client, model, rows))


def _tallies(client: Any, model: str | Path, rows: Iterable[Row]) -> Iterator[Tally]:
    """In the corpus's order, so that the result does not depend on which worker was quickest or died."""
    pending: deque[Any] = deque()
    for index, shard in enumerate(shards(rows)):
        pending.append(client.submit(_scan, model, shard, pure=False))
        # Only a few shards for each worker are read ahead, so memory stays flat here too.
        while len(pending) > 2 * max(1, sum(client.nthreads().values())):
            yield pending.popleft().result()
        report("Scanning", (index + 1 - len(pending)) * SHARD_ROWS)
    while pending:
        yield pending.popleft().result()


def _scan(model: str | Path, shard: list[Row]) -> Tally:
    return scan_shard(recent_model(model), shard)
