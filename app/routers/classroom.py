from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field

from headscope.app.classroom.invitation import addresses, is_local, qr_picture
from headscope.app.classroom.polls import ClassQuestion
from headscope.app.classroom.rooms import (
    ID_LENGTH,
    MAX_VIEW_CHARACTERS,
    VIEW_PATTERN,
    Key,
    new_key,
    rooms_of,
)
from headscope.app.engine import UsesEngine
from headscope.app.http.errors import Problem
from headscope.app.http.pages import page
from headscope.app.http.replies import NDJSON
from headscope.model import schema
from headscope.model.analysis.formats import to_json
from headscope.model.schema import Result, example

router = APIRouter(tags=["classroom"])
pages = APIRouter(include_in_schema=False)

RoomId = Annotated[str, Path(pattern=f"^[a-z2-7]{{{ID_LENGTH}}}$")]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Steering(schema.Request):
    model_config = example(view="/learn/masks#step=1")
    view: str | None = Field(max_length=MAX_VIEW_CHARACTERS, pattern=VIEW_PATTERN)
    """A page of this server, with its fragment and without any path prefix. Null ends the class."""
    tab: str | None = Field(None, max_length=40)
    """Any id. When a new one steers, the earlier ones are refused."""
    question: ClassQuestion | None = None
    """What the class may answer now."""


class ClassAnswer(schema.Request):
    model_config = example(question="masks", phone="k3x9", choice=1)
    question: str = Field(max_length=80)
    phone: str = Field(min_length=1, max_length=40)
    """Any random id. It is never shown."""
    choice: schema.Index


class Attendance(Result):
    followers: int
    answers: dict[int, int] | None = None
    """With a question: how many gave each choice."""


class Invitation(Result):
    link: str
    qr: str
    """The link as a QR code: an SVG in a data URL."""
    local_only: bool
    """True when no other device can reach this server."""


@router.get("/room-key")
async def room_key(response: Response) -> Key:
    """A fresh room id and its secret. Nothing is stored until the room is first steered."""
    response.headers["Cache-Control"] = "no-store"
    return new_key()


@router.put(
    "/rooms/{room}",
    response_model_exclude_none=True,
    responses={
        403: {"model": Problem, "description": "Not the presenter's secret."},
        409: {"model": Problem, "description": "A newer tab is presenting."},
    },
)
async def steer(room: RoomId, body: Steering, bearer: Bearer, request: Request) -> Attendance:
    """Open the room if need be, and take its followers to a view."""
    steered = rooms_of(request.app).steer(room, bearer.credentials if bearer else "", body.view, body.tab)
    return Attendance(followers=len(steered.followers), answers=steered.polls.ask(body.question))


@router.put("/rooms/{room}/answer", status_code=204)
async def answer(room: RoomId, body: ClassAnswer, request: Request) -> None:
    """One phone's answer to the question that is being asked."""
    rooms_of(request.app)[room].polls.answer(body.question, body.phone, body.choice)


@router.get("/rooms/{room}/views", response_class=Response, responses={200: {"content": {NDJSON: {}}}})
async def follow(room: RoomId, request: Request) -> Response:
    """An endless stream of lines: `{"view": …}` now and at each change, and `{}` every ten quiet seconds."""
    messages = rooms_of(request.app).follow(room)
    lines = (to_json(message) + b"\n" async for message in messages)
    return StreamingResponse(
        lines, media_type=NDJSON, headers={"X-Accel-Buffering": "no", "Cache-Control": "no-store"}
    )


@router.get("/rooms/{room}/invitation")
async def invitation(room: RoomId, request: Request, engine: UsesEngine) -> Invitation:
    """The link that students open."""
    url = request.url_for("join", room=room)
    if is_local(url.hostname or "") and engine.settings.classroom:  # on a phone, localhost is the phone
        url = url.replace(hostname=addresses(engine.settings.host)[0])
    return Invitation(link=str(url), qr=qr_picture(str(url)), local_only=is_local(url.hostname or ""))


@pages.get("/join/{room}")
async def join(room: str, request: Request) -> Response:
    return page(request, "learn/join.html", room=room.lower())


@pages.get("/teach")
async def teach(request: Request) -> Response:
    return page(request, "learn/teach.html")
