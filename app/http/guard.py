"""Keeps other web sites from driving a server that is meant for this computer alone."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from headscope.app.http.errors import refusal
from headscope.model.errors import HeadscopeError


class ForeignRequestError(HeadscopeError):
    code = "foreign_request"


class LoopbackGuard:
    """A foreign Host header means DNS rebinding, and a foreign Origin a request from another site's page."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app = app
        self._hosts = {host, "localhost", "127.0.0.1", "::1"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self._is_own(Headers(scope=scope)):
            error = ForeignRequestError(
                "This server answers only its own pages at localhost. To reach it under another name, "
                "start it with --host."
            )
            await refusal(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _is_own(self, headers: Headers) -> bool:
        host = headers.get("host", "")
        try:
            own_origin = urlsplit(headers.get("origin", f"//{host}")).netloc == host
            return own_origin and urlsplit(f"//{host}").hostname in self._hosts
        except ValueError:
            return False
