"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

from headscope.app.classroom.response_cache import ResponseCache
from headscope.app.engine import Engine
from headscope.app.http.admission import Admission
from headscope.app.http.errors import RESPONSES, handle_errors
from headscope.app.http.guard import LoopbackGuard
from headscope.app.http.metrics import Timing, registry_of
from headscope.app.http.pages import Assets
from headscope.app.http.replies import MEDIA_TYPES
from headscope.app.routers import analyses, classroom, figures, inputs, learn, models, site, train
from headscope.app.settings import Settings
from headscope.model.core.trace import Trace
from headscope.static import STATIC

DESCRIPTION = """
Every POST carries its whole input, so any call can come first. Layers, heads and tokens count from 0,
weights are `[query][key]`, and a mask is true where attention is allowed.

Send `Accept: application/x-ndjson` to any POST for lines of `{"progress": …}` and then one
`{"result": …}` or `{"error": …}`. Closing the connection stops the work.
"""


def create_app(settings: Settings | None = None, given: Trace | None = None) -> FastAPI:
    settings = settings or Settings()
    engine = Engine(settings, given)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        yield
        engine.stop()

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
    for module in (models, analyses, figures, inputs, train, classroom):
        app.include_router(module.router, prefix="/api/v1", responses=RESPONSES)
    for module in (site, learn, classroom):
        app.include_router(module.pages)
    app.mount("/static", GZipMiddleware(Assets(directory=STATIC), compresslevel=5))
    if settings.classroom:
        app.add_middleware(ResponseCache)
    else:  # only the pages' own channel: lists of tokens shrink tenfold, and floats are not worth the time
        app.add_middleware(
            GZipMiddleware,
            compresslevel=1,
            exclude_content_types=tuple(MEDIA_TYPES.values()),
        )
    app.add_middleware(Admission, engine=engine)
    app.state.metrics = registry_of(engine)
    app.add_middleware(Timing, registry=app.state.metrics)
    if settings.is_private:
        app.add_middleware(LoopbackGuard, host=settings.host)
    return app
