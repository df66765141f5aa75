from fastapi import APIRouter, Request

from headscope.app.engine import UsesEngine
from headscope.app.http.replies import FILE
from headscope.model.core.media import Media
from headscope.model.long_context.examples import EXAMPLES, Document
from headscope.model.schema import Result

router = APIRouter(tags=["inputs"])


class Upload(Result):
    media: str
    """Give this as `media` in any other call. The same file always gets the same id."""


@router.post("/media", openapi_extra={"requestBody": {"required": True, **FILE}})
async def upload(request: Request, engine: UsesEngine) -> Upload:
    """Hand the server a picture or a clip as the request's body. It is kept in memory, for a while."""
    data = await request.body()
    engine.uploads.receive(media := await engine.scheduler.run(lambda: Media.of(data)))
    return Upload(media=media.id)


@router.get("/long/examples")
async def examples() -> list[Document]:
    """Documents to start from."""
    return EXAMPLES
