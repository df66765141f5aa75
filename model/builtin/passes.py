"""What a forward pass carries besides its tokens, and the one place where the networks attend."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from headscope.model.core.attention import attend
from headscope.model.core.records import attend_additive
from headscope.model.core.tap import Tap

Cache = dict[nn.Module, tuple[Tensor, Tensor]]  # what each layer keeps from one generated token to the next


@dataclass(frozen=True)
class Pass:
    tap: Tap | None = None  # absent in training
    real: Tensor | None = None  # [batch, source token]: false on the padding of a training batch
    cache: Cache | None = None

    @property
    def offset(self) -> int:
        """How many tokens the cache already holds."""
        return self.tap.offset if self.tap else 0

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, *, scale: float, causal: bool = False, w: Tensor | None = None
    ) -> Tensor:
        """Each query's context, `[batch, head, query, dim]`. With `w`, the scores are additive."""
        if self.tap:  # the tap makes the same calls, and records and edits them on the way
            return self.tap(q, k, v, scale=scale, causal=causal, w=w)
        mask = None if self.real is None else self.real[:, None, None]
        if causal:  # padding comes last, so this hides it too
            mask = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).tril()
        if w is not None:
            return attend_additive(q, k, v, w, scale=scale, mask=mask).context
        return attend(q, k, v, scale=scale, mask=mask).context
