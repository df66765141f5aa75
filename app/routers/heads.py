from fastapi import APIRouter, Request, Response

from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.analysis.heads import HeadScores, Ranking, score_heads
from headscope.model.running.inputs import Input

router = APIRouter(tags=["attention"])


class HeadsRequest(Ranking, Input):
    model_config = example(query=[11], key=[2])


@router.post("/heads", response_model=HeadScores)
async def heads(body: HeadsRequest, request: Request, engine: UsesEngine) -> Response:
    """Every head's attention from `query` to `key`, or its score for a role."""
    return await reply(request, engine.analyse(body, lambda model, trace: score_heads(model, trace, body)))
