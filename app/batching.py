"""Short texts that are waiting for a worker at the same moment are run as one job. None waits for company."""

import asyncio
import threading
from concurrent.futures import Future

from headscope.app.workers import Workers
from headscope.model.core.trace import Trace
from headscope.model.loading.model import Model
from headscope.model.progress import listening
from headscope.model.running.inputs import Input
from headscope.model.running.together import run_together

MOST = 64


class Batcher:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._waiting: dict[Future[Trace], tuple[Model, Input]] = {}
        self._lock = threading.Lock()

    async def run(self, model: Model, input: Input) -> Trace:
        own: Future[Trace] = Future()
        with self._lock:
            self._waiting[own] = (model, input)
        try:
            await self._workers.run(lambda: self._run_waiting(model, own))
            return await asyncio.wrap_future(own)
        finally:
            with self._lock:
                self._waiting.pop(own, None)

    def _run_waiting(self, model: Model, own: Future[Trace]) -> None:
        with self._lock:
            if own not in self._waiting:  # an earlier job took it along
                return
            others = [
                future for future, (its, _) in self._waiting.items() if its is model and future is not own
            ]
            taken = {future: self._waiting.pop(future)[1] for future in [own, *others[: MOST - 1]]}
            for future in taken:
                future.set_running_or_notify_cancel()  # from here on, leaving does not cancel it
        results: list[Trace | Exception]
        try:
            with listening(lambda _: None):  # nor does it stop the others' work
                results = [*run_together(model, list(taken.values()))]
        except Exception as error:
            results = [error] * len(taken)
        for future, result in zip(taken, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
