"""Changes to what a model computes. They live in the request, so they cannot outlast it."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from headscope.model.schema import Index, Kind, Request, TokenOf


class HeadEdit(Request):
    kind: Kind | None = None
    """By default the model's first."""
    layer: Index | None = None
    """By default every layer."""
    head: Index | None = None
    """By default every head."""

    def applies(self, kind: Kind, layer: int) -> bool:
        return self.kind == kind and self.layer in (None, layer)

    def chosen(self, heads: int) -> Tensor:
        return torch.tensor([self.head in (None, head) for head in range(heads)])


class Silence(HeadEdit):
    """Replace a head's output with zeros, or with its mean over the positions of the unedited run."""

    type: Literal["silence"] = "silence"
    method: Literal["zero", "mean"] = "zero"


class PatchFrom(HeadEdit):
    """Give a head the output that it has on another text, token for token."""

    type: Literal["patch"] = "patch"
    text: str = Field(min_length=1, max_length=50_000)
    """It must have as many tokens as the text that is run."""


class Block(HeadEdit):
    """Forbid each of the `query` tokens to attend to any of the `key` tokens."""

    type: Literal["block"] = "block"
    query: Annotated[tuple[Index, ...], TokenOf("queries", many=True)] = Field(min_length=1)
    key: Annotated[tuple[Index, ...], TokenOf("keys", many=True)] = Field(min_length=1)

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return ~(torch.isin(query, torch.tensor(self.query)) & torch.isin(key, torch.tensor(self.key)))


class ForceMask(HeadEdit):
    """Apply a mask on top of the model's own."""

    type: Literal["mask"] = "mask"
    shape: Literal["causal", "window", "padding"]
    size: Index | None = None
    """`window`: how far a query sees to either side. `padding`: how many keys, from the first, are real."""

    @model_validator(mode="after")
    def _has_size(self) -> Self:
        if self.shape != "causal" and self.size is None:
            raise ValueError(f"a {self.shape} mask needs a size")
        return self

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        if self.size is None or self.shape == "causal":
            return key <= query
        return (key - query).abs() <= self.size if self.shape == "window" else key < self.size


class Rescale(HeadEdit):
    """Multiply the dot products by `value` in place of the model's own scale; 1 removes the scaling."""

    type: Literal["scale"] = "scale"
    value: float = Field(ge=0, le=1000)


class PositionsOff(Request):
    """Take away the table, the rotation or the bias that tells the model where each token is."""

    type: Literal["positions_off"] = "positions_off"
    kind: Literal["encoder", "decoder"] | None = None
    """By default the whole model."""


Edit = Annotated[
    Silence | PatchFrom | Block | ForceMask | Rescale | PositionsOff, Field(discriminator="type")
]


@dataclass(frozen=True, eq=False)
class Patch:
    """Another output for some heads."""

    heads: Tensor  # [head]: true where the output is replaced
    values: Tensor  # [head, query, dim], or what broadcasts to it
    by_position: bool = False  # then tokens past the last of `values`, such as generated ones, keep their own

    def __call__(self, output: Tensor, positions: Tensor) -> Tensor:
        replaced, values = self.heads[:, None, None], self.values
        if self.by_position:
            replaced = replaced & (positions < values.shape[1])[:, None]
            values = values[:, positions.clamp(max=values.shape[1] - 1)]
        return torch.where(replaced.to(output.device), values.to(output), output)


def one_or_all(head: int | None) -> slice:
    return slice(None) if head is None else slice(head, head + 1)
