"""The page shells, their assets, and the health check."""

import secrets
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates

from headscope import static, templates
from headscope.model.schema import Result

STATIC = Path(static.__file__).parent
_templates = Jinja2Templates(Path(templates.__file__).parent)
router = APIRouter()

# Plotly styles its elements inline and draws heatmaps and exports through data and blob URLs.
_POLICY = (
    "default-src 'self'; script-src 'self' 'nonce-{nonce}'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)


class Assets(StaticFiles):
    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers["Cache-Control"] = "no-cache"  # so that an upgrade never mixes old modules with new
        return response


def _page(request: Request, name: str) -> Response:
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce=nonce),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
    }
    context = {"nonce": nonce, "root": request.scope.get("root_path", ""), "page": name}
    return _templates.TemplateResponse(request, f"{name}.html", context, headers=headers)


@router.get("/", include_in_schema=False)
async def explorer(request: Request) -> Response:
    return _page(request, "explorer")


@router.get("/docs", include_in_schema=False)
async def docs(request: Request) -> Response:
    return _page(request, "docs")


class Health(Result):
    status: Literal["ok"] = "ok"


@router.get("/healthz", tags=["server"])
async def health() -> Health:
    """Answers as soon as the server is up, whether or not a model is loaded."""
    return Health()
