"""Pictures and clips that people sent: in memory only, and the least recently used go first."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import NamedTuple

from headscope.app.http.errors import BusyError
from headscope.app.scheduling.cache import Lease, SharedCache
from headscope.model.core.media import Media
from headscope.model.errors import HeadscopeError
from headscope.static import STATIC

SAMPLES = {"cat": "cat.jpg", "speech": "speech.mp3"}
FRESH_SECONDS = 5  # in which a sender can count on making the first call


class UnknownMediaError(HeadscopeError):
    code = "unknown_media"


class _File(NamedTuple):
    media: Media

    @property
    def nbytes(self) -> int:
        return self.media.nbytes + 4096  # so that tiny files cannot pile up without limit


class Uploads:
    def __init__(self, budget: int) -> None:
        self._files, self._budget = SharedCache[_File](budget), budget

    def add(self, media: Media) -> None:
        self._files[media.id] = _File(media)

    def receive(self, media: Media) -> None:
        """Adds a visitor's file, unless those that are new or in use leave no room."""
        in_use = self._files.nbytes - self._files.unused_bytes
        if media.id not in self._files and in_use + _File(media).nbytes > self._budget:
            raise BusyError("The server is busy with other pictures and clips. Try again in a moment.")
        self.add(media)
        (fresh := ExitStack()).enter_context(self.using(media.id))
        asyncio.get_running_loop().call_later(FRESH_SECONDS, fresh.close)

    @contextmanager
    def using(self, id: str) -> Iterator[Media]:
        with Lease(self._files) as files:
            if id in SAMPLES:
                yield _sample(id)
            elif file := files.get(id):
                yield file.media
            else:
                raise UnknownMediaError(
                    "This server does not hold that picture or clip, or no longer. Send it again."
                )


@cache
def _sample(name: str) -> Media:
    return Media.of((STATIC / "samples" / SAMPLES[name]).read_bytes())
