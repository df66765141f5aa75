from fastapi import APIRouter, Request, Response

from headscope.app import formats
from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.analysis.compare import Comparison, Contest, Other, Run, admit_side, carried, compare
from headscope.model.analysis.maps import View
from headscope.model.core.edits import Block
from headscope.model.loading.catalogue import TROPHY
from headscope.model.running.inputs import Input

router = APIRouter(tags=["attention"])


class CompareRequest(formats.TableFormat, Contest, View, Input):
    model_config = example(
        other={"text": TROPHY.replace("big", "small")}, layer=8, head=10, query=11, key=2, rival=9
    )
    other: Other


@router.post("/compare", response_model=Comparison, responses=formats.also(formats.BINARY, formats.CSV))
async def side_by_side(body: CompareRequest, request: Request, engine: UsesEngine) -> Response:
    """Two runs with their tokens aligned, their difference, and the heads that change most."""

    async def run_of(side: CompareRequest) -> Run:
        view = View(**{name: getattr(side, name) for name in View.model_fields})
        return Run(*await engine.trace(side, lambda _, text: admit_side(text, view)), view)

    async def work() -> object:
        changes = {name: value for name, value in body.other if value is not None}
        if changes.get("model", body.model) != body.model:
            changes["output_ids"] = None  # another vocabulary
        first, other = await run_of(body), body.but(**changes)
        if body.other.edits is None and any(isinstance(edit, Block) for edit in body.edits):
            other = other.but(edits=carried(first.trace, (await run_of(other.but(edits=()))).trace))
        second = await run_of(other)
        return await engine.workers.run(lambda: formats.respond(compare(first, second, body), body.format))

    return await reply(request, work())
