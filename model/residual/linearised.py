"""Make a pass linear in what is written to the residual stream, without changing any of its values.

Every norm's scale and every activation's gain is held at its value in this run. Gradient times activation then
splits any later number exactly among the writers, whatever the family of the model.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

TINY = 1e-12


class Linearised(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        # This multiplies every bias, so its gradient is their contribution.
        self.biases = torch.ones((), requires_grad=True)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        rule = _RULES.get(func.__name__)
        if rule is None or not any(map(_varies, args[:2])):
            return func(*args, **kwargs or {})
        return rule(self, func, *args, **kwargs or {})

    def _multiply(self, func: Any, first: Any, second: Any) -> Any:
        """Of two factors that both vary, the smaller, or else the second, is a scale or a gate."""
        if not (_varies(first) and _varies(second)):
            return func(first, second)
        return first.detach() * second if first.numel() < second.numel() else first * second.detach()

    def _divide(self, func: Any, first: Any, second: Any, **options: Any) -> Any:
        return func(first, second.detach() if _varies(second) else second, **options)

    def _activate(self, func: Any, x: Tensor, *args: Any, **options: Any) -> Tensor:
        value = x.detach().where(x.detach().abs() > TINY, TINY)
        gain: Tensor = func(value.clone(), *args, **options) / value
        return x * gain

    def _add(self, func: Any, first: Any, second: Any, **options: Any) -> Any:
        is_bias = (
            isinstance(second, Tensor)
            and not second.requires_grad
            and second.numel() == first.shape[-1:].numel()
        )
        return func(first, second * self.biases if is_bias else second, **options)

    def _linear(self, func: Any, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return self._biased(func(x, weight), bias)

    def _addmm(self, _func: Any, bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
        return self._biased(x @ weight, bias)

    def _layer_norm(
        self,
        _func: Any,
        x: Tensor,
        shape: Sequence[int],
        weight: Any = None,
        bias: Any = None,
        eps: float = 1e-5,
    ) -> Tensor:
        return self._biased(
            self._rms_norm(F.rms_norm, x - x.mean(-1, keepdim=True), shape, weight, eps), bias
        )

    def _rms_norm(
        self, _func: Any, x: Tensor, _shape: Sequence[int], weight: Any = None, eps: Any = None
    ) -> Tensor:
        scaled = x * (x.detach().square().mean(-1, keepdim=True) + (eps or torch.finfo(x.dtype).eps)).rsqrt()
        return scaled if weight is None else scaled * weight.detach()

    def _biased(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return x if bias is None else x + bias.detach() * self.biases


def _varies(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad and not isinstance(value, torch.nn.Parameter)


_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["mul", "__mul__"], Linearised._multiply),
    **dict.fromkeys(["div", "__truediv__"], Linearised._divide),
    **dict.fromkeys(["add", "add_", "__add__", "__iadd__"], Linearised._add),
    **dict.fromkeys(["gelu", "silu", "tanh"], Linearised._activate),
    "linear": Linearised._linear,
    "addmm": Linearised._addmm,
    "layer_norm": Linearised._layer_norm,
    "rms_norm": Linearised._rms_norm,
}
