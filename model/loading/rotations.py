"""Find out which layers apply which rotary table. A model may compute one that some never use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

_on_use: ContextVar[Callable[[str], None] | None] = ContextVar("on_use", default=None)


class _Marked(Tensor):
    """A rotary table that reports each operation made with it."""

    table: str

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if report := _on_use.get():
            report(next(each.table for each in tree_leaves((args, kwargs)) if isinstance(each, cls)))
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs or {})


def marked(cos: Tensor, table: str) -> Tensor:
    if _on_use.get() is None:
        return cos
    cos = cos.as_subclass(_Marked)
    cos.table = table
    return cos


@contextmanager
def finding_rotations(blocks: Sequence[nn.Module]) -> Iterator[dict[int, str]]:
    """Notes, during a pass, the rotary table that each block uses."""
    found: dict[int, str] = {}
    entered: list[int] = []
    token = _on_use.set(lambda table: found.update(dict.fromkeys(entered[-1:], table)))
    with ExitStack() as hooks:
        hooks.callback(_on_use.reset, token)
        for layer, block in enumerate(blocks):
            enter = partial(lambda layer, *_: entered.append(layer), layer)
            hooks.enter_context(block.register_forward_pre_hook(enter))
        yield found
