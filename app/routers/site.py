from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from headscope.app.http.pages import page
from headscope.model.schema import Result

pages = APIRouter()


def _add_page(path: str, template: str) -> None:
    @pages.get(path, include_in_schema=False)
    async def show(request: Request) -> Response:
        return page(request, template)


_add_page("/", "explorer.html")
for name in ("long", "media", "corpus", "train", "docs"):
    _add_page(f"/{name}", f"{name}.html")


class Health(Result):
    status: Literal["ok"] = "ok"


@pages.get("/healthz", tags=["server"])
async def health() -> Health:
    """Answers as soon as the server is up, whether or not a model is loaded."""
    return Health()


@pages.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
