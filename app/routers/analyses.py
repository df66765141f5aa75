"""One route for each declared analysis."""

from typing import Any, get_args

from fastapi import APIRouter, Request, Response

from headscope.app.engine import UsesEngine
from headscope.app.http.replies import MEDIA_TYPES, reply
from headscope.model.analysis.registry import Analysis, analyses

router = APIRouter()


def _add(analysis: Analysis) -> None:
    async def call(body: Any, request: Request, engine: UsesEngine) -> Response:
        return await reply(request, engine.call(analysis, body), getattr(body, "format", "json"))

    call.__annotations__["body"] = analysis.body
    formats = get_args(field.annotation) if (field := analysis.body.model_fields.get("format")) else ()
    files = {MEDIA_TYPES[format]: {"schema": {"type": "string"}} for format in formats if format != "json"}
    router.post(
        f"/{analysis.name}",
        name=analysis.name.replace("/", " "),
        description=analysis.description,
        tags=[analysis.function.__module__.split(".")[2].replace("_", " ")],
        response_model=analysis.result,
        responses={200: {"content": files}},
    )(call)


for each in analyses().values():
    _add(each)
