"""The one attention function. Every weight that Headscope computes comes from here."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

BAND = 64  # rows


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
        return grouped_matmul(self.weights, self.v)


def attend(
    q: Tensor,  # [..., head, query, dim]
    k: Tensor,  # [..., key_head, key, dim]; several heads may share one key head
    v: Tensor,  # [..., key_head, key, dim]
    *,
    scale: float | Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,  # true where attention is allowed
    open_keys: int = 0,  # leading keys that every query sees, which the mask then leaves out
    softcap: float | None = None,
    sinks: Tensor | None = None,  # [head]: a score that joins the softmax but belongs to no key
) -> Steps:
    dot = grouped_matmul(q, k.mT)
    scores = dot * scale
    if softcap is not None:
        scores = softcap * torch.tanh(scores / softcap)
    if bias is not None:
        scores = scores + bias

    # -inf, not a large number: real scores go below -100,000.
    masked = scores if mask is None else scores[..., open_keys:] + torch.where(mask, 0.0, -torch.inf)
    if open_keys:
        masked = torch.cat([scores[..., :open_keys], masked], -1)
    if sinks is None:
        weights = masked.softmax(-1)
    else:
        column = sinks[:, None, None].expand(*masked.shape[:-1], 1)
        weights = torch.cat([masked, column], -1).softmax(-1)[..., :-1]

    # A query that may see nothing attends to nothing; its softmax alone would be NaN.
    if mask is not None and not open_keys and not (sees := mask.any(-1, keepdim=True)).all():
        weights = torch.where(sees, weights, 0.0)
    return Steps(dot, scores, weights, v)


def fused(
    q: Tensor, k: Tensor, v: Tensor, *, scale: float, causal: bool, mask: Tensor | None = None
) -> Tensor:
    """The context alone, by torch's kernel, which never holds the weights. There is a batch axis first.

    Where a causal layer has fewer queries than keys, they are those of the last tokens.
    """
    if (extra := v.shape[-1] - q.shape[-1]) > 0:  # the kernel takes only equal widths
        q, k = F.pad(q, (0, extra)), F.pad(k, (0, extra))
    kernel = partial(F.scaled_dot_product_attention, scale=scale, enable_gqa=True)
    count, earlier = q.shape[2], k.shape[2] - q.shape[2]
    if count == 1 and causal and earlier:  # as rows, the heads that share a key head read it only once
        return kernel(q.reshape(*k.shape[:2], -1, q.shape[-1]), k, v).reshape(*q.shape[:-1], -1)
    if not (causal and (earlier or (q.is_cpu and 2 * BAND < count <= 1024))):
        return kernel(q, k, v, attn_mask=mask, is_causal=causal)
    # The CPU's kernel skips blocked keys only 512 at a time. Bands of rows save a third of its time.
    bands, size = [], BAND if k.shape[2] <= 1024 else 4 * BAND
    for first in range(0, count, size):
        rows = q[:, :, first : first + size]
        stop = earlier + first + rows.shape[2]
        blocked = q.new_full((rows.shape[2], stop), -torch.inf).triu_(earlier + first + 1)
        bands.append(kernel(rows, k[:, :, :stop], v[:, :, :stop], attn_mask=blocked))
    return torch.cat(bands, 2)


def grouped_matmul(per_head: Tensor, per_key_head: Tensor) -> Tensor:
    """Heads that share a key head are stacked as extra rows, so keys and values are never copied."""
    stacked = per_head.reshape(*per_head.shape[:-3], per_key_head.shape[-3], -1, per_head.shape[-1])
    return (stacked @ per_key_head).reshape(*per_head.shape[:-1], -1)


def mix(q: Tensor, k: Tensor) -> Tensor:
    """tanh(q + k) for every pair, `[..., query, key, dim]`."""
    return torch.tanh(q[..., :, None, :] + k[..., None, :, :])


def attend_additive(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, *, scale: float | Tensor, mask: Tensor | None
) -> Steps:
    """A score w · tanh(q + k) is a dot product too, so `attend` computes it. Shapes are as there, for one head.

    Each query stands in for a head, in which `w` meets that query's own keys.
    """
    keys = mix(q, k).squeeze(-4)
    mask = None if mask is None else mask.transpose(-3, -2)
    steps = attend(w.expand(*keys.shape[:-2], 1, -1), keys, v, scale=scale, mask=mask)
    dot, scores, weights = (each.transpose(-3, -2) for each in (steps.dot, steps.scores, steps.weights))
    return Steps(dot, scores, weights, v)
