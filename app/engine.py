"""What the routers call: models and Traces from their caches, and work on them off the event loop."""

import gc
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from headscope.app.batching import Batcher
from headscope.app.cache import SharedCache
from headscope.app.lanes import FairWorkers
from headscope.app.memory import freeze_imports
from headscope.app.offers import Offers
from headscope.app.settings import Settings
from headscope.app.shelf import Shelf
from headscope.app.uploads import Uploads
from headscope.app.workers import Workers
from headscope.model.builtin import files
from headscope.model.builtin.shipped import SHIPPED, shipped
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, TooMuchError
from headscope.model.loading.devices import check_device
from headscope.model.loading.model import Model
from headscope.model.running.inputs import Input
from headscope.model.running.run import outline, run
from headscope.model.running.together import can_share_a_batch

T = TypeVar("T")
Admit = Callable[[Model, Trace], object]

QUICK_CHARACTERS = 2000
TRAINERS = 2  # runs at once, each on one core
MAX_RUNS = 64  # running and waiting: one for everyone in a class


class Engine:
    def __init__(self, settings: Settings) -> None:
        check_device(settings.device)
        self.settings = settings
        self.offers = Offers(settings)
        self.models: SharedCache[Model] = SharedCache(settings.model_cache, finish_abandoned=True)
        self.traces: SharedCache[Trace] = SharedCache(settings.trace_cache)
        self.workers = FairWorkers(settings.workers, settings.queue)
        self._batcher = Batcher(self.workers)
        self._loaders = Workers(2, settings.queue)  # a download must not hold up models that are ready
        self.trainers = Workers(TRAINERS, MAX_RUNS)  # nor must training
        self.shelf = Shelf()
        self.uploads = Uploads()

    async def model(self, name: str) -> Model:
        return await self.models.get(name, lambda: self._load(name))

    def complete(self, input: Input) -> Input:
        """A request's input alone, with the picture or clip that it names."""
        return input.only_input().holding(None if input.media is None else self.uploads.get(input.media))

    async def work(self, name: str, job: Callable[[Model], T]) -> T:
        model = await self.model(name)
        return await self.workers.run(lambda: job(model))

    async def trace(self, input: Input, admit: Admit | None = None) -> tuple[Model, Trace]:
        """`admit` may refuse a long text from its tokens alone, before the run takes its time and memory."""
        input = self.complete(input)
        model, key = await self.model(input.model), input.model_dump_json()
        long = len(input.text) + len(input.text_pair or "") > QUICK_CHARACTERS
        if admit and long and model.architecture != "seq2seq" and not self.traces.expects(key):
            await self.workers.run(lambda: _foresee(model, input, admit))
        return model, await self.traces.get(key, lambda: self._run(model, input))

    async def analyse(
        self, input: Input, analysis: Callable[[Model, Trace], T], admit: Admit | None = None
    ) -> T:
        model, trace = await self.trace(input, admit)
        return await self.workers.run(lambda: analysis(model, trace))

    def close(self) -> None:
        for workers in (self.workers, self._loaders, self.trainers):
            workers.close()

    def _run(self, model: Model, input: Input) -> Awaitable[Trace]:
        if can_share_a_batch(model, input):
            return self._batcher.run(model, input)
        return self.workers.run(lambda: run(model, input))

    def _load(self, name: str) -> Awaitable[Model]:
        if name in SHIPPED and name not in self.offers.own:
            return self.workers.run(lambda: shipped(name))
        if files.is_name(name):
            return self.workers.run(lambda: files.load(self.shelf.get(name)))
        source = self.offers.source(name)

        def fetch() -> Model:
            # Importing transformers takes seconds, for which the first page need not wait.
            from headscope.model.loading.load import load

            gc.collect()  # a network is full of cycles, so an evicted one is freed only here
            freeze_imports()
            return load(source, device=self.settings.device, max_bytes=self.settings.model_cache)

        return self._loaders.run(fetch)


def _foresee(model: Model, input: Input, admit: Admit) -> None:
    try:
        admit(model, outline(model, input))
    except TooMuchError:
        raise
    except InputError:
        pass  # the run will say so too, unless the tokens that it generates mend it


async def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


UsesEngine = Annotated[Engine, Depends(_engine)]
