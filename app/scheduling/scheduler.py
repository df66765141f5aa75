"""The one scheduler. Every job runs off the event loop, in a lane that suits its cost, once its memory is free."""

import asyncio
import contextvars
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import torch

from headscope.app.http.errors import BusyError, StoppingError
from headscope.app.http.memory import release_free_memory
from headscope.app.scheduling.budget import SMALL_BYTES, Budget
from headscope.model.analysis.cost import Cost
from headscope.model.progress import Listener, Progress, Stopped, listener, report

Lane = Literal["quick", "medium", "slow", "loading", "training"]

QUICK_SECONDS, SLOW_SECONDS = 0.15, 3.0
SIDE_JOBS = 2  # at once, in each of the slow, loading and training lanes
MOST_WAITING: dict[Lane, int] = {"slow": 32, "training": 64}  # 64 is one for everyone in a class
MOST_IN_BATCH = 64
QUIET_SECONDS = 0.25


@dataclass(eq=False)
class _Job:
    work: Callable[[list[Any]], Sequence[Any]]  # from the items of a batch to their results or errors
    item: Any
    batch: Hashable  # jobs with the same one are run together; None never is
    lane: Lane
    memory: int
    finishing: bool
    result: asyncio.Future[Any] = field(default_factory=lambda: asyncio.get_running_loop().create_future())
    tell: Listener = field(default_factory=listener.get)

    @property
    def large(self) -> bool:
        return self.memory > SMALL_BYTES

    def settle(self, result: Any) -> None:
        if not self.result.done():
            (self.result.set_exception if isinstance(result, BaseException) else self.result.set_result)(
                result
            )


class Scheduler:
    def __init__(self, workers: int, queue: int, budget: Budget, patience: float) -> None:
        """A job that has waited for `patience` seconds is refused. This also frees jobs that wait for each other."""
        self._patience = patience
        self._workers, self._queue, self._budget = workers, queue, budget
        budget.on_release = self._start_ready
        self._cores = torch.get_num_threads()
        self._waiting: list[_Job] = []
        self._running: list[list[_Job]] = []
        self._warm = ThreadPoolExecutor(1, "headscope")
        self._warm_job: Future[Any] | None = None
        self._closed = False

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def running(self) -> int:
        return len(self._running)

    async def run[T](
        self,
        work: Callable[[], T],
        cost: Cost | None = None,
        *,
        lane: Lane | None = None,
        finishing: bool = False,
    ) -> T:
        """Cancelling drops a waiting job, and stops a running one when it next reports progress.

        A `finishing` job completes an answer whose run is done. It goes before new runs, even in a full queue.
        """
        cost = cost or Cost()
        result: T = await self._submit(
            _Job(lambda _: [work()], None, None, lane or _lane(cost, finishing), cost.memory, finishing)
        )
        return result

    async def run_batched[T, Item](
        self, work: Callable[[list[Item]], Sequence[T | Exception]], item: Item, batch: Hashable, cost: Cost
    ) -> T:
        """Items of one `batch` that wait at the same moment are run as one job. None waits for others to come."""
        result: T = await self._submit(_Job(work, item, batch, _lane(cost), cost.memory, finishing=False))
        return result

    def close(self) -> None:
        """Every job is refused at once, even one that is stuck in a download. Work stops at its next report."""
        self._closed = True
        for job in [*self._waiting, *(job for jobs in self._running for job in jobs)]:
            job.settle(StoppingError())
        self._waiting = []

    async def _submit(self, job: _Job) -> Any:
        if self._closed:
            raise StoppingError
        in_lane = sum(each.lane == job.lane for each in self._waiting)
        full = self.waiting + self.running >= self._queue or in_lane >= MOST_WAITING.get(
            job.lane, self._queue
        )
        if full and not job.finishing:
            raise BusyError
        self._waiting.append(job)
        self._start_ready()
        if job in self._waiting and job.lane != "quick":
            report("Waiting for other jobs")
        deadline = job.result.get_loop().call_later(self._patience, self._give_up, job)
        try:
            return await job.result
        finally:
            deadline.cancel()
            if job in self._waiting:
                self._waiting.remove(job)
                self._start_ready()

    def _start_ready(self) -> None:
        busy, blocked = Counter(jobs[0].lane for jobs in self._running), set[Lane]()
        promised = sum(job.memory for job in self._waiting if job.finishing and job.large)
        for job in sorted(self._waiting, key=lambda job: not job.finishing):
            slots = self._workers if job.lane in ("quick", "medium") else SIDE_JOBS
            if busy[job.lane] >= slots or (job.large and job.lane in blocked) or job not in self._waiting:
                continue
            if self._budget.reserve(job.memory, leaving=0 if job.finishing else promised):
                self._start(self._batch_of(job))
                busy[job.lane] += 1
                promised -= job.memory * (job.finishing and job.large)
            elif job.large and any(jobs[0].large for jobs in self._running):
                # Later jobs must not keep this one waiting for ever, nor may one lane starve another. But
                # when nothing large runs, it is they that hold the memory, and they free it by finishing.
                blocked |= {job.lane} if busy[job.lane] else set(get_args(Lane))

    def _batch_of(self, job: _Job) -> list[_Job]:
        others = [each for each in self._waiting if each is not job and job.batch and each.batch == job.batch]
        return [job, *(each for each in others[: MOST_IN_BATCH - 1] if self._budget.reserve(each.memory))]

    def _give_up(self, job: _Job) -> None:
        if job in self._waiting and job.lane != "training":  # a whole class may queue to train
            job.settle(BusyError())

    def _start(self, jobs: list[_Job]) -> None:
        self._waiting = [job for job in self._waiting if job not in jobs]
        self._running.append(jobs)
        loop, context = asyncio.get_running_loop(), contextvars.Context()
        # A callback that named its own future would make a cycle, and keep the results until the next collection.
        self._on_thread(lambda: context.run(self._work, jobs, loop)).add_done_callback(
            lambda future: loop.is_closed() or loop.call_soon_threadsafe(self._finish, jobs, future)
        )

    def _work(self, jobs: list[_Job], loop: asyncio.AbstractEventLoop) -> Sequence[Any]:
        quiet_until, release_at = time.monotonic() + QUIET_SECONDS, time.monotonic() + SLOW_SECONDS

        def relay(progress: Progress) -> None:
            nonlocal quiet_until, release_at
            if all(job.result.done() for job in jobs):
                raise Stopped
            # Jobs side by side on a core each finish sooner than jobs that all fight for every core.
            computing = sum(each[0].lane != "loading" for each in self._running)
            if (share := max(1, self._cores // max(1, computing))) != torch.get_num_threads():
                torch.set_num_threads(share)  # for the calling thread
            if time.monotonic() > release_at:
                release_free_memory()
                release_at = time.monotonic() + SLOW_SECONDS
            # Each report wakes the event loop and redraws a page, which would only slow a short job.
            if progress.partial is not None or time.monotonic() > quiet_until:
                quiet_until = time.monotonic() + QUIET_SECONDS
                loop.call_soon_threadsafe(jobs[0].tell, progress)

        listener.set(relay)
        report("Starting")
        if jobs[0].large:
            self._budget.tidy(jobs[0].memory)
        return jobs[0].work([job.item for job in jobs])

    def _finish(self, jobs: list[_Job], future: Future[Sequence[Any]]) -> None:
        self._running.remove(jobs)
        error = future.exception()
        for job, result in zip(jobs, [error] * len(jobs) if error else future.result(), strict=True):
            job.settle(result)
        # After the callers have woken, so that what they cache is counted before its memory is given away.
        asyncio.get_running_loop().call_soon(self._budget.release, sum(job.memory for job in jobs))

    def _on_thread[T](self, work: Callable[[], T]) -> Future[T]:
        """One thread stays, since oneDNN keeps its compiled kernels with the thread. Others end with their job:
        an idle one would keep its team of OpenMP threads, and too many of those sleep between operations."""
        if self._warm_job is None or self._warm_job.done():
            self._warm_job = job = self._warm.submit(work)
            return job
        single = ThreadPoolExecutor(1, "headscope")
        job = single.submit(work)
        single.shutdown(wait=False)
        return job


def _lane(cost: Cost, finishing: bool = False) -> Lane:
    """A large run is never quick, since it may have to wait for its memory."""
    if cost.seconds < QUICK_SECONDS and (finishing or cost.memory <= SMALL_BYTES):
        return "quick"
    return "medium" if cost.seconds < SLOW_SECONDS else "slow"
