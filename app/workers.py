"""Model work runs on a few threads, off the event loop and behind a bounded queue."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from headscope.model.errors import HeadscopeError
from headscope.model.progress import Progress, Stopped, listener

T = TypeVar("T")


class BusyError(HeadscopeError):
    code = "busy"


class Workers:
    def __init__(self, threads: int, queue: int) -> None:
        self._pool = ThreadPoolExecutor(threads, "headscope")
        self._room = queue
        self._closed = False

    async def run(self, work: Callable[[], T]) -> T:
        """Cancelling drops queued work, and stops running work when it next reports progress."""
        if not self._room:
            raise BusyError("The server is busy with other requests. Try again in a moment.")
        loop, tell, unwanted = asyncio.get_running_loop(), listener.get(), threading.Event()

        def relay(progress: Progress) -> None:
            if unwanted.is_set() or self._closed:
                raise Stopped
            loop.call_soon_threadsafe(tell, progress)

        context = contextvars.copy_context()
        context.run(listener.set, relay)
        self._room -= 1
        try:
            return await loop.run_in_executor(self._pool, context.run, work)
        finally:
            unwanted.set()
            self._room += 1

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(wait=False, cancel_futures=True)
