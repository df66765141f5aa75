"""Serves a site that is being published, and computes and stores each answer that its pages ask for."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context
from pathlib import Path
from typing import Annotated, Literal

import httpx2
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi import Path as InPath
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from headscope.app.http.guard import LoopbackGuard
from headscope.app.http.listening import open_listener
from headscope.app.http.replies import NDJSON


class _Call(BaseModel):
    """As static/js/core/published.js describes it."""

    method: Literal["GET", "POST"]
    path: str
    headers: dict[str, str] = {}
    body: str | None


@asynccontextmanager
async def recording(folder: Path, api: httpx2.AsyncClient) -> AsyncIterator[str]:
    """Gives the site's address, which only this computer can reach."""
    app = FastAPI(openapi_url=None)
    (folder / "answers").mkdir()

    @app.put("/answers/{name}")
    async def record(name: Annotated[str, InPath(pattern=r"^\w+\.bin$")], request: Request) -> Response:
        if not (file := folder / "answers" / name).exists():
            call = _Call.model_validate_json(await request.body())
            reply = await api.request(call.method, call.path, headers=call.headers, content=call.body)
            if not reply.is_success:
                return Response(status_code=reply.status_code)
            streamed = reply.headers["content-type"] == NDJSON  # only its last line is more than progress
            file.write_bytes(zlib.compress(reply.content.splitlines(True)[-1] if streamed else reply.content))
        return Response(file.read_bytes())

    app.mount("/", StaticFiles(directory=folder))
    server = uvicorn.Server(
        uvicorn.Config(LoopbackGuard(app, "127.0.0.1"), log_level="warning", lifespan="off")
    )
    with open_listener("127.0.0.1", 0) as listener:
        # `serve` would take Ctrl+C for itself, and in a new context no request reports its own progress.
        serving = asyncio.create_task(server._serve([listener]), context=Context())
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            await serving
