"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

from headscope.app import formats
from headscope.app.admission import Admission
from headscope.app.classroom.chorus import Chorus
from headscope.app.engine import Engine
from headscope.app.errors import RESPONSES, handle_errors
from headscope.app.guard import LoopbackGuard
from headscope.app.metrics import Timing, registry_of
from headscope.app.pages import STATIC, Assets
from headscope.app.routers import (
    attention,
    classroom,
    compare,
    corpus,
    heads,
    learn,
    long,
    media,
    models,
    runs,
    site,
    sweep,
    train,
)
from headscope.app.settings import Settings

DESCRIPTION = """
Every POST carries its whole input, so any call can come first. Layers, heads and tokens count from 0,
weights are `[query][key]`, and a mask is true where attention is allowed.

Send `Accept: application/x-ndjson` to any POST for lines of `{"progress": …}` and then one
`{"result": …}` or `{"error": …}`. Closing the connection stops the work.
"""


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    engine = Engine(settings)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        engine.close()

    app = FastAPI(
        title="Headscope",
        version=version("headscope"),
        description=DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # the stock pages load scripts from other hosts
        redoc_url=None,
    )
    app.state.engine = engine
    handle_errors(app)
    for module in (
        models,
        runs,
        attention,
        heads,
        compare,
        sweep,
        long,
        corpus,
        media,
        train,
        learn,
        classroom,
    ):
        app.include_router(module.router, prefix="/api/v1", responses=RESPONSES)
    for module in (site, long, corpus, media, train, learn, classroom):
        app.include_router(module.pages)
    app.mount("/static", GZipMiddleware(Assets(directory=STATIC), compresslevel=5))
    if settings.classroom:
        app.add_middleware(Chorus)
    else:  # only the pages' own channel: lists of tokens shrink tenfold, and floats are not worth the time
        app.add_middleware(
            GZipMiddleware,
            compresslevel=1,
            exclude_content_types=("application/json", formats.BINARY, formats.CSV),
        )
    app.add_middleware(Admission, connections=settings.connections)
    app.state.metrics = registry_of(engine)
    app.add_middleware(Timing, registry=app.state.metrics)
    if settings.is_private:
        app.add_middleware(LoopbackGuard, host=settings.host)
    return app
