"""Refuses a request at the door when it is too large or too slow, or when too many are open. Counts its reply."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from functools import partial

import numpy as np
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headscope.app.engine import Engine
from headscope.app.http.errors import BodyTooLargeError, BusyError, StalledError, refusal
from headscope.model.errors import HeadscopeError

PIECE_BYTES = 64 << 10  # a body of one piece is always let in, so that uploads cannot shut out everyone else
PARSED_COPIES, VALUE_BYTES = 3, 200  # what JSON takes as Python objects: its texts, and each value
FILE_PATHS = ("/media", "/trained", "/export")  # their bodies are read by a job, and not as a call's JSON


class Admission:
    def __init__(self, app: ASGIApp, engine: Engine) -> None:
        self._app, self._engine, self._limits = app, engine, engine.limits
        self._open = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        unread: deque[Message] = deque()
        held = 0

        def hold(more: int) -> None:
            nonlocal held
            held += more
            self._bytes += more
            self._check_room(held, self._bytes - held)

        async def replay() -> Message:
            return unread.popleft() if unread else await receive()

        self._open += 1
        try:
            app = self._app
            try:
                self._check_headers(scope)
                async for message in self._arriving(receive):
                    if message["type"] == "http.disconnect":
                        return None
                    unread.append(message)
                    self._check_size(scope, held + len(message.get("body", b"")))
                    hold(len(message.get("body", b"")))
                if held > PIECE_BYTES and not scope["path"].endswith(FILE_PATHS):
                    values = count_values(b"".join(each.get("body", b"") for each in unread))
                    self._limits.check({"body_values": values}, BodyTooLargeError)
                    hold(PARSED_COPIES * held + VALUE_BYTES * values)
            except HeadscopeError as error:
                app = refusal(error)
            await app(scope, replay, partial(self._send, send))
        finally:
            self._open -= 1
            self._bytes -= held

    def _check_headers(self, scope: Scope) -> None:
        self._check_size(scope, size := int(Headers(scope=scope).get("content-length", 0)))
        if self._open > (most := self._engine.settings.connections):
            raise BusyError(f"The server is full, with {most:,} connections. Try again in a moment.")
        self._check_room(size, self._bytes)

    def _check_size(self, scope: Scope, size: int) -> None:
        name = "media_bytes" if scope["path"].endswith("/media") else "body_bytes"
        self._limits.check({name: size}, BodyTooLargeError)

    def _check_room(self, own: int, others: int) -> None:
        if own > PIECE_BYTES and own + others > self._limits["open_bytes"]:
            raise BusyError("The server is busy with other large requests. Try again in a moment.")

    async def _arriving(self, receive: Receive) -> AsyncIterator[Message]:
        """Each piece has its own deadline, so that a byte now and then does not keep a request open."""
        seconds, more = self._limits["stalled_seconds"], True
        while more:
            deadline, size = asyncio.get_running_loop().time() + seconds, 0
            while more and size < PIECE_BYTES:
                try:
                    async with self._engine.deadlines.until(deadline):
                        message = await receive()
                except TimeoutError:
                    raise StalledError(
                        f"The request stopped arriving for {seconds:,} s. Check the connection and send it again."
                    ) from None
                more, size = message.get("more_body", False), size + len(message.get("body", b""))
                yield message

    async def _send(self, send: Send, message: Message) -> None:
        """In pieces, since the connection would copy a whole body into its buffer, where nobody counts it."""
        if len(body := message.get("body", b"")) <= PIECE_BYTES:
            await send(message)
            return
        with self._engine.budget.sending(len(body)):
            for start in range(0, len(body), PIECE_BYTES):
                more = message.get("more_body", False) or start + PIECE_BYTES < len(body)
                await send({**message, "body": body[start : start + PIECE_BYTES], "more_body": more})


def count_values(json: bytes) -> int:
    """By the commas and opening brackets outside its strings. Parsing a million values would hold up everyone."""
    codes = np.frombuffer(json.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    in_string = np.logical_xor.accumulate(codes == ord('"'))
    return sum(int(np.count_nonzero((codes == each) & ~in_string)) for each in b",[{")
