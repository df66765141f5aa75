"""Route a user's module through a Pass, without touching it: torch's own functions are caught as they are called."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode, redispatch_function

from headscope.model.core.masks import Mask
from headscope.model.core.points import Pass, Point
from headscope.model.core.records import PrecomputedWeights

_SOFTMAXES = (F.softmax, torch.softmax, Tensor.softmax)
_FUSED = (nn.TransformerEncoder, nn.TransformerEncoderLayer, nn.MultiheadAttention)


class Caller(NamedTuple):
    """Identifies an attention call."""

    path: str  # of the module that made it
    two_sequences: bool


@dataclass(frozen=True)
class Call:
    """An outermost call of the model, or of a part of it."""

    module: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    output: Any


class Interceptor(TorchFunctionMode):
    """With `points`, the Pass computes the attention. Without, it only records the first call that attends."""

    def __init__(
        self, root: nn.Module, run: Pass, points: Mapping[nn.Module, list[Point]] | None = None
    ) -> None:
        super().__init__()
        self.first: Call | None = None
        self.calls = 0
        self.unreadable = ""  # why the attention that was met cannot be shown
        self._run, self._points, self._attended = run, points, False
        self._paths = {module: path for path, module in root.named_modules()}
        self._stack: list[nn.Module] = []
        self._softmaxes: dict[nn.Module, torch.Size] = {}
        self._thread = threading.get_ident()
        self._paused = self._cross = False

    @contextmanager
    def active(self) -> Iterator[None]:
        # Global hooks leave the model's own attributes alone, and do not turn off its fused paths.
        with (
            torch.compiler.set_stance("force_eager"),  # compiled code would not call them
            warnings.catch_warnings(),
            register_module_forward_pre_hook(self._enter),
            register_module_forward_hook(self._leave, with_kwargs=True, always_call=True),
            self,
        ):
            warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global hooks")
            yield

    def _concerns(self, module: nn.Module) -> bool:
        return threading.get_ident() == self._thread and not self._paused and module in self._paths

    def _enter(self, module: nn.Module, args: tuple[Any, ...]) -> Any:
        if not self._concerns(module):
            return None
        self._stack.append(module)
        entries = [point for point in (self._points or {}).get(module, ()) if point.name == "embedding"]
        return (self._run.at(entries[0], args[0]), *args[1:]) if entries and args else None

    def _leave(self, module: nn.Module, args: Any, *rest: Any) -> Any:
        if not self._concerns(module):
            return None
        self._stack.pop()
        kwargs, output = rest if len(rest) == 2 else ({}, None)  # after an exception torch passes no kwargs
        if output is None:
            return None
        if self._points is not None:
            for point in self._points.get(module, ()):
                output = output if point.name == "embedding" else self._run.output_at(point, output)
            return output
        self._check_softmax(module, [*args, *kwargs.values()])
        if not self._stack:
            self.first = self.first or (Call(module, args, kwargs, output) if self._attended else None)
            self.calls += 1
        outermost = isinstance(module, _FUSED) and not any(isinstance(each, _FUSED) for each in self._stack)
        if outermost and not module.training:
            # Interception turns off their fused path, which rounds differently and zeroes padding.
            # They run again without it, so that the user gets the usual output.
            with self._unwatched():
                return module.forward(*args, **kwargs)
        return None

    def _check_softmax(self, module: nn.Module, inputs: list[Any]) -> None:
        """A softmax is a map of the tokens only if its last two axes are as long as the module's inputs."""
        lengths = {size for each in inputs if isinstance(each, Tensor) for size in each.shape[:2]}
        if (shape := self._softmaxes.pop(module, None)) and not set(shape[2:]) <= lengths:
            self.unreadable = (
                f"takes a softmax of shape {tuple(shape)}, which is not [batch, head, query, key]"
            )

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
        if not self._stack or self.first:
            return func(*args, **kwargs)
        if func is F.scaled_dot_product_attention or func is F.multi_head_attention_forward:
            with torch.set_grad_enabled(torch.is_grad_enabled() and self._points is not None):
                fused = func is F.scaled_dot_product_attention
                ours = self._attend(*args, **kwargs) if fused else self._look_inside(types, args, kwargs)
            return func(*args, **kwargs) if self._points is None else ours
        output = func(*args, **kwargs)
        if func in _SOFTMAXES and output.ndim == 4 and (module := self._attention_module()):
            self._softmaxes[module] = output.shape
            weights = output.detach().to("cpu", torch.float32, copy=True)
            site = self._run.site_of(self._caller())
            if self._run.observer:
                self._run.observer(site, PrecomputedWeights(weights, Mask.from_dense((weights > 0).any(1))))
        elif getattr(func, "__name__", "") == "flex_attention":
            self.unreadable = "calls flex_attention, whose scores are changed inside its kernel"
        return output

    def _look_inside(self, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Asked for no weights, nn.MultiheadAttention hands its q, k and v to the fused function."""
        self._cross = not (args[0].shape == args[1].shape and torch.equal(args[0], args[1]))
        # Dropout is off, so that no random numbers are used.
        quiet = kwargs | {"need_weights": False, "training": False}
        try:
            with self:
                return redispatch_function(F.multi_head_attention_forward, types, args, quiet)
        finally:
            self._cross = False

    def _attend(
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
    ) -> Tensor:
        q, k, v = (_with_heads(x.to(torch.float32, copy=True)) for x in (query, key, value))
        # torch's CausalBias is known by its method, since importing it imports the whole compiler.
        mask = getattr(attn_mask, "_materialize", lambda _: attn_mask)(q.device)
        if is_causal:  # torch counts it from the top left
            mask = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).tril()
        elif mask is not None and query.ndim == mask.ndim == 3:
            mask = mask[:, None]
        scale = q.shape[-1] ** -0.5 if scale is None else scale
        output = self._run.attend(self._caller(), q, k, v, scale=scale, causal=False, mask=mask)
        return output.reshape(*query.shape[:-1], -1).to(query.dtype)

    def _caller(self) -> Caller:
        self._attended = True
        return Caller(self._paths[self._stack[-1]], self._cross)

    def _attention_module(self) -> nn.Module | None:
        names = ((each, type(each).__name__.lower()) for each in reversed(self._stack[-2:]))
        return next((each for each, name in names if "attention" in name or "attn" in name), None)


def _with_heads(x: Tensor) -> Tensor:
    """Without a head axis there is one head; without a batch axis, one text."""
    return x[None, None] if x.ndim == 2 else x[:, None] if x.ndim == 3 else x.flatten(0, -4)
