"""The paper's positional encoding, with the two properties that make it useful."""

from typing import Annotated

import torch
from pydantic import Field

from headscope.model.analysis.registry import analysis
from headscope.model.builtin.transformer import waves
from headscope.model.schema import Matrix, Request, Result, Vector


class SinusoidProblem(Request):
    width: int = Field(ge=2, le=1024, multiple_of=2)
    positions: list[Annotated[float, Field(ge=-1e6, le=1e6)]] = Field(min_length=1, max_length=512)
    base: float = Field(10_000, ge=1, le=1e9)


class Sinusoids(Result):
    divisors: Vector
    """base^(2i / width) for each pair i. The first is 1, so the first pair turns fastest."""
    angles: Matrix
    """`[position][pair]`, in radians."""
    values: Matrix
    """`[position][dimension]`: each pair's sine, then its cosine."""
    similarity: Vector
    """The cosine similarity of each position's encoding with the first one's."""


@analysis("worked/sinusoids", example={"width": 4, "positions": [0, 1, 2]})
def sinusoids(request: SinusoidProblem) -> Sinusoids:
    """Sinusoidal positional encodings."""
    divisors = request.base ** (torch.arange(0, request.width, 2, dtype=torch.float64) / request.width)
    angles = torch.tensor(request.positions, dtype=torch.float64)[:, None] / divisors
    values = waves(angles)
    similarity = values @ values[0] / len(divisors)
    return Sinusoids(divisors=divisors, angles=angles, values=values, similarity=similarity)
