"""Pictures and clips that people sent: in memory only, and the least recently used go first."""

from functools import cache

from cachetools import LRUCache

from headscope.model.core.media import Media
from headscope.model.errors import HeadscopeError
from headscope.static import STATIC

SAMPLES = {"cat": "cat.jpg", "speech": "speech.mp3"}


class UnknownMediaError(HeadscopeError):
    code = "unknown_media"


class Uploads:
    def __init__(self, budget: int) -> None:
        # Every file counts for at least 4 kB, so that tiny ones cannot pile up without limit.
        self._files: LRUCache[str, Media] = LRUCache(budget, getsizeof=lambda media: media.nbytes + 4096)

    def add(self, media: Media) -> None:
        self._files[media.id] = media

    def get(self, id: str) -> Media:
        if id in SAMPLES:
            return _sample(id)
        if id not in self._files:
            raise UnknownMediaError(
                "This server does not hold that picture or clip, or no longer. Send it again."
            )
        return self._files[id]


@cache
def _sample(name: str) -> Media:
    return Media.of((STATIC / "samples" / SAMPLES[name]).read_bytes())
