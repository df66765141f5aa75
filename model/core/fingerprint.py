"""Tell whether a user's own module has been trained or changed since Headscope last saw it."""

import torch
from torch import nn

from headscope.model.errors import UnsupportedError

Fingerprint = list[tuple[int, int, str]]


def fingerprint(module: nn.Module) -> Fingerprint:
    """A change made through `.data` does not count as a version, so the weights are summed as well."""
    return [
        (each.data_ptr(), each._version, float(each.detach().sum(dtype=torch.float32)).hex())
        for each in module.parameters()
    ]


def check_unchanged(name: str, module: nn.Module, earlier: Fingerprint) -> None:
    if fingerprint(module) != earlier:
        raise UnsupportedError(
            f"The weights of {name} have changed since this Trace was made, so it cannot be run again as it was. "
            "Make a new Trace."
        )
