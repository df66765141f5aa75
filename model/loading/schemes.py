"""Find out at load how each layer uses positions. A model may compute a rotation that some layers never apply."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from headscope.model.core.tap import Site
from headscope.model.loading.model import Model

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
def finding_rotations(blocks: dict[Site, nn.Module]) -> Iterator[dict[Site, str]]:
    """Notes, during a pass, the rotary table that each block uses."""
    found: dict[Site, str] = {}
    entered: list[Site] = []
    token = _on_use.set(lambda table: found.update(dict.fromkeys(entered[-1:], table)))
    with ExitStack() as hooks:
        hooks.callback(_on_use.reset, token)
        for site, block in blocks.items():
            enter = partial(lambda site, *_: entered.append(site), site)
            hooks.enter_context(block.register_forward_pre_hook(enter))
        yield found


def alibi_slopes(model: Model, ids: Sequence[int]) -> dict[Site, Tensor]:
    """On one token repeated every key is the same, so only a bias can make a row's weights differ."""
    tap = model.tap()
    model.forward(torch.full((1, 6), ids[len(ids) // 2]), tap, at=[])
    slopes = {}
    for site, record in tap.records.items():
        steps = record.weights(None, torch.tensor([5]))[:, 0].log().diff()
        if steps.min() > 1e-5 and torch.allclose(steps, steps[:, :1], rtol=0.02, atol=1e-5):
            slopes[site] = steps.mean(1)
    return slopes
