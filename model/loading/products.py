"""For a model with attention code of its own: catch each layer's weights where they are multiplied by its values."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from headscope.model.core.model import StackSize
from headscope.model.core.points import Pass
from headscope.model.schema import Kind

_SOFTMAXES = (F.softmax, torch.softmax, Tensor.softmax)
_PRODUCTS = (torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.bmm, Tensor.bmm)


class Products(TorchFunctionMode):
    def __init__(self, run: Pass, kinds: Mapping[Kind, StackSize]) -> None:
        super().__init__()
        self._run, self._kinds = run, kinds
        self._rows = 0  # of the softmax that has not yet met its values

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _PRODUCTS and self._are_weights(args[0]):
            return self._mixed(*args).reshape(*args[0].shape[:-1], -1)
        if func is torch.einsum and len(args) == 3 and self._are_weights(args[1]):
            # With the weights as `bhqk`, the values are brought to `bhkd` and the result back from `bhqd`.
            own, values, result = args[0].replace("->", ",").replace(" ", "").split(",")
            (dim,) = set(values) - set(own)
            mixed = self._mixed(args[1], torch.einsum(f"{values}->{own[:2]}{own[3]}{dim}", args[2]))
            return torch.einsum(f"{own[:3]}{dim}->{result}", mixed)
        output = func(*args, **kwargs or {})
        if func in _SOFTMAXES and output.ndim > 2:
            self._rows = prod(output.shape[:-1])
        return output

    def _are_weights(self, given: Tensor) -> bool:
        return given.ndim > 2 and prod(given.shape[:-1]) == self._rows

    def _mixed(self, weights: Tensor, v: Tensor) -> Tensor:
        self._rows, run = 0, self._run
        site = run.site_of((run.stack, run.layer))
        if weights.ndim == 3:  # the batch and the heads share an axis
            heads = self._kinds[site.kind].heads_in(site.layer)
            weights, v = weights.unflatten(0, (-1, heads)), v.unflatten(0, (-1, heads))
        return run.mix(site, weights, v)
