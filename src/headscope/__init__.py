"""See what a transformer's attention really does, and test what you see."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headscope.api.calls import call, long
    from headscope.api.experiments import Experiment, circuit, contributions, heads, preview, sweep
    from headscope.api.sources import capture, from_weights, load, run, scan
    from headscope.api.trace import Trace
    from headscope.model.errors import HeadscopeError

__all__ = [
    "Experiment",
    "HeadscopeError",
    "Trace",
    "call",
    "capture",
    "circuit",
    "contributions",
    "from_weights",
    "heads",
    "load",
    "long",
    "preview",
    "run",
    "scan",
    "sweep",
]

_MODULES = {
    **dict.fromkeys(
        ("Experiment", "circuit", "contributions", "heads", "preview", "sweep"), "api.experiments"
    ),
    **dict.fromkeys(("call", "long"), "api.calls"),
    "Trace": "api.trace",
    "HeadscopeError": "model.errors",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `headscope --help` does not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module 'headscope' has no attribute {name!r}")
    return getattr(import_module(f"headscope.{_MODULES.get(name, 'api.sources')}"), name)


def __dir__() -> list[str]:
    return __all__
