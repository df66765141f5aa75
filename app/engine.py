"""From a request to its result: the models that it needs, its limits, its run and its analysis."""

import gc
from collections.abc import Awaitable
from functools import partial
from typing import Annotated

from fastapi import Depends
from fastapi import Request as HttpRequest

from headscope.app.http.memory import freeze_imports
from headscope.app.limits import Limits
from headscope.app.scheduling.cache import SharedCache
from headscope.app.scheduling.scheduler import Scheduler
from headscope.app.settings import Settings
from headscope.app.stores.models import AllowedModels
from headscope.app.stores.trained import TrainedModels
from headscope.app.stores.uploads import Uploads
from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.formats import encode
from headscope.model.analysis.registry import Analysis
from headscope.model.analysis.session import Session
from headscope.model.builtin import files
from headscope.model.builtin.shipped import SHIPPED, shipped
from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.loading.devices import check_device
from headscope.model.running.batching import can_share_a_batch, run_together
from headscope.model.running.run import run
from headscope.model.schema import Request

QUICK_CHARACTERS = (
    2000  # a longer text is tokenized first, to be refused before its run takes time and memory
)


class Engine:
    def __init__(self, settings: Settings, given: Trace | None = None) -> None:
        """`given` is a Trace from Python, served under its model's name."""
        check_device(settings.device)
        self.settings, self.given = settings, given
        self.limits = Limits(settings.limits)
        self.allowed = AllowedModels(settings)
        self.models: SharedCache[Model] = SharedCache(settings.model_cache, finish_abandoned=True)
        self.traces: SharedCache[Trace] = SharedCache(settings.trace_cache)
        self.scheduler = Scheduler(settings.workers, settings.queue, settings.trace_cache)
        self.trained = TrainedModels()
        self.uploads = Uploads()

    async def model(self, name: str) -> Model:
        return await self.models.obtain(name, lambda: self._load(name))

    async def call(self, analysis: Analysis, body: Request) -> bytes:
        """The result, in the format that the body asks for."""
        self.limits.check(body.amounts())
        if isinstance(body, Input) and body.media is not None:
            body = body.holding(self.uploads.get(body.media))
        names = body.models()
        given = self.given if self.given and self.given.input.model in names else None
        models = {name: await self.model(name) for name in names if not (given and name == given.input.model)}
        cost, model = Cost(), models.get(next(iter(names), ""))
        if model and analysis.reads_trace and isinstance(body, Input) and not given:
            given = await self._trace(model, analysis, body)
            cost = analysis.cost(Shape.of(given), body) + Cost(memory=given.nbytes)
            self._check(cost)
        elif model:
            cost = await self.scheduler.run(lambda: self._foresee(model, analysis, body))
        session = Session(given, models.__getitem__, self.traces, self._check)

        def answer() -> bytes:
            return encode(analysis(body, session), getattr(body, "format", "json"))

        return await self.scheduler.run(answer, cost, finishing=analysis.reads_trace)

    def _check(self, cost: Cost) -> None:
        self.limits.check(cost.amounts)

    def _foresee(self, model: Model, analysis: Analysis, body: Request) -> Cost:
        """The cost, from the text's tokens."""
        input = body if isinstance(body, Input) else Input()
        try:
            shape = Shape.counted(model, input) if input.text else Shape.guessed(model, input)
            cost = shape.run(input) + analysis.cost(shape, body)
        except InputError:
            return Cost()  # the work itself will say so
        self._check(cost)
        return cost

    async def _trace(self, model: Model, analysis: Analysis, body: Input) -> Trace:
        input, key = body.only_input(), body.identity
        if len(input.text) + len(input.text_pair or "") > QUICK_CHARACTERS and not self.traces.expects(key):
            await self.scheduler.run(lambda: self._foresee(model, analysis, body))

        async def make() -> Trace:
            self._check(cost := Shape.guessed(model, input).run(input))
            if can_share_a_batch(model, input):
                trace = await self.scheduler.run_batched(partial(run_together, model), input, model, cost)
            else:
                trace = await self.scheduler.run(lambda: run(model, input), cost)
            return trace.with_model(None)

        return (await self.traces.obtain(key, make)).with_model(model)

    def _load(self, name: str) -> Awaitable[Model]:
        if name in SHIPPED and name not in self.allowed.own:
            return self.scheduler.run(lambda: shipped(name))
        if files.is_name(name):
            return self.scheduler.run(lambda: files.load(self.trained.get(name)))
        source = self.allowed.source(name)

        def fetch() -> Model:
            # Importing transformers takes seconds, for which the first page need not wait.
            from headscope.model.loading.load import load

            gc.collect()  # a network is full of cycles, so an evicted one is freed only here
            freeze_imports()
            model = load(source, device=self.settings.device, max_bytes=self.settings.model_cache)
            if model.reads == "text":
                model.limit = min(model.limit, self.limits["tokens"])
            return model

        return self.scheduler.run(fetch, lane="loading")


async def _engine(request: HttpRequest) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


UsesEngine = Annotated[Engine, Depends(_engine)]
