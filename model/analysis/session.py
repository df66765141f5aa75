"""Where an analysis gets further models and Traces from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from headscope.model.analysis.cost import Cost
from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.core.trace import Trace
from headscope.model.progress import listener, listening
from headscope.model.recent import recent_model
from headscope.model.running.prefixes import longest_prefix
from headscope.model.running.run import run


class TraceCache(Protocol):
    def get(self, key: str, /) -> Trace | None: ...
    def __setitem__(self, key: str, trace: Trace, /) -> None: ...
    def values(self) -> Iterable[Trace]: ...


@dataclass(frozen=True)
class Session:
    given: Trace | None = None  # a Trace at hand; its model goes by the name in its input
    models: Callable[[str], Model] = recent_model
    cache: TraceCache = field(default_factory=dict[str, Trace])
    check: Callable[[Cost], None] = lambda _: (
        None
    )  # a server's limits, for a cost that is known only on the way

    def model(self, name: str) -> Model:
        return self.given.model if self.given and name == self.given.input.model else self.models(name)

    def trace(self, input: Input) -> Trace:
        if self.given and input.identity == self.given.input.identity:
            return self.given
        model = self.model(input.model)
        if (trace := self.cache.get(input.identity)) is None:
            outer = listener.get()  # this run's generated tokens are no part of the caller's result
            earlier = self._earlier(model, input)
            with listening(lambda progress: outer(replace(progress, partial=None))):
                self.cache[input.identity] = trace = run(model, input.only_input(), earlier).with_model(None)
        return trace.with_model(model)

    def _earlier(self, model: Model, input: Input) -> Trace | None:
        given = self.given if self.given and self.given.input.model == input.model else None
        prefix = longest_prefix(model, input, [*self.cache.values(), *filter(None, [given])])
        if prefix is None:
            return given
        self.cache.get(prefix.trace.input.identity)  # tells the cache that it is in use
        return prefix.trace
