"""A room holds the view that its lecturer is on, and tells its followers when that changes."""

import asyncio
import base64
import hashlib
import secrets
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from fastapi import FastAPI

from headscope.app.classroom.polls import Polls
from headscope.app.http.errors import BusyError
from headscope.model.errors import HeadscopeError
from headscope.model.schema import Result

MAX_ROOMS = 100
MAX_FOLLOWERS = 900  # in all rooms together
MAX_VIEW_CHARACTERS = 65_536
VIEW_PATTERN = r"^/([\w-]+(/[\w-]+)*)?([?#].*)?$"
HEARTBEAT = 10.0  # seconds; silence for longer tells a follower that its connection has died
ID_LENGTH = 10


class NotPresenterError(HeadscopeError):
    code = "not_presenter"


class TakenOverError(HeadscopeError):
    code = "taken_over"


class NoRoomError(HeadscopeError):
    code = "no_room"


class Key(Result):
    room: str
    """Public: the first ten characters of the secret's SHA-256 in lower-case base32."""
    secret: str


def room_of(secret: str) -> str:
    """The id follows from the secret, so a restarted server knows its presenter without having kept anything."""
    return base64.b32encode(hashlib.sha256(secret.encode()).digest()).decode().lower()[:ID_LENGTH]


def new_key() -> Key:
    secret = secrets.token_urlsafe(18)
    return Key(room=room_of(secret), secret=secret)


@dataclass
class Room:
    secret: str
    view: str | None = "/learn"  # None once the class has ended
    waiting: bool = True  # for its lecturer's first view
    followers: set[asyncio.Event] = field(default_factory=set)
    # The ids of the browser tabs that have presented. The last is the one that presents now.
    tabs: deque[str] = field(default_factory=lambda: deque(maxlen=64))
    polls: Polls = field(default_factory=lambda: Polls(MAX_FOLLOWERS))

    def show(self, view: str | None, tab: str | None) -> None:
        """A tab that is new to the room takes it over from all earlier ones."""
        if tab is not None and tab not in self.tabs:
            self.tabs.append(tab)
        if tab is not None and tab != self.tabs[-1]:
            raise TakenOverError("Another tab has taken over this class.")
        if view is None:
            self.polls.clear()
        if view != self.view or self.waiting:
            self.view, self.waiting = view, False
            self.wake()

    def wake(self) -> None:
        for follower in self.followers:
            follower.set()


class Rooms:
    def __init__(self) -> None:
        self._rooms: dict[str, Room] = {}  # the least recently used first
        self._stopping = False

    def open(self, id: str, secret: str) -> Room:
        room = self._rooms.get(id)
        if room_of(secret) != id or (
            room and not secrets.compare_digest(room.secret.encode(), secret.encode())
        ):
            raise NotPresenterError(
                "Only the presenter can steer this room. Send its secret as Authorization: Bearer <secret>."
            )
        if room is None:
            self._make_space()
        room = self._rooms[id] = self._rooms.pop(id, Room(secret))
        return room

    def steer(self, id: str, secret: str, view: str | None, tab: str | None = None) -> Room:
        (room := self.open(id, secret)).show(view, tab)
        return room

    def __getitem__(self, id: str) -> Room:
        if id not in self._rooms:
            raise NoRoomError("This class is not open. Check the link, or wait for the lecturer to start.")
        return self._rooms[id]

    def follow(self, id: str) -> AsyncIterator[dict[str, object]]:
        """The present view, then each change. A slow follower skips to the newest, so nothing piles up."""
        followed = self[id]
        if sum(len(room.followers) for room in self._rooms.values()) >= MAX_FOLLOWERS:
            raise BusyError(f"This server is full, with {MAX_FOLLOWERS} followers. Try again in a moment.")
        return self._messages(followed)

    def stop(self) -> None:
        """Close every follower's stream without ending the class. They reconnect when the server is back."""
        self._stopping = True
        for room in self._rooms.values():
            room.wake()

    async def _messages(self, room: Room) -> AsyncIterator[dict[str, object]]:
        changed = asyncio.Event()
        changed.set()
        room.followers.add(changed)
        try:
            while not self._stopping:
                if changed.is_set():
                    changed.clear()
                    yield {"view": room.view} | ({"waiting": True} if room.waiting else {})
                try:
                    await asyncio.wait_for(changed.wait(), HEARTBEAT)
                except TimeoutError:
                    yield {}
        finally:
            room.followers.discard(changed)

    def _make_space(self) -> None:
        if len(self._rooms) < MAX_ROOMS:
            return
        empty = next((id for id, room in self._rooms.items() if not room.followers), None)
        if empty is None:
            raise BusyError(f"This server has {MAX_ROOMS} classes under way. Try again when one has ended.")
        del self._rooms[empty]


def rooms_of(app: FastAPI) -> Rooms:
    if not hasattr(app.state, "rooms"):
        app.state.rooms = Rooms()
    rooms: Rooms = app.state.rooms
    return rooms
