"""Every failure becomes a `detail` that names the cause and the way out, and a `code` for programs."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from headscope.model.errors import HeadscopeError, InputError, LimitError, invalid_field
from headscope.model.schema import Result


class BusyError(HeadscopeError):
    code = "busy"

    def __init__(
        self, message: str = "The server is busy with other requests. Try again in a moment."
    ) -> None:
        super().__init__(message)


class StoppingError(BusyError):
    def __init__(self) -> None:
        super().__init__("The server is stopping. Try again in a moment.")


class StalledError(HeadscopeError):
    code = "stalled"


class BodyTooLargeError(LimitError):
    pass


VARIANTS = ("one text", "many examples")  # of a call's body; pydantic puts them before a field's name
_STATUS = {
    **dict.fromkeys(("foreign_request", "not_presenter"), 403),
    **dict.fromkeys(("unknown_model", "unknown_media", "no_room"), 404),
    "stalled": 408,
    "taken_over": 409,
    **dict.fromkeys(("download_failed", "busy"), 503),
}


class Problem(Result):
    detail: str
    """The cause and the way out."""
    code: str
    """Such as `bad_input`, `too_long`, `unsupported`, `unknown_model`, `download_failed` or `busy`."""


RESPONSES: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "No such model, upload or room."},
    408: {"model": Problem, "description": "The body stopped arriving."},
    413: {"model": Problem, "description": "The body is too large."},
    422: {"model": Problem, "description": "The input cannot be run as it is."},
    503: {"model": Problem, "description": "The server is busy, or a download failed."},
}


def describe(error: HeadscopeError) -> tuple[int, Problem]:
    status = 413 if isinstance(error, BodyTooLargeError) else _STATUS.get(error.code, 422)
    return status, Problem(detail=str(error), code=error.code)


def refusal(error: HeadscopeError) -> JSONResponse:
    status, problem = describe(error)
    headers = {503: {"Retry-After": "1"}, 408: {"Connection": "close"}}
    return JSONResponse(problem.model_dump(), status, headers.get(status))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HeadscopeError)
    async def _known(_request: Request, error: HeadscopeError) -> JSONResponse:
        return refusal(error)

    @app.exception_handler(HTTPException)
    async def _unread(_request: Request, error: HTTPException) -> JSONResponse:
        if error.status_code == 400:
            return refusal(InputError("The body could not be read. Send JSON encoded as UTF-8."))
        problem = Problem(detail=error.detail, code="bad_input")
        return JSONResponse(problem.model_dump(), error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        detail = " ".join(_sentence(each) for each in error.errors()[:5])
        if "json" not in request.headers.get("content-type", ""):
            detail = "The body must be JSON, sent with the header Content-Type: application/json."
        return refusal(InputError(detail))


def _sentence(error: Mapping[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON: {error['ctx']['error']}."
    return invalid_field(error, [part for part in error["loc"][1:] if part not in VARIANTS])
