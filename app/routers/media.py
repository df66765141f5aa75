from typing import Literal

from fastapi import APIRouter, Request, Response

from headscope.app import formats
from headscope.app.engine import UsesEngine
from headscope.app.pages import page
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.analysis.timing import WordTimes, word_times
from headscope.model.core.seen import SeenClip, SeenPicture
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.loading.model import Model
from headscope.model.media.files import Media
from headscope.model.running.inputs import Input
from headscope.model.schema import Result

router = APIRouter(tags=["pictures and sound"])
pages = APIRouter(include_in_schema=False)

_FILE = {
    "requestBody": {
        "required": True,
        "content": {formats.BINARY: {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Upload(Result):
    media: str
    """Give this as `media` in any other call. The same file always gets the same id."""


class SeenRequest(Input):
    model_config = example(model="google/vit-base-patch16-224", media="cat", text="", format="safetensors")
    format: Literal["json", "safetensors"] = "json"


class TimesRequest(Input):
    model_config = example(model="openai/whisper-tiny", media="speech", text="")


@pages.get("/media")
async def media_page(request: Request) -> Response:
    return page(request, "media.html")


@router.post("/media", openapi_extra=_FILE)
async def upload(request: Request, engine: UsesEngine) -> Upload:
    """Hand the server a picture or a clip as the request's body. It is kept in memory, for a while."""
    data = await request.body()
    engine.uploads.add(media := await engine.workers.run(lambda: Media.of(data)))
    return Upload(media=media.id)


@router.post("/seen", response_model=SeenPicture | SeenClip, responses=formats.also(formats.BINARY))
async def seen(body: SeenRequest, request: Request, engine: UsesEngine) -> Response:
    """The picture or the spectrogram as the model received it."""

    def analysis(_model: Model, trace: Trace) -> object:
        if trace.seen is None:
            raise InputError("This run read a text. Give media, and a model for pictures or sound.")
        return formats.respond(trace.seen, body.format)

    return await reply(request, engine.analyse(body, analysis))


@router.post("/times", response_model=WordTimes)
async def times(body: TimesRequest, request: Request, engine: UsesEngine) -> Response:
    """When each word of a transcript was said."""
    return await reply(request, engine.analyse(body, word_times))
