"""A class asks for the same things at the same moment, so each is worked out once and sent to all.

The engine already shares a model's run. This also shares what is made from it, and slow measurements.
"""

import asyncio
import gzip
import hashlib
from dataclasses import dataclass, field

from cachetools import TTLCache
from starlette.datastructures import Headers
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headscope.app.http.replies import while_wanted

MAX_REQUEST_BYTES = 256 << 10
KEPT_BYTES = 64 << 20
KEPT_SECONDS = 20
_KEY_HEADERS = ("accept", "accept-encoding", "authorization", "content-type", "host", "origin")


@dataclass
class _Reply:
    messages: list[Message] = field(default_factory=list)
    grew: asyncio.Event = field(default_factory=asyncio.Event)
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)
    listeners: int = 0
    task: asyncio.Task[None] = field(init=False)

    async def add(self, message: Message) -> None:
        self.messages.append(message)
        self.grew.set()

    async def replay(self, send: Send) -> None:
        sent = 0
        while sent < len(self.messages) or not self.task.done():
            if sent < len(self.messages):
                await send(dict(self.messages[sent]))
                sent += 1
            else:
                self.grew.clear()
                await self.grew.wait()
        self.task.result()


class ResponseCache:
    """Only requests that are equal byte for byte share a reply, so nobody learns what another typed."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = GZipMiddleware(app, compresslevel=5)  # the room's Wi-Fi is scarcer than the processor
        self._running: dict[bytes, _Reply] = {}
        self._kept: TTLCache[bytes, _Reply] = TTLCache(KEPT_BYTES, KEPT_SECONDS, getsizeof=_size)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope) if scope.get("method") == "POST" else Headers()
        length = headers.get("content-length", "")
        if not (length.isdecimal() and int(length) <= MAX_REQUEST_BYTES):
            return await self._app(scope, receive, send)
        body = await Request(scope, receive).body()  # Admission has it whole by now
        asked = (scope["path"], scope["query_string"], [headers.get(name) for name in _KEY_HEADERS])
        key = hashlib.sha256(repr(asked).encode() + body).digest()
        if kept := self._kept.get(key):
            return await kept.replay(send)

        reply = self._running.get(key) or self._start(key, scope, body)
        reply.listeners += 1
        try:
            return await while_wanted(receive, reply.replay(send))
        finally:
            reply.listeners -= 1
            if not reply.listeners:
                del self._running[key]
                reply.abandoned.set()

    def _start(self, key: bytes, scope: Scope, body: bytes) -> _Reply:
        reply = self._running[key] = _Reply()
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await reply.abandoned.wait()  # the work stops only when the last who asked has left
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            await reply.add(message)
            whole = message["type"] == "http.response.body" and not message.get("more_body")
            if whole and not reply.abandoned.is_set() and _succeeded(reply) and _size(reply) <= KEPT_BYTES:
                self._kept[key] = reply

        reply.task = asyncio.ensure_future(self._app(scope, receive, send))
        reply.task.add_done_callback(lambda _: reply.grew.set())
        return reply


def _size(reply: _Reply) -> int:
    return sum(500 + len(message.get("body", b"")) for message in reply.messages)


def _succeeded(reply: _Reply) -> bool:
    """A stream that fails has already sent status 200, so its last line is checked too."""
    start, *parts = reply.messages
    body = b"".join(part["body"] for part in parts)
    if (b"content-encoding", b"gzip") in start.get("headers", ()):
        body = gzip.decompress(body)
    return start["status"] == 200 and not body.rstrip().rpartition(b"\n")[2].startswith(b'{"error"')
