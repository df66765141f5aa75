"""An experiment's file is its result as JSON."""

from typing import Any

import orjson
from pydantic import ValidationError

from headscope.model.circuits.results import Circuit
from headscope.model.errors import InputError
from headscope.model.examples.contributions import MeanContributions
from headscope.model.examples.heads import MeanAttention
from headscope.model.examples.sweep import MeanEffects

Experiment = MeanEffects | MeanContributions | MeanAttention | Circuit
MOST_PANELS = 6
_KINDS: dict[str, type[Experiment]] = {
    "sweep": MeanEffects,
    "contributions": MeanContributions,
    "heads": MeanAttention,
    "circuit": Circuit,
}


def opened(data: bytes, name: str = "This file") -> list[Experiment]:
    """A file holds one experiment, or a list of them."""
    try:
        found = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError:
        found = None
    if isinstance(found, list) and len(found) > MOST_PANELS:
        raise InputError(f"{name} holds a list of {len(found):,}. Give at most {MOST_PANELS} experiments.")
    return [_one(each, name) for each in (found if found and isinstance(found, list) else [found])]


def _one(found: Any, name: str) -> Experiment:
    if (format := isinstance(found, dict) and found.get("format")) != "headscope-experiment":
        scan = "A scan opens on the Corpus page's Roles tab."
        way_out = scan if format == "headscope-scan" else "Choose the .json file that Headscope wrote."
        raise InputError(f"{name} is not a saved experiment. {way_out}")
    if found.get("version") != 1 or (kind := _KINDS.get(str(found.get("experiment")))) is None:
        raise InputError(f"{name} was written by a newer Headscope. Upgrade to open it.")
    try:
        return kind.model_validate(found)
    except ValidationError as invalid:
        where = ".".join(map(str, invalid.errors()[0]["loc"][:2]))
        raise InputError(
            f"{name} is damaged{f' at “{where}”' * bool(where)}. Run the experiment again."
        ) from None
