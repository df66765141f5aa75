"""Every failure becomes a `detail` that names the cause and the way out, and a `code` for programs."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from headscope.model.errors import HeadscopeError
from headscope.model.schema import Result

_STATUS = {"unknown_model": 404, "unknown_media": 404, "download_failed": 503, "busy": 503}

_UNREAD = {
    400: (422, "The body could not be read. Send JSON encoded as UTF-8."),
    413: (
        413,
        "The body is too large: 8 MB is the most for JSON, and 32 MB for a picture or a clip. Send less.",
    ),
}


class Problem(Result):
    detail: str
    """The cause and the way out."""
    code: str
    """`bad_input`, `too_long`, `unsupported`, `unknown_model`, `unknown_media`, `download_failed` or `busy`."""


RESPONSES: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "No such model or upload."},
    413: {"model": Problem, "description": "The body is too large."},
    422: {"model": Problem, "description": "The input cannot be run as it is."},
    503: {"model": Problem, "description": "The server is busy, or a download failed."},
}


def describe(error: HeadscopeError) -> tuple[int, Problem]:
    return _STATUS.get(error.code, 422), Problem(detail=str(error), code=error.code)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HeadscopeError)
    async def _known(_request: Request, error: HeadscopeError) -> JSONResponse:
        status, problem = describe(error)
        return JSONResponse(problem.model_dump(), status, {"Retry-After": "1"} if status == 503 else None)

    @app.exception_handler(HTTPException)
    async def _unread(_request: Request, error: HTTPException) -> JSONResponse:
        status, detail = _UNREAD.get(error.status_code, (error.status_code, error.detail))
        return JSONResponse(Problem(detail=detail, code="bad_input").model_dump(), status, error.headers)

    @app.exception_handler(RequestValidationError)
    async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        detail = " ".join(_sentence(each) for each in error.errors()[:5])
        if "json" not in request.headers.get("content-type", ""):
            detail = "The body must be JSON, sent with the header Content-Type: application/json."
        return JSONResponse(Problem(detail=detail, code="bad_input").model_dump(), 422)


def _sentence(error: Mapping[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON: {error['ctx']['error']}."
    field = ".".join(map(str, error["loc"][1:])).encode(errors="replace").decode() or "The request"
    message = (
        "there is no such field; /docs lists them" if error["type"] == "extra_forbidden" else error["msg"]
    )
    return f"{field}: {message.removeprefix('Value error, ')}."
