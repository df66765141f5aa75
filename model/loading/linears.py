"""transformers' linear layers, and a faster way to run them on a few tokens with torch's own operators."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

STOCK = (nn.Linear, Conv1D)
MOST_ROWS = 256  # past this, torch's own way of sharing a product among threads is as fast
FEWEST_WEIGHTS = 1 << 16  # a smaller layer takes less time than splitting it does


def matrix(linear: nn.Module) -> Tensor:
    """The `[out, in]` weight of a stock or a packed layer."""
    weight = linear.weight.clone() if hasattr(linear.weight, "stored") else linear.weight  # type: ignore[operator]
    assert isinstance(weight, Tensor)
    return weight.T if isinstance(linear, Conv1D) else weight.to_dense()


def speed_up(network: nn.Module) -> None:
    """The modules and their weights stay as they are; only `forward` is replaced."""
    splits = torch.backends.mkl.is_available() and "AMD" in torch.cpu.get_capabilities()["cpu_name"]
    for module in network.modules():
        if type(module) is NewGELUActivation:  # GPT-2 spells out in eight operations what torch does in one
            module.forward = partial(F.gelu, approximate="tanh")  # type: ignore[method-assign]
        elif splits and type(module) in STOCK and _is_worth_splitting(module.weight):
            module.forward = partial(_forward, module)


def _is_worth_splitting(weight: Any) -> bool:
    return bool(weight.is_cpu and weight.numel() >= FEWEST_WEIGHTS and not hasattr(weight, "stored"))


def _forward(linear: Any, x: Tensor) -> Tensor:
    threads = torch.get_num_threads()
    if threads == 1 or not 0 < x.shape[:-1].numel() <= MOST_ROWS:
        stock: Tensor = type(linear).forward(linear, x)
        return stock
    return split_linear(x, matrix(linear), linear.bias, threads)


def split_linear(x: Tensor, weight: Tensor, bias: Tensor | None, parts: int) -> Tensor:
    """`F.linear` as a batch of products, each for a part of the outputs.

    On an AMD processor, MKL shares a product of few rows badly among its threads, but it shares a batch well.
    """
    rows, even = x.reshape(-1, x.shape[-1]), len(weight) - len(weight) % parts
    products = torch.bmm(rows.expand(parts, -1, -1), weight[:even].unflatten(0, (parts, -1)).mT)
    rest = [F.linear(rows, weight[even:])] if even < len(weight) else []
    output = torch.cat([*products, *rest], 1)
    return (output if bias is None else output.add_(bias)).view(*x.shape[:-1], -1)
