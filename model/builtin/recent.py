"""A script's models by name or path: built-in ones, saved ones, and any that `loading` can fetch."""

from pathlib import Path

from headscope.model.builtin import files
from headscope.model.builtin.shipped import SHIPPED, shipped
from headscope.model.loading.model import Model


def recent_model(source: str | Path) -> Model:
    if isinstance(source, str) and source in SHIPPED:
        return shipped(source)
    if (path := Path(source)).suffix == ".safetensors":
        return files.load(path.read_bytes(), path.stem)

    from headscope.model.loading import recent  # imports transformers, which takes seconds

    return recent.recent_model(source)
