"""Answer a request at once or as a stream of progress, and drop its work if the client leaves."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from typing import TypeVar

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive

from headscope.app.errors import describe
from headscope.app.formats import to_json
from headscope.model.errors import HeadscopeError, InputError
from headscope.model.progress import Progress, listening

NDJSON = "application/x-ndjson"
T = TypeVar("T")


async def reply(request: Request, work: Awaitable[object]) -> Response:
    """`work` gives a result to send as JSON, or a finished Response."""
    if NDJSON in request.headers.get("accept", ""):
        return StreamingResponse(
            _lines(request, work), media_type=NDJSON, headers={"X-Accel-Buffering": "no"}
        )
    result = await while_wanted(request.receive, work)
    return (
        result if isinstance(result, Response) else Response(to_json(result), media_type="application/json")
    )


async def while_wanted(receive: Receive, work: Awaitable[T]) -> T | None:
    # The body has been read, so the only message still to come is that the client has gone.
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        return task.result() if task.done() else None
    finally:
        task.cancel()
        gone.cancel()


async def _lines(request: Request, work: Awaitable[object]) -> AsyncIterator[bytes]:
    """Any number of `{"progress": …}` lines, then one `{"result": …}` or `{"error": …}`."""
    events: asyncio.Queue[Progress | None] = asyncio.Queue()
    with listening(events.put_nowait):
        task = asyncio.create_task(while_wanted(request.receive, work))
    task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        yield b""  # compression holds back the headers until it is given something
        while progress := await events.get():
            if progress.partial is not None or events.empty():
                yield to_json({"progress": progress}) + b"\n"
        if isinstance(result := task.result(), Response):
            raise InputError(f"Progress is streamed only with JSON results. Leave out Accept: {NDJSON}.")
        yield to_json({"result": result}) + b"\n"
    except HeadscopeError as error:
        status, problem = describe(error)
        yield to_json({"error": {"status": status, **vars(problem)}}) + b"\n"
    finally:
        task.cancel()
