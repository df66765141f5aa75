"""The one attention function. Every weight that Headscope computes comes from here."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Steps:
    """Each stage on the way to the weights, all `[..., head, query, key]`."""

    dot: Tensor
    scores: Tensor  # scaled, capped and biased; the mask comes after
    weights: Tensor
    v: Tensor

    @property
    def context(self) -> Tensor:
        """The weighted sum of values, `[..., head, query, dim]`."""
        return _grouped_matmul(self.weights, self.v)


def attend(
    q: Tensor,  # [..., head, query, dim]
    k: Tensor,  # [..., key_head, key, dim]; several heads may share one key head
    v: Tensor,  # [..., key_head, key, dim]
    *,
    scale: float | Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,  # true where attention is allowed
    softcap: float | None = None,
    sinks: Tensor | None = None,  # [head]: a score that joins the softmax but belongs to no key
) -> Steps:
    dot = _grouped_matmul(q, k.mT)
    scores = dot * scale
    if softcap is not None:
        scores = softcap * torch.tanh(scores / softcap)
    if bias is not None:
        scores = scores + bias

    # -inf, not a large number: real scores go below -100,000.
    masked = scores if mask is None else scores + torch.where(mask, 0.0, -torch.inf)
    if sinks is None:
        weights = masked.softmax(-1)
    else:
        column = sinks[:, None, None].expand(*masked.shape[:-1], 1)
        weights = torch.cat([masked, column], -1).softmax(-1)[..., :-1]

    # A query that may see nothing attends to nothing; its softmax alone would be NaN.
    if mask is not None and not (sees := mask.any(-1, keepdim=True)).all():
        weights = torch.where(sees, weights, 0.0)
    return Steps(dot, scores, weights, v)


def _grouped_matmul(per_head: Tensor, per_key_head: Tensor) -> Tensor:
    """Heads that share a key head are stacked as extra rows, so keys and values are never copied."""
    stacked = per_head.reshape(*per_head.shape[:-3], per_key_head.shape[-3], -1, per_head.shape[-1])
    return (stacked @ per_key_head).reshape(*per_head.shape[:-1], -1)
