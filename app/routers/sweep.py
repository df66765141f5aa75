from fastapi import APIRouter, Request, Response

from headscope.app import formats
from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.experiments.sweep import Effects, Sweep, admit_sweep, sweep
from headscope.model.running.inputs import Input

router = APIRouter(tags=["experiments"])


class SweepRequest(formats.TableFormat, Sweep, Input):
    model_config = example(
        model="openai-community/gpt2",
        text="When Mary and John went to the store, John gave a drink to",
        corrupted_text="When Mary and John went to the store, Mary gave a drink to",
        method="patch",
        answer=" Mary",
        rival=" John",
    )


@router.post("/sweep", response_model=Effects, responses=formats.also(formats.BINARY, formats.CSV))
async def sweep_heads(body: SweepRequest, request: Request, engine: UsesEngine) -> Response:
    """Every head's effect on logit(answer) - logit(rival)."""
    input = engine.complete(body)
    work = engine.analyse(
        input,
        lambda model, trace: formats.respond(sweep(model, input, trace, body), body.format),
        lambda model, text: admit_sweep(model, text, body),
    )
    return await reply(request, work)
