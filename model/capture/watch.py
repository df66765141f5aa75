"""Watch a user's model attend, without touching it: torch's own functions are observed as they are called."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode, redispatch_function

_SOFTMAXES = (F.softmax, torch.softmax, Tensor.softmax)
_FUSED = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)


@dataclass(frozen=True)
class Call:
    """One attention call. Tensors are `[batch, head, token, …]`; either `q`, `k` and `v` or `weights` are set."""

    path: str  # of the module that made it
    two_sequences: bool
    q: Tensor | None = None
    k: Tensor | None = None
    v: Tensor | None = None
    weights: Tensor | None = None
    mask: Tensor | None = None  # true where allowed, or a number to add
    causal: bool = False
    scale: float | None = None


@dataclass
class Pass:
    """One outermost call of the model, or of a part of it."""

    calls: list[Call] = field(default_factory=list)
    ids: Tensor | None = None
    target_ids: Tensor | None = None


class Watch(TorchFunctionMode):
    def __init__(self, root: nn.Module) -> None:
        super().__init__()
        self.first: Pass | None = None  # only the first pass that attends is kept
        self.passes = 0
        self._paths = {module: path for path, module in root.named_modules()}
        self._stack: list[nn.Module] = []
        self._pass = Pass()
        self._thread = threading.get_ident()
        self._paused = False
        self._cross = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        # Global hooks leave the model's own attributes alone, and do not turn off its fused paths.
        with (
            register_module_forward_pre_hook(self._enter),
            register_module_forward_hook(self._leave, with_kwargs=True, always_call=True),
            self,
        ):
            yield

    def _concerns(self, module: nn.Module) -> bool:
        return threading.get_ident() == self._thread and not self._paused and module in self._paths

    def _enter(self, module: nn.Module, _args: Any) -> None:
        if self._concerns(module):
            self._stack.append(module)

    def _leave(self, module: nn.Module, args: Any, *rest: Any) -> Any:
        if not self._concerns(module):
            return None
        self._stack.pop()
        kwargs, output = rest if len(rest) == 2 else ({}, None)  # after an exception torch passes no kwargs
        if not self._stack:
            given = kwargs.get("input_ids", next(iter(args), None))
            self._pass.ids = given if isinstance(given, Tensor) and not given.is_floating_point() else None
            self._pass.target_ids = kwargs.get("decoder_input_ids")
            self.first = self.first or (self._pass if self._pass.calls else None)
            self.passes, self._pass = self.passes + 1, Pass()
        outermost = isinstance(module, _FUSED) and not any(isinstance(each, _FUSED) for each in self._stack)
        if outermost and output is not None and not module.training:
            # Being watched takes these off their fused path, which rounds differently and zeroes padding.
            with self._unwatched():
                return module.forward(*args, **kwargs)
        return None

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        self._paused = True
        TorchFunctionMode.__exit__(self, None, None, None)
        try:
            yield
        finally:
            TorchFunctionMode.__enter__(self)
            self._paused = False

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        output = func(*args, **kwargs)
        if not self._stack or self.first:
            return output
        if func is F.scaled_dot_product_attention:
            self._note_fused(*args, **kwargs)
        elif func is F.multi_head_attention_forward:
            self._look_inside(types, args, kwargs)
        elif func in _SOFTMAXES and output.ndim == 4 and self._in_attention_module():
            self._note(weights=_copy(output))
        return output

    def _look_inside(self, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Asked for no weights, nn.MultiheadAttention hands its q, k and v to the fused function."""
        self._cross = not (args[0].shape == args[1].shape and torch.equal(args[0], args[1]))
        quiet = kwargs | {
            "need_weights": False,
            "training": False,
        }  # no dropout, so no random numbers are used
        try:
            with torch.no_grad(), self:
                redispatch_function(F.multi_head_attention_forward, types, args, quiet)
        finally:
            self._cross = False

    def _note_fused(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        *,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> None:
        q, k, v = (_with_heads(_copy(x)) for x in (query, key, value))
        mask = None if attn_mask is None else attn_mask.detach().cpu()
        if mask is not None and query.ndim == mask.ndim == 3:
            mask = mask[:, None]
        self._note(q=q, k=k, v=v, mask=mask, causal=is_causal, scale=scale)

    def _note(self, **fields: Any) -> None:
        self._pass.calls.append(Call(self._paths[self._stack[-1]], self._cross, **fields))

    def _in_attention_module(self) -> bool:
        names = [type(module).__name__.lower() for module in self._stack[-2:]]
        return any("attention" in name or "attn" in name for name in names)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", torch.float32, copy=True)


def _with_heads(x: Tensor) -> Tensor:
    """Without a head axis there is one head; without a batch axis, one text."""
    return x[None, None] if x.ndim == 2 else x[:, None] if x.ndim == 3 else x.flatten(0, -4)
