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


def recent_model(source: str | Path) -> Model:
    if isinstance(source, str) and source in SHIPPED:
        return shipped(source)
    check_device(device := os.environ.get("HEADSCOPE_DEVICE", "cpu"))
    path = Path(source)
    if isinstance(source, Path) or path.suffix == ".safetensors" or (path / "config.json").exists():
        return _load(path.resolve(), _stamp(path), device)
    return _load(full_name(source), "", device)


def model_behind(info: ModelInfo) -> Model:
    """The model of a Trace that was saved or pickled."""
    assert info.origin
    if not info.stamp:
        return recent_model(info.origin)
    if not (path := Path(info.origin)).exists() or _stamp(path) != info.stamp:
        raise UnsupportedError(
            f"{info.name} is no longer in {path} as it was for this Trace. Run the text again."
        )
    return recent_model(path)


def _stamp(path: Path) -> str:
    """Changes when other weights are saved there."""
    patterns = ("*config.json", "tokenizer*", "model*.safetensors", "pytorch_model*")
    parts = [path] if path.is_file() else sorted(part for pattern in patterns for part in path.glob(pattern))
    state = [(part.name, part.stat().st_size, part.stat().st_mtime_ns) for part in parts]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


@lru_cache(maxsize=2)
def _load(source: str | Path, stamp: str, device: str) -> Model:
    model: Model
    if isinstance(source, Path) and source.suffix == ".safetensors":
        model = files.load(source.read_bytes(), source.stem)
    else:
        from headscope.model.loading.load import load  # imports transformers, which takes seconds

        model = load(source, device=device)
    model.origin, model.stamp = str(source), stamp
    return model
