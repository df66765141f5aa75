from typing import Literal

from fastapi import APIRouter, Request, Response

from headscope.app import formats
from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.analysis.explain import Explanation, Row, explain
from headscope.model.analysis.maps import AttentionMap, Frame, admit_map, attention_map
from headscope.model.analysis.overview import Overview, Thumbnails, overview
from headscope.model.core.trace import Trace
from headscope.model.loading.model import Model
from headscope.model.running.inputs import Input

router = APIRouter(tags=["attention"])


class AttentionRequest(formats.TableFormat, Frame, Input):
    model_config = example(layer=8, head=10)


class OverviewRequest(Thumbnails, Input):
    model_config = example(size=2)
    format: Literal["json", "safetensors"] = "json"


class ExplainRequest(formats.TableFormat, Row, Input):
    model_config = example(layer=8, head=10, query=11, top=3)


@router.post("/attention", response_model=AttentionMap, responses=formats.also(formats.BINARY, formats.CSV))
async def attention(body: AttentionRequest, request: Request, engine: UsesEngine) -> Response:
    """The weights of one head, of several combined, or rolled out through the layers."""

    def analysis(model: Model, trace: Trace) -> object:
        return formats.respond(attention_map(model, trace, body), body.format)

    return await reply(
        request, engine.analyse(body, analysis, lambda model, text: admit_map(model, text, body))
    )


@router.post("/overview", response_model=Overview, responses=formats.also(formats.BINARY))
async def all_heads(body: OverviewRequest, request: Request, engine: UsesEngine) -> Response:
    """A thumbnail of every head."""
    return await reply(
        request,
        engine.analyse(body, lambda model, trace: formats.respond(overview(model, trace, body), body.format)),
    )


@router.post("/explain", response_model=Explanation, responses=formats.also(formats.BINARY, formats.CSV))
async def arithmetic(body: ExplainRequest, request: Request, engine: UsesEngine) -> Response:
    """One row opened into the model's own q, keys, scores, weights, values and context."""
    return await reply(
        request,
        engine.analyse(body, lambda model, trace: formats.respond(explain(model, trace, body), body.format)),
    )
