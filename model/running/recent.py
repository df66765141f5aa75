"""A script's models by name or path, of which the last few stay loaded. The server has its own cache."""

import os
from functools import lru_cache
from pathlib import Path

from headscope.model.builtin import files
from headscope.model.builtin.shipped import SHIPPED, shipped
from headscope.model.loading.catalogue import full_name
from headscope.model.loading.devices import check_device
from headscope.model.loading.model import Model


def recent_model(source: str | Path) -> Model:
    if isinstance(source, str) and source in SHIPPED:
        return shipped(source)
    if (path := Path(source)).suffix == ".safetensors":
        return files.load(path.read_bytes(), path.stem)
    is_folder = isinstance(source, Path) or (path / "config.json").exists()
    check_device(device := os.environ.get("HEADSCOPE_DEVICE", "cpu"))
    return _load(path.resolve() if is_folder else full_name(str(source)), device)


@lru_cache(maxsize=2)
def _load(source: str | Path, device: str) -> Model:
    from headscope.model.loading.load import load  # imports transformers, which takes seconds

    return load(source, device=device)
