"""Workers with two lanes, so that long work never holds up short requests."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from headscope.app.errors import BusyError
from headscope.app.workers import Workers
from headscope.model.progress import Progress, listener, listening

T = TypeVar("T")


class FairWorkers(Workers):
    """Work that turns out to be long moves to a lane of its own."""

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
