"""Keep weights in the 16 bits in which they were stored, and compute with them in float32.

Widening is exact, so the numbers are those of the float32 model in half its memory.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, Self

import psutil
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.utils._pytree import tree_map_only

from headscope.model.loading import onednn

aten = torch.ops.aten
HALVES = {"BF16": torch.bfloat16, "F16": torch.float16}
_VIEWS = (aten.t, aten.transpose, aten.select, aten.slice, aten.view, aten.unsqueeze, aten.detach, aten.alias)
_LOOKUPS = (aten.embedding, aten.index, aten.index_select)


class HalfWeight(Tensor):
    """A float32 tensor to the model, which widens only the part that an operation reads."""

    stored: Tensor

    @staticmethod
    def __new__(cls, stored: Tensor) -> Self:
        with torch.inference_mode(stored.is_inference()):  # a view must be of the same sort as its base
            weight: Self = Tensor._make_wrapper_subclass(
                cls, stored.shape, stored.stride(), dtype=torch.float32, device=stored.device
            )
        weight.stored = stored
        return weight

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs, operation, (first, *rest) = kwargs or {}, func.overloadpacket, args
        if operation in _VIEWS:
            return cls(func(first.stored, *rest, **kwargs))
        if operation in _LOOKUPS and isinstance(first, cls):
            return func(first.stored, *rest, **kwargs).float()
        if operation in (aten.mm, aten.addmm) and isinstance(args[-1], cls) and not kwargs:
            product = _product(args[-2], args[-1].stored)
            return product if operation is aten.mm else product.add_(first)
        if (result := func.decompose(*args, **kwargs)) is not NotImplemented:  # such as `linear` into `addmm`
            return result
        args, kwargs = tree_map_only(cls, lambda weight: weight.stored.float(), (args, kwargs))
        return func(*args, **kwargs)


def _product(x: Tensor, weight: Tensor) -> Tensor:
    """`[row, in] @ [in, out]`, a few columns at a time. For few rows they are few enough to stay in the cache."""
    cells = (1 << 19 if len(x) <= 4 else 1 << 22) if x.is_cpu else 1 << 26
    blocks = weight.split(max(1, cells // len(weight)), 1)
    buffer = torch.empty_like(blocks[0], dtype=torch.float32)
    multiply = onednn.fastest_product(len(x)) if x.is_cpu else torch.matmul
    return torch.cat([multiply(x, buffer[:, : each.shape[1]].copy_(each)) for each in blocks], 1)


def is_needed(parameters: int, max_bytes: int | None) -> bool:
    """Whether float32 weights would take more than half of the memory that there is for them."""
    free = psutil.virtual_memory().available
    return 4 * parameters > min(max_bytes or free, free) / 2


def stored_type(folder: Path) -> tuple[torch.dtype, int] | None:
    """The 16-bit type of a checkpoint's matrices, and the size of its largest tensor of another type."""
    sizes: list[tuple[str, int]] = []
    for path in folder.glob("model*.safetensors"):
        with safe_open(path, "pt") as file:
            parts = map(file.get_slice, file.keys())
            sizes += [(part.get_dtype(), prod(part.get_shape())) for part in parts]
    totals = Counter[str]()
    for name, size in sizes:
        totals[name] += size
    if not totals or (usual := totals.most_common(1)[0][0]) not in HALVES:
        return None
    return HALVES[usual], max((size for name, size in sizes if name != usual and "F" in name), default=0)


@contextmanager
def loading_as(dtype: torch.dtype, larger_than: int) -> Iterator[None]:
    """transformers gives each weight the type of its empty parameter, and leaves all else in float32."""

    def narrowed(_module: nn.Module, _name: str, empty: nn.Parameter) -> nn.Parameter | None:
        fits = (
            empty.is_meta and empty.dtype == torch.float32 and empty.ndim > 1 and empty.numel() > larger_than
        )
        return nn.Parameter(empty.to(dtype)) if fits else None

    with register_module_parameter_registration_hook(narrowed):  # type: ignore[arg-type]
        yield


def present_as_float32(network: nn.Module) -> None:
    wrapped: dict[nn.Parameter, nn.Parameter] = {}  # tied weights stay one
    for module in network.modules():
        for name, weight in list(module.named_parameters(recurse=False, remove_duplicate=False)):
            if weight.dtype in HALVES.values():
                new = wrapped.setdefault(weight, nn.Parameter(HalfWeight(weight.data), requires_grad=False))
                setattr(module, name, new)


def bytes_held(network: nn.Module) -> int:
    return sum(int(getattr(each, "stored", each).nbytes) for each in network.parameters())
