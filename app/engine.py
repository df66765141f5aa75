"""From a request to its result: the models that it needs, its limits, its run and its analysis."""

import gc
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import Depends
from fastapi import Request as HttpRequest

from headscope.app.http.memory import freeze_imports
from headscope.app.limits import Limits
from headscope.app.scheduling.budget import Budget
from headscope.app.scheduling.cache import Lease, SharedCache
from headscope.app.scheduling.deadlines import Deadlines
from headscope.app.scheduling.scheduler import Scheduler
from headscope.app.settings import Settings
from headscope.app.stores.models import AllowedModels
from headscope.app.stores.trained import TrainedModels
from headscope.app.stores.uploads import Uploads
from headscope.model.analysis.cost import Cost, Shape, reading_cost
from headscope.model.analysis.formats import encode
from headscope.model.analysis.registry import Analysis
from headscope.model.analysis.session import Session
from headscope.model.builtin import files
from headscope.model.builtin.shipped import SHIPPED, shipped
from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.errors import HeadscopeError, InputError
from headscope.model.loading.devices import check_device
from headscope.model.running.batching import can_share_a_batch, run_together
from headscope.model.running.prefixes import Prefix, longest_prefix
from headscope.model.running.run import run
from headscope.model.schema import Request

QUICK_TOKENS = 300  # a text that may be longer is tokenized first, to check its limits and its memory
PYTHON_BYTES = 1 << 30  # the interpreter, its libraries, the tokenizers, and what the allocator holds back
STORE_BYTES = 256 << 20  # the most for each of three: open requests' bodies, uploads, and trained models


class Engine:
    def __init__(self, settings: Settings, given: Trace | None = None) -> None:
        """`given` is a Trace from Python, served under its model's name."""
        check_device(settings.device)
        self.settings, self.given = settings, given
        store = min(STORE_BYTES, settings.memory // 32)
        self.limits = Limits({"open_bytes": store} | settings.limits)
        self.trained = TrainedModels(store // 2)
        self.uploads = Uploads(uploads := max(store, 2 * self.limits["media_bytes"]))
        self.budget = Budget(settings.memory, PYTHON_BYTES + self.limits["open_bytes"] + store + uploads)
        self._model_bytes = min(settings.model_cache or settings.memory * 2 // 3, self.budget.largest)
        self.models: SharedCache[Model] = SharedCache(self._model_bytes, finish_abandoned=True)
        self.traces: SharedCache[Trace] = SharedCache(settings.trace_cache)
        for cache in (self.traces, self.models):
            self.budget.count(cache)
        self.allowed = AllowedModels(settings)
        self.scheduler = Scheduler(
            settings.workers, settings.queue, self.budget, self.limits["waiting_seconds"]
        )
        self.deadlines = Deadlines()

    def stop(self) -> None:
        """Whatever is running or still arriving gets a 503."""
        self.scheduler.close()
        self.deadlines.close()

    async def model(self, name: str) -> Model:
        return await self.models.obtain(name, partial(self._load, name))

    async def call(self, analysis: Analysis, body: Request) -> bytes:
        """The result, in the format that the body asks for."""
        self.limits.check(amounts := body.amounts())
        if not isinstance(body, Input) or body.media is None:
            return await self._answer(analysis, body, reading_cost(amounts))
        with self.uploads.using(body.media) as file:
            return await self._answer(analysis, body.holding(file), Cost())

    async def _answer(self, analysis: Analysis, body: Request, cost: Cost) -> bytes:
        """`cost` counts only where there is no model to estimate from."""
        names = body.models()
        given = self.given if self.given and self.given.input.model in names else None
        with Lease(self.models) as loaded, Lease(self.traces) as traces:
            models = {
                name: await loaded.obtain(name, partial(self._load, name))
                for name in names
                if not (given and name == given.input.model)
            }
            model = models.get(next(iter(names), ""))
            held = sum(each.nbytes for each in models.values())
            if model and analysis.reads_trace and isinstance(body, Input) and not given:
                given = await self._trace(model, analysis, body, traces)
                cost = analysis.cost(Shape.of(given), body) + _other_runs(models, body)
                self._check(cost, held + given.nbytes)
            elif model:
                cost = await self._whole_cost(model, analysis, body, traces)
                self._check(cost, held)
            session = Session(given, models.__getitem__, traces, self._check)

            def answer() -> bytes:
                return encode(analysis(body, session), getattr(body, "format", "json"))

            return await self.scheduler.run(answer, cost, finishing=analysis.reads_trace)

    def _check(self, cost: Cost, held: int = 0) -> None:
        """`held` is the memory of the models and Traces that the job needs."""
        self.limits.check(cost.amounts)
        self.budget.check(held + cost.memory)

    async def _foresee(
        self, model: Model, input: Input, analysis: Analysis, body: Request
    ) -> tuple[Shape, Cost]:
        """The shape of the input's run, from its tokens, and the analysis's cost."""

        def foresee() -> tuple[Shape, Cost]:
            shape = Shape.counted(model, input)
            try:
                return shape, analysis.cost(shape, body)
            except InputError:
                return shape, Cost()  # the work itself will say so

        return await self.scheduler.run(foresee)

    async def _whole_cost(
        self, model: Model, analysis: Analysis, body: Request, traces: Lease[Trace]
    ) -> Cost:
        """Of an analysis that makes its own runs. It may take only a part of a text that is too long."""
        input = body.replace(truncate=True) if isinstance(body, Input) else Input()
        shape, cost = await self._foresee(model, input, analysis, body)
        if not isinstance(body, Input):
            return cost
        prefix = self._prefix(model, body, (shape.run(body) + cost).memory, traces)
        return shape.run(body, prefix.tokens if prefix else 0) + cost

    async def _trace(self, model: Model, analysis: Analysis, body: Input, traces: Lease[Trace]) -> Trace:
        input, key = body.only_input(), body.identity
        shape = Shape.guessed(model, input)
        if not input.media and shape.length > QUICK_TOKENS and not self.traces.expects(key):
            shape, later = await self._foresee(model, input, analysis, body)
            self._check(shape.run(input))
            self._check(later, model.nbytes + shape.trace_bytes())

        async def make() -> Trace:
            self._check(cost := shape.run(input), model.nbytes)
            with Lease(self.traces) as earlier:
                prefix = self._prefix(model, input, cost.memory, earlier)
                cost, start = shape.run(input, prefix.tokens if prefix else 0), prefix and prefix.trace
                if can_share_a_batch(model, input):
                    trace = await self.scheduler.run_batched(
                        partial(_run_all, model), (input, start), model, cost
                    )
                else:
                    trace = await self.scheduler.run(lambda: run(model, input, start), cost)
            return trace.with_model(None)

        return (await traces.obtain(key, make)).with_model(model)

    def _prefix(self, model: Model, input: Input, memory: int, traces: Lease[Trace]) -> Prefix | None:
        """The cached Trace to continue from, leased, if it fits beside a job that takes that much memory."""
        prefix = longest_prefix(model, input, traces.values())
        if prefix is None or model.nbytes + prefix.trace.nbytes + memory > self.budget.largest:
            return None
        traces.get(prefix.trace.input.identity)
        return prefix

    async def _load(self, name: str) -> Model:
        if name in SHIPPED and name not in self.allowed.own:
            return await self.scheduler.run(lambda: shipped(name))
        if files.is_name(name):
            return await self.scheduler.run(lambda: files.load(self.trained.get(name)))
        source = self.allowed.source(name)

        def estimate() -> int:
            # Importing transformers takes seconds, for which the first page need not wait.
            from headscope.model.loading.load import loading_bytes

            return loading_bytes(source, max_bytes=self._model_bytes)

        def build() -> Model:
            from headscope.model.loading.load import load

            gc.collect()  # a network is full of cycles, so an evicted one is freed only here
            freeze_imports()
            model = load(source, device=self.settings.device, max_bytes=self._model_bytes)
            for form in model.forms:
                if form.reads not in ("image", "audio"):
                    form.limit = min(form.limit, self.limits["tokens"])
            return model

        peak = await self.scheduler.run(estimate, lane="loading")
        return await self.scheduler.run(build, Cost(memory=min(peak, self.budget.largest)), lane="loading")


def _other_runs(models: dict[str, Model], input: Input) -> Cost:
    """An analysis's cost knows only its first model, and a comparison may run the text through another."""
    return sum(
        (Cost(memory=Shape.guessed(each, input).passes().memory) for each in [*models.values()][1:]), Cost()
    )


def _run_all(model: Model, items: list[tuple[Input, Trace | None]]) -> Sequence[Trace | HeadscopeError]:
    """A text that is alone continues from its earlier Trace. Several are faster in one batch."""
    return [run(model, *items[0])] if len(items) == 1 else run_together(model, [input for input, _ in items])


async def _engine(request: HttpRequest) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


UsesEngine = Annotated[Engine, Depends(_engine)]
