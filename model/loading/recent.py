"""Keeps a script's last few models loaded between calls. The server has its own cache."""

import os
from functools import lru_cache
from pathlib import Path

from headscope.model.loading.catalogue import full_name
from headscope.model.loading.devices import check_device
from headscope.model.loading.load import load
from headscope.model.loading.model import Model

_load = lru_cache(maxsize=2)(load)


def recent_model(source: str | Path) -> Model:
    is_folder = isinstance(source, Path) or (Path(source) / "config.json").exists()
    check_device(device := os.environ.get("HEADSCOPE_DEVICE", "cpu"))
    return _load(Path(source).resolve() if is_folder else full_name(str(source)), device=device)
