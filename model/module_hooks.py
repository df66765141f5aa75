"""Temporary hooks on a network's modules. They act only in the calling thread, since requests share a model."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn


class ModuleCall(NamedTuple):
    module: nn.Module
    input: Tensor
    output: Tensor


@contextmanager
def watching(
    inputs: Mapping[nn.Module, Callable[[Tensor], Tensor | None]],
    outputs: Mapping[nn.Module, Callable[[Any, Any], Tensor | None]],
) -> Iterator[None]:
    """Read or replace modules' inputs and outputs."""
    mine = threading.get_ident()

    def before(module: nn.Module, args: Any) -> Tensor | None:
        return inputs[module](args[0]) if threading.get_ident() == mine else None

    def after(module: nn.Module, args: Any, output: Any) -> Tensor | None:
        return outputs[module](next(iter(args), None), output) if threading.get_ident() == mine else None

    with ExitStack() as hooks:
        for module in inputs:
            hooks.enter_context(module.register_forward_pre_hook(before))
        for module in outputs:
            hooks.enter_context(module.register_forward_hook(after))
        yield


@contextmanager
def first_calls(part: nn.Module) -> Iterator[list[ModuleCall]]:
    """Record the first call of each module in `part`, in the order in which they finish."""
    calls: list[ModuleCall] = []

    def note(module: nn.Module, input: object, output: object) -> None:
        is_first = all(call.module is not module for call in calls)
        if is_first and isinstance(input, Tensor) and isinstance(output, Tensor):
            calls.append(ModuleCall(module, input, output))

    with watching({}, {module: partial(note, module) for module in part.modules()}):
        yield calls
