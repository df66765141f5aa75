"""What a model was given of a picture or a clip, after its own cropping, scaling and padding."""

from typing import Annotated

from pydantic import WithJsonSchema
from torch import Tensor

from headscope.model.schema import Indices, Result, Spans, nested


class SeenPicture(Result):
    pixels: Annotated[Tensor, WithJsonSchema(nested(3, "integer"))]
    """`[row][column][red, green, blue]`, from 0 to 255."""
    grid: tuple[int, int]
    """Patches down and across. They are the last tokens, row by row."""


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
