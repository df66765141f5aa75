"""A trained model as one safetensors file, with its card as JSON in the metadata entry `headscope`."""

import hashlib
import json
import re

import orjson
import safetensors.torch
import torch
from safetensors import SafetensorError

from headscope.model.builtin.served import Builtin, Card, Network, build, serve
from headscope.model.errors import InputError

FORMAT = 1
MAX_BYTES = 5_000_000
MAX_HEADER_BYTES = 100_000


def save(card: Card, network: Network) -> bytes:
    header = json.dumps({"format": FORMAT, "card": card.model_dump()})
    return safetensors.torch.save(network.state_dict(), {"headscope": header})


def name_of(file: bytes) -> str:
    """A hash of the contents, so that a link works again once the same file is uploaded."""
    return f"trained-{hashlib.sha256(file).hexdigest()[:16]}"


def is_name(name: str) -> bool:
    return re.fullmatch(r"trained-[0-9a-f]{16}", name) is not None


def read_card(file: bytes) -> Card:
    if len(file) > MAX_BYTES:
        raise _refused(f"is larger than {MAX_BYTES // 10**6} MB, which no built-in model is")
    try:
        header = orjson.loads(file[8 : 8 + min(int.from_bytes(file[:8], "little"), MAX_HEADER_BYTES)])
        saved = orjson.loads(header["__metadata__"]["headscope"])
        version = int(saved["format"])
        if version == FORMAT:
            return Card.model_validate(saved["card"])
    except ValueError, KeyError, TypeError:
        raise _refused("is not a model saved by Headscope") from None
    raise InputError(
        f"This model is saved in format {version} and this Headscope reads format {FORMAT}. "
        "Open it with the version that saved it, or train it again."
    )


def load(file: bytes, name: str | None = None) -> Builtin:
    card = read_card(file)
    try:
        network, weights = build(card), safetensors.torch.load(file)
        network.load_state_dict(weights)
    except SafetensorError, RuntimeError, KeyError:
        raise _refused("is damaged: its weights are not those that its header describes") from None
    if not all(torch.isfinite(each).all() for each in network.parameters()):
        raise _refused("holds weights that are not finite numbers")
    return serve(name or name_of(file), card, network.requires_grad_(False))


def _refused(cause: str) -> InputError:
    return InputError(f"This file {cause}. Choose one downloaded from the Train page.")
