"""What a model was given of a picture or a clip, after its own cropping, scaling and padding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import torch
from pydantic import WithJsonSchema
from torch import Tensor

from headscope.model.schema import Indices, Matrix, Result, Spans, nested


class Layout(NamedTuple):
    """How a model cuts a picture or a clip into tokens."""

    patch: int = 0  # pixels on a side
    leading: tuple[str, ...] = ()  # the labels of the tokens before the patches
    trailing: tuple[str, ...] = ()
    convolutions: tuple[
        tuple[int, int], ...
    ] = ()  # the width and stride of each that turns samples into frames

    def labels(self, height: int, width: int) -> list[str]:
        """Of a picture's tokens."""
        rows, columns = range(height // self.patch), range(width // self.patch)
        return [*self.leading, *(f"r{row}c{column}" for row in rows for column in columns), *self.trailing]

    def frames(self, samples: int) -> int:
        for width, stride in self.convolutions:
            samples = (samples - width) // stride + 1
        return samples


@dataclass(frozen=True, eq=False)
class Picture:
    """What an image-text model is given beside its tokens."""

    inputs: Mapping[str, Tensor]  # from its processor
    marks: Mapping[str, Tensor]  # for each input with a flag on every token, the token ids that it flags
    placeholder: str  # what stands for the picture in a prompt
    expansion: str  # the tokens that take its place
    shift: int = 0  # what is added to a later token's index to give its position
    end: int = 0  # the index after its last token
    encoded: tuple[Tensor | None, ...] = ()  # the vision tower's output, once that has run


class Regions(NamedTuple):
    """Boxes, `[token, 4]`, as in SeenPicture."""

    patches: Tensor  # of the vision tower's tokens
    tokens: Tensor  # of the picture's tokens in the text
    token_id: int | None
    reduced: tuple[int, int] | None  # the size to which the picture was first reduced, if it was


class SeenPicture(Result):
    pixels: Annotated[Tensor, WithJsonSchema(nested(3, "integer"))]
    """`[row][column][red, green, blue]`, from 0 to 255."""
    grid: tuple[int, int]
    """Patches down and across."""
    boxes: Matrix | None = None
    """`[token][left, top, right, bottom]` for the encoder's tokens, as shares of `pixels`. All four are 0 for a
    token that stands for no part of the picture."""
    text_boxes: Matrix | None = None
    """The same for the tokens of an image-text model's text."""

    def boxes_of(self, tokens: int) -> Tensor:
        """`boxes`. A Trace that was stored without them has its patches as its last tokens."""
        if self.boxes is not None:
            return self.boxes
        boxes = grid_boxes(*self.grid)
        return torch.nn.functional.pad(boxes, (0, 0, tokens - len(boxes), 0))


class SeenClip(Result):
    spectrogram: Spans
    """`[mel band][step]` over the clip itself, from 0 to 255."""
    samples: Indices
    """Mono, 16-bit."""
    rate: int
    frame_seconds: float
    """What one token covers."""
    frames: int
    """The tokens that hold the clip; the rest are padding, and are marked `special`."""


def grid_boxes(rows: int, columns: int) -> Tensor:
    """The boxes of a whole grid of patches, row by row."""
    corners = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1)
    return torch.cat([corners, corners + 1], 1) / torch.tensor([columns, rows] * 2)
