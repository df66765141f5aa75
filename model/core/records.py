"""What a Trace keeps of one attention layer."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.core.attention import Steps, attend, attend_additive, fused, grouped_matmul
from headscope.model.core.edits import Block, ForceMask, Patch, one_or_all
from headscope.model.core.masks import Bias, Mask

BLOCK_CELLS = 1 << 19  # weights computed at a time: few enough to stay in the processor's cache
LONG_KEYS = 512
ALL = slice(None)


class Record(ABC):
    """Gives any rows of one layer's weights. `head=None` means every head."""

    mask: Mask

    @property
    @abstractmethod
    def heads(self) -> int: ...

    @abstractmethod
    def weights(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        """`[head, row, key]`. `cols` must cover all that these rows may see."""

    def reached(self, head: int | None, rows: Tensor) -> Tensor:
        """The weights, cut off after the last key that these rows may see: half the work in a decoder."""
        return self.weights(head, rows, slice(self.mask.reach(rows).stop))

    def allowed(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        """`[head, row, key]`, with a single head where all share one mask."""
        return self.mask.cells(rows, torch.arange(self.mask.keys)[cols]).unsqueeze(-3)

    def item(self, index: int, rows: Tensor | None = None, cols: Tensor | None = None) -> Self:
        """One row of a pass's batch. `rows` and `cols` are its tokens, where the rest are padding."""
        return self

    def kept(self) -> Self:
        """As it is stored once the pass is over."""
        return self

    def mask_key(self, head: int | None) -> Hashable:
        """Equal wherever `allowed` gives the same answer, so that callers need ask only once."""
        return self.mask

    def blocks(self, rows: Tensor, heads: int | None = None) -> Sequence[Tensor]:
        """`rows` in pieces small enough to ask for, so that no full matrix is ever held."""
        return torch.split(rows, max(16, BLOCK_CELLS // ((heads or self.heads) * self.mask.keys)))


@dataclass(frozen=True, eq=False)
class PrecomputedWeights(Record):
    """From a model that hands out only its weights."""

    values: Tensor  # [head, query, key]; where it was captured, a batch axis comes first
    mask: Mask

    @classmethod
    def of(cls, weights: Tensor) -> Self:
        return cls(weights.cpu(), Mask.of_weights(weights))

    @property
    def heads(self) -> int:
        return self.values.shape[-3]

    def item(self, index: int, rows: Tensor | None = None, cols: Tensor | None = None) -> Self:
        return self if self.values.ndim == 3 else self.of(self.values[index][:, rows][..., cols])

    def weights(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        return self.values[one_or_all(head), rows, cols]


@dataclass(frozen=True, eq=False, kw_only=True)
class Editable(Record):
    """A layer whose values are known, so that Headscope computes its heads' output and can change it."""

    restrictions: tuple[Block | ForceMask, ...] = ()
    patches: tuple[Patch, ...] = ()
    offset: int = 0  # the position of the first query, when earlier ones sit in a KV cache

    if TYPE_CHECKING:  # each subclass declares it, in its own order
        v: Tensor

    @abstractmethod
    def output(self, rows: Tensor | None = None, *, exact: bool = False) -> Tensor:
        """What the heads hand to the next layer, `[..., head, query, dim]`.

        `exact` takes no shortcut that would round differently from eager attention.
        """

    @property
    def reading(self) -> Tensor:
        """`[head]`: false where an edit replaces a head's output, so that it takes nothing from any token."""
        return ~torch.stack(
            [torch.zeros(self.heads, dtype=torch.bool), *(each.heads for each in self.patches)]
        ).any(0)

    def key_head(self, head: int) -> int:
        return head * self.v.shape[-3] // self.heads

    def allowed(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        allowed = super().allowed(head, rows, cols)
        heads = torch.arange(self.heads)[one_or_all(head), None, None]
        for edit in self.restrictions:
            allows = edit.allows(rows[:, None] + self.offset, torch.arange(self.mask.keys)[cols])
            allowed = allowed & (allows if edit.head is None else allows | (heads != edit.head))
        return allowed

    def mask_key(self, head: int | None) -> Hashable:
        return self.mask, tuple(
            edit for edit in self.restrictions if head is None or edit.head in (None, head)
        )

    def gated_output(self, gates: Tensor, *, exact: bool = False) -> Tensor:
        """The output when the log of each key's gate, `[batch, key]`, is added to its scores.

        Σ w·g·v / (1 - Σ w·(1 - g)) is the same thing, and needs no change to the scores. So the gates go into
        the values, with one more column for the second sum, and the fused kernel still applies.
        """
        gates = gates[:, None, :, None].to(self.v)
        values = torch.cat([self.v * gates, (1 - gates).expand(*self.v.shape[:-1], 1)], -1)
        sums = replace(self, v=values, patches=()).output(exact=exact)
        return self._patched(sums[..., :-1] / (1 - sums[..., -1:]))

    def _patched(self, output: Tensor, rows: Tensor | None = None) -> Tensor:
        for patch in self.patches:
            output = patch(output, (torch.arange(output.shape[-2]) if rows is None else rows) + self.offset)
        return output


@dataclass(frozen=True, eq=False)
class OwnWeights(Editable):
    """From a model that computes its scores in a way of its own: its weights, and the values that they mix."""

    unedited: Tensor  # [head, query, key]; during a pass a batch axis comes first
    v: Tensor
    mask: Mask

    @property
    def heads(self) -> int:
        return self.unedited.shape[-3]

    def item(self, index: int, rows: Tensor | None = None, cols: Tensor | None = None) -> Self:
        return replace(self, unedited=self.unedited[index], v=self.v[index])

    def kept(self) -> Self:
        weights = self.unedited.detach().cpu()
        mask = Mask.of_weights(weights.flatten(0, 1))
        return replace(self, unedited=weights, v=self.v.detach().contiguous().cpu(), mask=mask)

    def weights(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        weights = self.unedited[..., one_or_all(head), rows, cols]
        if not self.restrictions:
            return weights
        # A softmax over fewer keys is the same weights, scaled up. What a sink took stays part of the total.
        left = weights.double() * self.allowed(head, rows, cols).to(weights.device)
        sink = 1 - weights.sum(-1, keepdim=True)
        return (left / (left.sum(-1, keepdim=True) + sink * (sink > 1e-5)).clamp(min=1e-300)).float()

    def output(self, rows: Tensor | None = None, *, exact: bool = False) -> Tensor:
        weights = self.weights(None, torch.arange(self.unedited.shape[-2]) if rows is None else rows)
        return self._patched(grouped_matmul(weights, self.v), rows)


@dataclass(frozen=True, eq=False)
class DotProduct(Editable):
    """The inputs of scaled dot-product attention, as the model used them (after any rotation)."""

    q: Tensor  # [head, query, dim]; during a pass a batch axis comes first
    k: Tensor  # [key_head, key, dim]
    v: Tensor
    scale: Tensor  # [head]
    mask: Mask
    bias: Bias | None = None
    softcap: float | None = None
    sinks: Tensor | None = None
    bias_removed: bool = False

    @property
    def heads(self) -> int:
        return self.q.shape[-3]

    def item(self, index: int, rows: Tensor | None = None, cols: Tensor | None = None) -> Self:
        if rows is None or cols is None:
            return replace(self, q=self.q[index], k=self.k[index], v=self.v[index])
        return replace(
            self,
            q=self.q[index][:, rows],
            k=self.k[index][:, cols],
            v=self.v[index][:, cols],
            mask=self.mask.item(index, rows, cols),
            bias=self.bias and self.bias.item(index, rows, cols),
        )

    def kept(self) -> Self:
        """Contiguous, since a view would keep the whole of a fused projection alive."""
        q, k, v = (x.detach().contiguous().cpu() for x in (self.q, self.k, self.v))
        return replace(self, q=q, k=k, v=v)

    def steps(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Steps:
        """The softmax runs over `cols`, which must therefore cover all that these rows may see."""
        heads, device = one_or_all(head), self.q.device
        key_heads = ALL if head is None else one_or_all(self.key_head(head))
        unmasked = self.mask.shape == "none" and not self.restrictions
        # On a long text, masking the keys before the first row would take longer than the softmax.
        long = self.mask.keys > LONG_KEYS and self.mask.shape == "causal" and len(rows)
        open_keys = int(self.mask.stop[rows].min()) if long and not (cols.start or self.restrictions) else 0
        masked = slice(open_keys, cols.stop) if open_keys else cols
        return attend(
            self.q[..., heads, rows, :],
            self.k[..., key_heads, cols, :],
            self.v[..., key_heads, cols, :],
            scale=self.scale[heads, None, None].to(device),
            bias=self.bias.cells(heads, rows, cols).to(device) if self.bias else None,
            mask=None if unmasked else self.allowed(head, rows, masked).to(device),
            open_keys=open_keys,
            softcap=self.softcap,
            sinks=None if self.sinks is None else self.sinks[heads].to(device),
        )

    def weights(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        return self.steps(head, rows, cols).weights

    def output(self, rows: Tensor | None = None, *, exact: bool = False) -> Tensor:
        if not exact and rows is None and self._fusable:
            q, k, v = (x if x.ndim == 4 else x[None] for x in (self.q, self.k, self.v))
            mask = self.mask.dense()[:, None].to(q.device) if self.mask.batched else None
            output = fused(q, k, v, scale=float(self.scale[0]), causal=self.mask.shape == "causal", mask=mask)
            output = output if self.q.ndim == 4 else output[0]
        else:
            rows = torch.arange(self.q.shape[-2]) if rows is None else rows
            blocks = self.blocks(rows, self.q.shape[:-2].numel())
            steps = (self.steps(None, block, ALL if exact else self.mask.reach(block)) for block in blocks)
            output = torch.cat([each.context for each in steps], -2)
        return self._patched(output, rows)

    @property
    def _fusable(self) -> bool:
        """Whether torch's fused kernel, which never holds the weights, computes the same thing."""
        padded = self.mask.batched and self.mask.irregular is None
        return (
            (self.mask.shape in ("none", "causal") or padded)
            and not (self.bias or self.softcap or self.restrictions or self.sinks is not None)
            and bool((self.scale == self.scale[0]).all())
        )


@dataclass(frozen=True, eq=False)
class Additive(DotProduct):
    """Bahdanau's attention, with one head. `q` and `k` have been through W_q and W_k."""

    w: Tensor = field(kw_only=True)  # [1, dim]

    def steps(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Steps:
        q, k, v = self.q[..., rows, :], self.k[..., cols, :], self.v[..., cols, :]
        return attend_additive(q, k, v, self.w, scale=self.scale, mask=self.allowed(head, rows, cols))

    @property
    def _fusable(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Spliced(Record):
    """A generation during which the model changed its rotation, as LongRoPE does. Each row is as it was used."""

    before: DotProduct
    after: DotProduct
    mask: Mask

    @property
    def heads(self) -> int:
        return self.after.heads

    def weights(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        early, switch = rows < self.before.mask.keys, self.before.mask.keys
        before = self.before.weights(head, rows.clamp(max=switch - 1))
        before = F.pad(before, (0, self.mask.keys - switch))[..., cols]
        return torch.where(early[:, None], before, self.after.weights(head, rows, cols))


@dataclass(frozen=True, eq=False)
class NoAttention(Record):
    """A layer of a hybrid model that mixes its tokens another way. Every cell is blocked."""

    mask: Mask
    head_count: int

    @classmethod
    def like(cls, other: Record, heads: int) -> Self:
        nothing = torch.zeros_like(other.mask.first)
        return cls(Mask(nothing, nothing, other.mask.keys), heads)

    @property
    def heads(self) -> int:
        return self.head_count

    def weights(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        return torch.zeros(self.heads if head is None else 1, len(rows), self.mask.keys)[..., cols]


@dataclass(frozen=True, eq=False)
class Windowed(Record):
    """A layer that attends inside windows of a picture, laid out over the first layer's patches.

    Where a token has merged several patches, each of them has its row, and they share its weight evenly.
    """

    windows: Tensor  # [window, head, query, key]
    slots: Tensor  # [patch]: its token's place among all the windows' tokens
    mask: Mask

    @property
    def heads(self) -> int:
        return self.windows.shape[1]

    def allowed(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        window = self.slots // self.windows.shape[2]
        return (window[rows, None] == window[cols])[None]

    def mask_key(self, head: int | None) -> Hashable:
        return self

    def weights(self, head: int | None, rows: Tensor, cols: slice = ALL) -> Tensor:
        window, place = self.slots // self.windows.shape[2], self.slots % self.windows.shape[2]
        own = self.windows[window[rows], one_or_all(head), place[rows]].transpose(0, 1)
        return (
            own[..., place[cols]] * self.allowed(head, rows, cols) / self.slots.bincount()[self.slots[cols]]
        )


AnyRecord = Additive | DotProduct | OwnWeights | PrecomputedWeights | Spliced | Windowed | NoAttention
