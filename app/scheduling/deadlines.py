"""Waits that end at a deadline, or as soon as the server stops."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from headscope.app.http.errors import StoppingError


class Deadlines:
    def __init__(self) -> None:
        self._open: set[asyncio.Timeout] = set()
        self._closed = False

    @asynccontextmanager
    async def until(self, when: float) -> AsyncIterator[None]:
        """Raises TimeoutError at that time of the event loop's clock."""
        timeout = asyncio.timeout_at(0 if self._closed else when)
        try:
            async with timeout:
                self._open.add(timeout)
                yield
        except TimeoutError:
            if self._closed:
                raise StoppingError from None
            raise
        finally:
            self._open.discard(timeout)

    def close(self) -> None:
        self._closed = True
        for timeout in self._open:
            if not timeout.expired():
                timeout.reschedule(0)
