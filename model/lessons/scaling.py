"""What the width of the keys does to a softmax, measured on random queries and keys."""

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.registry import analysis
from headscope.model.core.attention import attend
from headscope.model.schema import Index, Matrix, Request, Result, Vector

WIDTHS = [2**power for power in range(11)]
SAMPLES = 400


class ScalingProblem(Request):
    keys: int = Field(8, ge=2, le=32)
    seed: Index = 0


class Softmaxes(Result):
    """One entry for each width."""

    variance: Vector
    """Of the scores."""
    top_weight: Vector
    """A row's largest weight, on average."""
    gradient: Vector
    """The median over rows of the Frobenius norm of d weights / d scores."""
    example: Matrix
    """The weights of one row: the one whose largest weight is the median."""


class Scaling(Result):
    widths: list[int]
    samples: int
    unscaled: Softmaxes
    scaled: Softmaxes


@analysis("worked/scaling", example={"keys": 8})
def scaling(request: ScalingProblem) -> Scaling:
    """Variance, saturation and gradient against the keys' width, with and without the square root."""
    random = torch.Generator().manual_seed(request.seed)
    drawn = torch.randn(SAMPLES, 1 + request.keys, WIDTHS[-1], generator=random)
    q, k = drawn[:, :1], drawn[:, 1:]

    def measure(power: float) -> Softmaxes:
        steps = [attend(q[..., :d], k[..., :d], k, scale=d**power) for d in WIDTHS]
        scores = torch.stack([each.scores[:, 0] for each in steps])  # [width, sample, key]
        weights = torch.stack([each.weights[:, 0] for each in steps])
        top = weights.amax(-1)
        return Softmaxes(
            variance=scores.var((1, 2)),
            top_weight=top.mean(1),
            gradient=_jacobian(weights.double()).norm(dim=(2, 3)).median(1).values,
            example=weights[torch.arange(len(WIDTHS)), top.median(1).indices],
        )

    return Scaling(widths=WIDTHS, samples=SAMPLES, unscaled=measure(0), scaled=measure(-0.5))


def _jacobian(weights: Tensor) -> Tensor:
    return weights.diag_embed() - weights[..., :, None] * weights[..., None, :]
