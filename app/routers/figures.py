from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from headscope.app.engine import UsesEngine
from headscope.app.http.replies import FILE, MEDIA_TYPES, PICTURE_TYPES
from headscope.model.analysis.cost import Cost
from headscope.model.figures.export import ExportRequest, export
from headscope.model.figures.stored import opened

router = APIRouter(tags=["examples"])
_TYPES = MEDIA_TYPES | PICTURE_TYPES
_DRAWING = Cost(seconds=2, memory=300 << 20)


@router.post(
    "/examples/export",
    openapi_extra={"requestBody": {"required": True, **FILE}},
    responses={200: {"content": {each: {} for each in ("text/csv", *PICTURE_TYPES.values())}}},
)
async def export_experiments(
    request: Request, options: Annotated[ExportRequest, Query()], engine: UsesEngine
) -> Response:
    """A table or a figure of the experiment that is the request's body, or of a JSON list of them."""
    data = await request.body()
    reading = Cost(len(data) / 5e6, 40 * len(data))  # each number becomes a Python object, and then a row
    cost = reading + _DRAWING if options.format in PICTURE_TYPES else reading
    engine.budget.check(cost.memory)
    made = await engine.scheduler.run(lambda: export(opened(data), options), cost)
    return Response(made, media_type=_TYPES[options.format])
