"""Faster float32 linear layers on CPUs where oneDNN beats torch's default library.

The operators are private to torch, so they are used only where they exist and are faster,
and the check at load compares the result with the stock model.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.activations import GELUActivation, NewGELUActivation

from headscope.model.loading.linears import STOCK, matrix
from headscope.model.loading.mapped import releaser

FEW_ROWS, MANY_ROWS = 32, 384
# Each with oneDNN's name for its formula.
_GELUS: dict[type, str] = {GELUActivation: "none", NewGELUActivation: "tanh"}


class PackedLinear(nn.Module):
    """Holds its weight only in oneDNN's layout, so memory is not paid twice. It may apply a GELU as well."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, *, pack: bool = True, gelu: str | None = None
    ) -> None:
        super().__init__()
        self.weight = (
            torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous()) if pack else weight
        )
        self.bias = bias
        self.gelu = gelu

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return _linear(x, self.weight, self.bias, self.gelu)
        output: Tensor = _Differentiable.apply(x, self)
        output = output if self.bias is None else output + self.bias
        return F.gelu(output, approximate=self.gelu) if self.gelu else output


class _Differentiable(torch.autograd.Function):
    """oneDNN's operator has no backward pass of its own. The weights are frozen, so only the input needs one."""

    @staticmethod
    def forward(context: Any, x: Tensor, layer: PackedLinear) -> Tensor:
        context.layer = layer
        return _linear(x, layer.weight, None)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        gradient = gradients[0].contiguous()
        return fastest_product(gradient.shape[:-1].numel())(gradient, context.layer.weight.to_dense()), None


def fastest_product(rows: int) -> Callable[[Tensor, Tensor], Tensor]:
    """For `x @ weight` with a weight that is not packed, where oneDNN loses on some processors."""
    return _fastest_product(MANY_ROWS if rows > MANY_ROWS // 4 else FEW_ROWS) if is_faster() else torch.matmul


@cache
def _fastest_product(rows: int) -> Callable[[Tensor, Tensor], Tensor]:
    weight, x = torch.ones(2048, 768), torch.ones(rows, 2048)
    products: list[Callable[[Tensor, Tensor], Tensor]] = [torch.matmul, lambda x, w: _linear(x, w.T, None)]
    return min(products, key=lambda product: _best_time(lambda: product(x, weight)))


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: str | None = None) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(
        x, weight, bias, "gelu" if gelu else "none", [], gelu or ""
    )
    return output


@cache
def is_faster() -> bool:
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        return False
    # With AVX-512 it is faster on a sentence. On a long text it may only be level, so timing would reject it.
    if torch.cpu.get_capabilities().get("avx512_f"):
        return True
    # With AVX2 alone it wins on a sentence but loses on a long text, so it is judged on a long one.
    packed, x = PackedLinear(weight := torch.ones(768, 768), None), torch.ones(MANY_ROWS, 768)
    return _best_time(lambda: packed(x)) < 0.8 * _best_time(lambda: F.linear(x, weight))


@contextmanager
def finding_gelus(network: nn.Module) -> Iterator[dict[nn.Module, nn.Module]]:
    """Notes, during a pass, each linear layer whose output goes straight into a GELU."""
    gelus: dict[nn.Module, nn.Module] = {}
    latest: dict[int, tuple[nn.Module, Tensor]] = {}

    def note(module: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> None:
        if type(module) in _GELUS and id(args[0]) in latest:
            gelus[latest[id(args[0])][0]] = module
        latest.clear()
        if type(module) in STOCK:
            latest[id(output)] = module, output

    watched = [module for module in network.modules() if type(module) in (*STOCK, *_GELUS)]
    with ExitStack() as hooks:
        for module in watched:
            hooks.enter_context(module.register_forward_hook(note))
        yield gelus


def accelerate(network: nn.Module, gelus: dict[nn.Module, nn.Module]) -> None:
    release, fused = releaser(), set(gelus.values())
    if any(hasattr(each, "stored") for each in network.parameters()):
        return  # 16-bit weights are multiplied their own way
    embeddings = {
        module.weight.data_ptr() for module in network.modules() if isinstance(module, nn.Embedding)
    }
    # Leaves are not listed, so that each stock layer is freed as soon as it is replaced.
    for parent in [module for module in network.modules() if any(True for _ in module.children())]:
        for name, child in list(parent.named_children()):
            if type(child) in STOCK:
                weight, gelu = matrix(child), _GELUS.get(type(gelus.pop(child, None)))
                tied = weight.data_ptr() in embeddings  # packing it would make a second copy
                setattr(parent, name, PackedLinear(weight, child.bias, pack=not tied, gelu=gelu))  # type: ignore[arg-type]
                if not tied:
                    release(weight)
            elif child in fused:
                setattr(parent, name, nn.Identity())


def _best_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(15):  # on a busy machine, few are not interrupted
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
