from fastapi import APIRouter, Request, Response

from headscope.app import formats
from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.analysis.positions import Place, Positions, positions
from headscope.model.analysis.summary import Summary, summarise
from headscope.model.core.outcome import Slot
from headscope.model.running.inputs import Input
from headscope.model.running.predict import predict_at
from headscope.model.schema import Index

router = APIRouter(tags=["runs"])


class RunRequest(Input):
    model_config = example()


class PredictRequest(Input):
    model_config = example(model="openai-community/gpt2", position=10)
    position: Index
    """A token index; for a seq2seq model, a step of the output."""


class PositionsRequest(formats.TableFormat, Place, Input):
    model_config = example(size=4)


@router.post("/run", response_model=Summary)
async def run(body: RunRequest, request: Request, engine: UsesEngine) -> Response:
    """The tokens, the model's shape and its prediction. Streamed, each generated token arrives as `partial`."""
    return await reply(request, engine.analyse(body, summarise))


@router.post("/predict", response_model=Slot)
async def predict(body: PredictRequest, request: Request, engine: UsesEngine) -> Response:
    """The likeliest tokens as read from any one position."""
    return await reply(
        request, engine.analyse(body, lambda model, trace: predict_at(model, trace, body.position))
    )


@router.post("/positions", response_model=Positions, responses=formats.also(formats.BINARY, formats.CSV))
async def position_scheme(body: PositionsRequest, request: Request, engine: UsesEngine) -> Response:
    """The positional scheme and the values that the model used for this text."""
    return await reply(
        request,
        engine.analyse(
            body, lambda model, trace: formats.respond(positions(model, trace, body), body.format)
        ),
    )
