"""Faster float32 linear layers on CPUs where oneDNN beats torch's default library.

The operators are private to torch, so they are used only where they exist and measure faster,
and the check at load compares the result with the stock model.
"""

import time
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from headscope.model.loading.mapped import releaser


class PackedLinear(nn.Module):
    """Holds its weight only in oneDNN's layout, so memory is not paid twice."""

    def __init__(self, weight: Tensor, bias: Tensor | None, *, pack: bool = True) -> None:
        super().__init__()
        self.weight = (
            torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous()) if pack else weight
        )
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return output


@cache
def is_faster() -> bool:
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        return False
    weight, x = torch.ones(2048, 768), torch.ones(64, 768)
    packed = PackedLinear(weight, None)
    return _best_time(lambda: packed(x)) < 0.9 * _best_time(lambda: F.linear(x, weight))


def accelerate(network: nn.Module) -> None:
    release = releaser()
    embeddings = {
        module.weight.data_ptr() for module in network.modules() if isinstance(module, nn.Embedding)
    }
    # Leaves are not listed, so that each stock layer is freed as soon as it is replaced.
    for parent in [module for module in network.modules() if any(True for _ in module.children())]:
        for name, child in list(parent.named_children()):
            if type(child) in (nn.Linear, Conv1D):
                weight = matrix(child)
                tied = weight.data_ptr() in embeddings  # packing it would make a second copy
                setattr(parent, name, PackedLinear(weight, child.bias, pack=not tied))  # type: ignore[arg-type]
                release(weight)
            elif type(child) is NewGELUActivation:  # the same formula, in one pass over memory, not eight
                setattr(parent, name, nn.GELU("tanh"))


LINEAR = (nn.Linear, Conv1D, PackedLinear)


def matrix(linear: nn.Module) -> Tensor:
    """The `[out, in]` weight of any of the LINEAR layers."""
    weight = linear.weight
    assert isinstance(weight, Tensor)
    return weight.T if isinstance(linear, Conv1D) else weight.to_dense()


def _best_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
