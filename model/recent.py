"""A script's models by name or path, of which the last few stay loaded. The server has its own cache."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

from headscope.model.builtin import files
from headscope.model.builtin.shipped import SHIPPED, shipped
from headscope.model.catalogue import full_name
from headscope.model.core.model import Model, ModelInfo
from headscope.model.errors import UnsupportedError
from headscope.model.loading.devices import check_device
from headscope.model.loading.sources import Source, source_of


def recent_model(source: str | Path) -> Model:
    if isinstance(source, str) and source in SHIPPED:
        return shipped(source)
    check_device(device := os.environ.get("HEADSCOPE_DEVICE", "cpu"))
    found = _source(source)
    return _load(found, _stamp(found), device)


def _source(name: str | Path) -> Source:
    def one(name: str | Path) -> str | Path:
        path = Path(name)
        is_here = isinstance(name, Path) or path.suffix == ".safetensors" or any(path.glob("*config.json"))
        return path.resolve() if is_here else full_name(str(name))

    return whole if isinstance(whole := one(name), Path) else source_of(str(name), one)


def model_behind(info: ModelInfo) -> Model:
    """The model of a Trace that was saved or pickled."""
    assert info.origin
    if not info.stamp:
        return recent_model(info.origin)
    if _stamp(_source(info.origin)) != info.stamp:
        raise UnsupportedError(
            f"{info.name} is no longer in {info.origin} as it was for this Trace. Run the text again."
        )
    return recent_model(info.origin)


def _stamp(path: Source) -> str:
    """A hash that changes when a local model's files do. It is empty for a model from the hub."""
    if not isinstance(path, Path) or not path.exists():
        return "".join(map(_stamp, path)) if isinstance(path, tuple) else ""
    patterns = ("*config.json", "tokenizer*", "model*.safetensors", "pytorch_model*", "adapter_model*")
    parts = [path] if path.is_file() else sorted(part for pattern in patterns for part in path.glob(pattern))
    state = [(part.name, part.stat().st_size, part.stat().st_mtime_ns) for part in parts]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


@lru_cache(maxsize=2)
def _load(source: Source, stamp: str, device: str) -> Model:
    model: Model
    if isinstance(source, Path) and source.suffix == ".safetensors":
        model = files.load(source.read_bytes(), source.stem)
    else:
        from headscope.model.loading.load import load  # imports transformers, which takes seconds

        model = load(source, device=device)
    for form in model.forms:
        form.origin, form.stamp = (
            "+".join(map(str, source)) if isinstance(source, tuple) else str(source),
            stamp,
        )
    return model
