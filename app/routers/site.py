from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from headscope.app.pages import page
from headscope.model.schema import Result

pages = APIRouter()


@pages.get("/", include_in_schema=False)
async def explorer(request: Request) -> Response:
    return page(request, "explorer.html")


@pages.get("/docs", include_in_schema=False)
async def docs(request: Request) -> Response:
    return page(request, "docs.html")


class Health(Result):
    status: Literal["ok"] = "ok"


@pages.get("/healthz", tags=["server"])
async def health() -> Health:
    """Answers as soon as the server is up, whether or not a model is loaded."""
    return Health()


@pages.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
