"""One route for each declared analysis."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Body, Request, Response
from pydantic import Discriminator, Tag

from headscope.app.engine import UsesEngine
from headscope.app.http.errors import VARIANTS
from headscope.app.http.replies import MEDIA_TYPES, reply
from headscope.model.analysis.registry import Analysis, analyses

router = APIRouter()


def _body(analysis: Analysis) -> Any:
    if analysis.over_examples is None:
        return analysis.body
    one, many = VARIANTS
    either = Annotated[analysis.body, Tag(one)] | Annotated[analysis.over_examples.body, Tag(many)]  # type: ignore[name-defined]
    return Annotated[
        either,
        Discriminator(lambda body: many if isinstance(body, dict) and "examples" in body else one),
        Body(),
    ]


def _add(analysis: Analysis) -> None:
    async def call(body: Any, request: Request, engine: UsesEngine) -> Response:
        work = engine.call(analysis.for_fields(body.model_fields_set), body)
        return await reply(request, work, getattr(body, "format", "json"))

    call.__annotations__["body"] = _body(analysis)
    many = analysis.over_examples
    formats = get_args(field.annotation) if (field := analysis.body.model_fields.get("format")) else ()
    files = {MEDIA_TYPES[format]: {"schema": {"type": "string"}} for format in formats if format != "json"}
    router.post(
        f"/{analysis.name}",
        name=analysis.name.replace("/", " "),
        description=analysis.description,
        tags=[analysis.function.__module__.split(".")[2].replace("_", " ")],
        response_model=analysis.result | many.result if many else analysis.result,
        responses={200: {"content": files}},
    )(call)


for each in analyses().values():
    _add(each)
