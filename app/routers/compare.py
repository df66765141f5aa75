from fastapi import APIRouter, Request, Response
from pydantic import Field

from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.analysis.compare import Comparison, Contest, Run, admit_side, compare
from headscope.model.analysis.maps import View
from headscope.model.core.edits import MAX_EDITS, Edit
from headscope.model.loading.catalogue import TROPHY
from headscope.model.running.inputs import Input, ModelName, Text
from headscope.model.schema import Index, Kind, Query

router = APIRouter(tags=["attention"])


class Other(Query):
    """How the second run differs from the first; what is left out stays the same."""

    model: ModelName | None = None
    text: Text | None = None
    text_pair: Text | None = None
    target: Text | None = None
    edits: tuple[Edit, ...] | None = Field(None, max_length=MAX_EDITS)
    kind: Kind | None = None
    layer: Index | None = None
    head: Index | None = None


class CompareRequest(Contest, View, Input):
    model_config = example(
        other={"text": TROPHY.replace("big", "small")}, layer=8, head=10, query=11, key=2, rival=9
    )
    other: Other


@router.post("/compare", response_model=Comparison)
async def side_by_side(body: CompareRequest, request: Request, engine: UsesEngine) -> Response:
    """Two runs with their tokens aligned, their difference, and the heads that change most."""

    async def run_of(side: CompareRequest) -> Run:
        view = View(**{name: getattr(side, name) for name in View.model_fields})
        return Run(*await engine.trace(side, lambda _, text: admit_side(text, view)), view)

    async def work() -> Comparison:
        changes = {name: value for name, value in body.other if value is not None}
        if changes.get("model", body.model) != body.model:
            changes["output_ids"] = None  # another vocabulary
        first, second = await run_of(body), await run_of(body.but(**changes))
        return await engine.workers.run(lambda: compare(first, second, body))

    return await reply(request, work())
