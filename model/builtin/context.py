"""What a built-in network's forward pass carries besides its tokens, and the one place where it attends."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from headscope.model.core.attention import attend, attend_additive
from headscope.model.core.points import Pass

Cache = dict[nn.Module, tuple[Tensor, Tensor]]  # what each layer keeps from one generated token to the next


@dataclass(frozen=True)
class Context:
    observed: Pass | None = None  # absent in training
    real: Tensor | None = None  # [batch, source token]: false on padding
    cache: Cache | None = None

    @property
    def offset(self) -> int:
        """How many tokens the cache already holds."""
        return self.observed.offset if self.observed else 0

    def attend(
        self,
        module: nn.Module,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        *,
        scale: float,
        causal: bool = False,
        w: Tensor | None = None,
    ) -> Tensor:
        """Each query's context, `[batch, head, query, dim]`. With `w`, the scores are additive."""
        # Padding is on the right, so a causal mask already hides it.
        mask = None if self.real is None or causal else self.real[:, None, None]
        if self.observed:  # a Pass makes the same calls, and records and edits them on the way
            return self.observed.attend(module, q, k, v, scale=scale, causal=causal, mask=mask, w=w)
        if causal:
            mask = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).tril()
        if w is not None:
            return attend_additive(q, k, v, w, scale=scale, mask=mask).context
        return attend(q, k, v, scale=scale, mask=mask).context
