"""Prometheus metrics. No label holds anything that a user sent."""

import time
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headscope.app.engine import Engine
from headscope.app.scheduling.budget import Use

_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300)


class EngineCollector(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        scheduler = self._engine.scheduler
        yield GaugeMetricFamily("headscope_queue_waiting", "Jobs waiting for a worker.", scheduler.waiting)
        yield GaugeMetricFamily("headscope_queue_running", "Jobs that have a worker.", scheduler.running)
        memory = GaugeMetricFamily("headscope_memory_bytes", "Taken beside the caches.", labels=["use"])
        for use in get_args(Use):
            memory.add_metric([use], self._engine.budget.taken[use])
        size = GaugeMetricFamily("headscope_cache_bytes", "What a cache holds.", labels=["cache"])
        lookups = CounterMetricFamily("headscope_cache_lookups", "By outcome.", labels=["cache", "outcome"])
        for name, cache in (("models", self._engine.models), ("traces", self._engine.traces)):
            size.add_metric([name], cache.nbytes)
            for outcome in ("hit", "shared", "miss"):
                lookups.add_metric([name, outcome], cache.lookups[outcome])
        yield from (memory, size, lookups)


def registry_of(engine: Engine) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(EngineCollector(engine))
    ProcessCollector(registry=registry)
    return registry


class Timing:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "headscope_request_seconds",
            "To the end of the reply.",
            ["route", "status"],
            registry=registry,
            buckets=_BUCKETS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "other")  # the template, not the path as sent
                self._seconds.labels(route, status).observe(time.perf_counter() - began)
