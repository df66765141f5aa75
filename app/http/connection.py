"""Drops a client that stops reading, or that never finishes its headers. An ASGI application cannot do either."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

STOPPING_SECONDS = 3  # what a stalled reader is given once the server stops


def impatient(seconds: float) -> type[asyncio.Protocol]:
    class Connection(H11Protocol):
        _patience = seconds
        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._restart_timer()

        def on_response_complete(self) -> None:
            super().on_response_complete()
            self._restart_timer()

        def pause_writing(self) -> None:
            super().pause_writing()
            self._restart_timer()

        def shutdown(self) -> None:
            super().shutdown()
            self._patience = min(seconds, STOPPING_SECONDS)
            self._restart_timer()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            if self._timer:
                self._timer.cancel()

        def _restart_timer(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = self.loop.call_later(self._patience, self._drop_if_stalled)

        def _drop_if_stalled(self) -> None:
            if self.flow.write_paused or self.cycle is None or self.cycle.response_complete:
                self.transport.abort()

    return Connection
