"""A Trace as one safetensors file. Everything but its tensors is JSON in the metadata entry `headscope`."""

from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any

import orjson
import safetensors.torch
import torch
from pydantic import BaseModel, TypeAdapter
from safetensors import SafetensorError
from torch import Tensor

from headscope.model.core.media import Media
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.running.predict import prediction_of

FORMAT = 1


def to_bytes(trace: Trace) -> bytes:
    tensors: dict[int, Tensor] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors.setdefault(id(value), value)
            return {"$tensor": list(tensors).index(id(value))}
        if is_dataclass(value):
            return {each.name: getattr(value, each.name) for each in fields(value)}
        return vars(value) if isinstance(value, BaseModel) else None

    file = trace.input.file and torch.frombuffer(bytearray(trace.input.file.data), dtype=torch.uint8)
    whole = {
        "trace_format": FORMAT,
        "trace": replace(trace, prediction=prediction_of(trace), streams={}, get_model=None),
        "file": file,
    }
    header = orjson.dumps(whole, plain, orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_NON_STR_KEYS)
    # Copies, since safetensors refuses tensors that share memory.
    copies = {
        str(n): each.clone(memory_format=torch.contiguous_format) for n, each in enumerate(tensors.values())
    }
    return safetensors.torch.save(copies, {"headscope": header.decode()})


def from_bytes(data: bytes) -> Trace:
    """The Trace without its model."""
    try:
        tensors = safetensors.torch.load(data)
        header = orjson.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        whole = _with_tensors(orjson.loads(header["__metadata__"]["headscope"]), tensors)
        trace = _reader().validate_python(whole["trace"]) if whole["trace_format"] == FORMAT else None
    except SafetensorError, ValueError, KeyError, TypeError:
        raise InputError("This file is not a whole Trace. Choose one that Trace.save wrote.") from None
    if trace is None:
        raise InputError("This Trace was saved by a newer Headscope. Upgrade to open it.")
    file = None if whole["file"] is None else Media.of(whole["file"].numpy().tobytes())
    return replace(trace, input=trace.input.holding(file))


@cache
def _reader() -> TypeAdapter[Trace]:
    return TypeAdapter(Trace)


def _with_tensors(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, list):
        return [_with_tensors(each, tensors) for each in value]
    if not isinstance(value, dict):
        return value
    if "$tensor" in value:
        return tensors[str(value["$tensor"])]
    return {name: _with_tensors(each, tensors) for name, each in value.items()}
