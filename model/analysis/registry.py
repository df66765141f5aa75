"""Each analysis is declared once, here. REST, Python, notebooks, saved pages and the command line follow from it."""

import inspect
import pkgutil
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, cast, get_type_hints

import torch
from pydantic import BaseModel, create_model

from headscope.model import schema
from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.formats import ArrayFormat, TableFormat
from headscope.model.analysis.labels import Tabular
from headscope.model.analysis.session import Session
from headscope.model.catalogue import TROPHY
from headscope.model.core.inputs import Input
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.schema import Request

PACKAGES = "analysis attribution experiments residual long_context corpus examples circuits lessons".split()


@dataclass(frozen=True)
class Analysis:
    name: str
    function: Callable[..., BaseModel]
    cost: Callable[[Shape, Any], Cost]
    example: dict[str, Any]
    saved: Callable[[Trace], Iterable[dict[str, Any]]]

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    @property
    def reads_trace(self) -> bool:
        return "trace" in self._hints

    @property
    def request(self) -> type[Request]:
        request: type[Request] = self._hints.get("request", Request)
        return request

    @property
    def result(self) -> Any:
        return self._hints["return"]

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @cached_property
    def body(self) -> type[Request]:
        """The whole of a call: its request and, if it reads a Trace, the input and the format."""
        tabular = isinstance(self.result, type) and issubclass(self.result, Tabular)
        own = [self.request] if self.request is not Request else []
        bases: Any = (
            (*own, TableFormat if tabular else ArrayFormat, Input) if self.reads_trace else tuple(own)
        )
        name = self.name.title().replace("/", "").replace("-", "") + "Body"
        body = cast(type[Request], create_model(name, __base__=bases))
        body.model_config |= schema.example(**({"text": TROPHY} if self.reads_trace else {}) | self.example)
        return body

    @property
    def over_examples(self) -> Analysis | None:
        """What answers instead when a call has `examples` in place of `text`."""
        return analyses().get(f"examples/{self.name}")

    def for_fields(self, fields: Container[str]) -> Analysis:
        return (self.over_examples if "examples" in fields else None) or self

    def __call__(self, request: Request, session: Session) -> Any:
        """`request` is a whole body, or only the analysis's own request about the session's given Trace."""
        arguments: dict[str, Any] = {"request": request, "session": session}
        if self.reads_trace:
            arguments["trace"] = session.trace(request) if isinstance(request, Input) else session.given
        with torch.no_grad():
            return self.function(**{name: value for name, value in arguments.items() if name in self._hints})


_declared: dict[str, Analysis] = {}


def analysis[F: Callable[..., BaseModel]](
    name: str,
    *,
    example: dict[str, Any] | None = None,
    cost: Callable[[Shape, Any], Cost] = lambda _shape, _request: Cost(),
    saved: Callable[[Trace], Iterable[dict[str, Any]]] = lambda _: (),
) -> Callable[[F], F]:
    """Declare a function as an analysis. It takes any of `trace`, `request` and `session`, by those names.

    Args:
        name: Its path under /api/v1, and its name in Python and on the command line.
        example: A request for the API docs, which the tests send through every interface.
        cost: What it takes beyond its Trace.
        saved: The requests whose answers a saved page should carry.
    """

    def declare(function: F) -> F:
        _declared[name] = Analysis(name, function, cost, example or {}, saved)
        return function

    return declare


@cache
def analyses() -> dict[str, Analysis]:
    for package in PACKAGES:
        home = import_module(f"headscope.model.{package}")
        for module in pkgutil.iter_modules(home.__path__):
            import_module(f"{home.__name__}.{module.name}")
    return dict(sorted(_declared.items()))


def find(name: str) -> Analysis:
    if found := _declared.get(name) or analyses().get(name):
        return found
    raise InputError(f"There is no analysis “{name}”. Choose from {', '.join(analyses())}.")
