"""Model work runs on a few threads, off the event loop and behind a bounded queue."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from headscope.app.errors import BusyError
from headscope.model.progress import Progress, Stopped, listener

QUIET_SECONDS = 0.25
T = TypeVar("T")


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
