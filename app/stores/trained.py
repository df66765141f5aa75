"""Models that visitors trained or uploaded. They are kept in memory only, since they hold visitors' text."""

import threading

from cachetools import LRUCache

from headscope.model.builtin.files import name_of
from headscope.model.errors import UnknownModelError

BUDGET = 128 << 20  # bytes, for each of the two caches


class TrainedModels:
    def __init__(self, budget: int = BUDGET) -> None:
        # A run leaves a checkpoint for every frame; those must not push out the models that people use.
        self._checkpoints: LRUCache[str, bytes] = LRUCache(budget, getsizeof=len)
        self._used: LRUCache[str, bytes] = LRUCache(budget, getsizeof=len)
        self._lock = threading.Lock()

    def put(self, file: bytes) -> str:
        name = name_of(file)
        with self._lock:
            self._checkpoints[name] = file
        return name

    def get(self, name: str) -> bytes:
        """Asking for a model keeps it for longer."""
        with self._lock:
            if file := self._checkpoints.pop(name, None) or self._used.get(name):
                self._used[name] = file
                return file
        raise UnknownModelError(
            f"“{name}” is not in this server's memory, where trained models stay only for a while. "
            "Load its file on the Train page, or train it again."
        )
