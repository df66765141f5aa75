"""Answer a request at once or as a stream of progress, and drop its work if the client leaves."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Coroutine

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive

from headscope.app.http.errors import describe
from headscope.model.analysis.formats import to_json
from headscope.model.errors import HeadscopeError, InputError
from headscope.model.progress import Progress, listening

NDJSON = "application/x-ndjson"
BINARY = "application/octet-stream"
PICTURE_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "npy": BINARY, "safetensors": BINARY}
FILE = {"content": {BINARY: {"schema": {"type": "string", "format": "binary"}}}}  # for the API docs


async def reply(request: Request, work: Coroutine[None, None, bytes], format: str = "json") -> Response:
    if NDJSON not in request.headers.get("accept", ""):
        return Response(await while_wanted(request.receive, work), media_type=MEDIA_TYPES[format])
    if format != "json":
        work.close()
        raise InputError(f"Progress is streamed only with JSON results. Leave out Accept: {NDJSON}.")
    return StreamingResponse(_lines(request, work), media_type=NDJSON, headers={"X-Accel-Buffering": "no"})


async def while_wanted[T](receive: Receive, work: Awaitable[T]) -> T | None:
    # The body has been read, so the only message still to come is that the client has gone.
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        return task.result() if task.done() else None
    finally:
        task.cancel()
        gone.cancel()


async def _lines(request: Request, work: Awaitable[bytes]) -> AsyncIterator[bytes]:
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
        result = task.result() or b"null"
        with request.app.state.engine.budget.sending(
            len(result)
        ):  # compression hides its size from Admission
            for part in (b'{"result":', result, b"}\n"):
                yield part
    except HeadscopeError as error:
        status, problem = describe(error)
        yield to_json({"error": {"status": status, **vars(problem)}}) + b"\n"
    finally:
        task.cancel()
