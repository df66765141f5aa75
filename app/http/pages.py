"""Renders page shells and serves their assets."""

import secrets
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates

from headscope import templates
from headscope.static import STATIC

TEMPLATES = Jinja2Templates(Path(templates.__file__).parent)
# Inline, since browsers ask for a linked icon again at every change of the address.
TEMPLATES.env.globals["icon"] = "data:image/svg+xml," + quote((STATIC / "icon.svg").read_text("utf-8"))

# Plotly fills an empty <style> from script, sets style attributes, and draws through data and blob URLs.
_EMPTY = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_POLICY = (
    "default-src 'self'; script-src 'self' 'nonce-{nonce}'; "
    f"style-src 'self' {_EMPTY}; style-src-attr 'unsafe-inline'; "
    "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)


class Assets(StaticFiles):
    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers["Cache-Control"] = "no-cache"  # so that an upgrade never mixes old modules with new
        return response


def page(request: Request, template: str, **context: object) -> Response:
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce=nonce),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
    }
    root = request.scope.get("root_path", "")
    context |= {"nonce": nonce, "root": root, "section": request.url.path.removeprefix(root).split("/")[1]}
    return TEMPLATES.TemplateResponse(request, template, context, headers=headers)
