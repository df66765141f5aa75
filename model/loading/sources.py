"""Where a model comes from: a hub name, a folder, or a model and an adapter."""

from collections.abc import Callable
from pathlib import Path

from headscope.model.catalogue import full_name

Source = str | Path | tuple[str | Path, str | Path]


def name_of(source: Source) -> str:
    if isinstance(source, tuple):
        return "+".join(map(name_of, source))
    return source.resolve().name if isinstance(source, Path) else full_name(source)


def source_of(name: str, one: Callable[[str], str | Path]) -> Source:
    """`one` says where a name without an adapter leads."""
    model, plus, adapter = name.rpartition("+")
    return (one(model), one(adapter)) if plus else one(name)
