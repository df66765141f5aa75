"""Model work runs on a few threads, off the event loop and behind a bounded queue."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from headscope.model.errors import HeadscopeError
from headscope.model.progress import Progress, Stopped, listener, listening

QUIET_SECONDS = 0.25
T = TypeVar("T")


class BusyError(HeadscopeError):
    code = "busy"

    def __init__(
        self, message: str = "The server is busy with other requests. Try again in a moment."
    ) -> None:
        super().__init__(message)


class Workers:
    def __init__(self, threads: int, queue: int) -> None:
        self._threads = asyncio.Semaphore(threads)
        self._queue = queue
        self._closed = False
        self.pending = 0  # running or waiting

    async def run(self, work: Callable[[], T]) -> T:
        """Cancelling drops queued work, and stops running work when it next reports progress."""
        if self.pending >= self._queue:
            raise BusyError
        loop, tell, unwanted = asyncio.get_running_loop(), listener.get(), threading.Event()

        quiet_until = time.monotonic() + QUIET_SECONDS

        def relay(progress: Progress) -> None:
            nonlocal quiet_until
            if unwanted.is_set() or self._closed:
                raise Stopped
            # Each report wakes the event loop and redraws a page, which would only slow a short job.
            if progress.partial is not None or time.monotonic() > quiet_until:
                quiet_until = time.monotonic() + QUIET_SECONDS
                loop.call_soon_threadsafe(tell, progress)

        def start() -> T:
            if self._closed:
                raise Stopped
            return work()

        context = contextvars.copy_context()
        context.run(listener.set, relay)
        self.pending += 1
        try:
            await self._threads.acquire()
            job = self._submit(lambda: context.run(start))
            job.add_done_callback(
                lambda _: loop.is_closed() or loop.call_soon_threadsafe(self._threads.release)
            )
            return await asyncio.wrap_future(job)
        except Stopped:
            raise BusyError("The server is stopping. Try again in a moment.") from None
        finally:
            unwanted.set()
            self.pending -= 1

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        """On a thread that ends with the job. An idle one would keep its team of OpenMP threads, and with more
        of those than cores, OpenMP sleeps between operations in place of spinning."""
        single = ThreadPoolExecutor(1, "headscope")
        job = single.submit(work)
        single.shutdown(wait=False)
        return job

    def close(self) -> None:
        """Work stops at its next report."""
        self._closed = True


class FairWorkers(Workers):
    """Work that turns out to be long moves to a lane of its own, so it never holds up short requests."""

    LONG_SECONDS = 1.5
    LONG_AT_ONCE = 2
    LONG_WAITING = 8

    def __init__(self, slots: int, queue: int) -> None:
        super().__init__(slots + self.LONG_AT_ONCE + self.LONG_WAITING, queue)
        self._cores = torch.get_num_threads()
        self._short = asyncio.Semaphore(slots)
        self._long = threading.Semaphore(self.LONG_AT_ONCE)
        self._long_room = threading.Semaphore(self.LONG_AT_ONCE + self.LONG_WAITING)
        self._running: set[int] = set()
        self._warm = ThreadPoolExecutor(1, "headscope")
        self._warm_job: Future[Any] | None = None
        self.waiting = 0

    async def run(self, work: Callable[[], T]) -> T:
        if self.waiting + self.pending >= self._queue:
            raise BusyError
        self.waiting += 1
        try:
            await self._short.acquire()
        finally:
            self.waiting -= 1
        loop, holds_slot = asyncio.get_running_loop(), [True]

        def leave_slot() -> None:
            if holds_slot:
                holds_slot.clear()
                self._short.release()

        try:
            return await super().run(lambda: self._paced(work, lambda: loop.call_soon_threadsafe(leave_slot)))
        finally:
            leave_slot()

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        """One thread does stay, since oneDNN keeps its compiled kernels with the thread."""
        if self._warm_job and not self._warm_job.done():
            return super()._submit(work)
        job = self._warm.submit(work)
        self._warm_job = job
        return job

    def _paced(self, work: Callable[[], T], leave_slot: Callable[[], object]) -> T:
        tell, began, me = listener.get(), time.thread_time(), threading.get_ident()
        held: list[threading.Semaphore] = []

        def pace(progress: Progress) -> None:
            tell(progress)
            if not held and time.thread_time() - began > self.LONG_SECONDS:
                if not self._long_room.acquire(blocking=False):
                    raise BusyError("The server is busy with other long jobs. Try again in a minute.")
                held.append(self._long_room)
                leave_slot()
                self._running.discard(me)
                while not self._long.acquire(timeout=0.25):
                    tell(Progress("Waiting for other long jobs"))
                held.append(self._long)
                self._running.add(me)
            self._share_cores()

        self._running.add(me)
        try:
            self._share_cores()
            with listening(pace):
                return work()
        finally:
            self._running.discard(me)
            for each in held:
                each.release()

    def _share_cores(self) -> None:
        """Jobs side by side on a core each finish sooner than jobs that all fight for every core."""
        if (share := max(1, self._cores // len(self._running))) != torch.get_num_threads():
            torch.set_num_threads(share)  # for the calling thread
