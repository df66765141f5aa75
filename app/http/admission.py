"""Refuses a request at the door when it is too large, or when too many are open."""

from collections import deque

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headscope.app.http.errors import BodyTooLargeError, BusyError, refusal
from headscope.app.limits import Limits
from headscope.model.errors import HeadscopeError

SMALL_BYTES = 64 << 10  # such a body is always let in, so that uploads cannot shut out everyone else


class Admission:
    def __init__(self, app: ASGIApp, connections: int, limits: Limits) -> None:
        self._app, self._connections, self._limits = app, connections, limits
        self._open = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        unread: deque[Message] = deque()
        size = 0

        async def replay() -> Message:
            return unread.popleft() if unread else await receive()

        self._open += 1
        try:
            app = self._app
            try:
                self._check(scope, int(Headers(scope=scope).get("content-length", 0)), arrived=False)
                while not unread or unread[-1].get("more_body"):
                    unread.append(await receive())
                    if unread[-1]["type"] == "http.disconnect":
                        return None
                    size += (more := len(unread[-1].get("body", b"")))
                    self._bytes += more
                    self._check(scope, size, arrived=True)
            except HeadscopeError as error:
                app = refusal(error)
            await app(scope, replay, send)
        finally:
            self._open -= 1
            self._bytes -= size

    def _check(self, scope: Scope, size: int, *, arrived: bool) -> None:
        self._limits.check(
            {"media_bytes" if scope["path"].endswith("/media") else "body_bytes": size}, BodyTooLargeError
        )
        if not arrived and self._open > self._connections:
            raise BusyError(
                f"The server is full, with {self._connections:,} connections. Try again in a moment."
            )
        if size > SMALL_BYTES and self._bytes + (0 if arrived else size) > self._limits["open_bytes"]:
            raise BusyError("The server is busy with other large requests. Try again in a moment.")
