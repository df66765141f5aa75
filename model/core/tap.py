"""The tap sits inside every attention call of one forward pass: it edits, records and computes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from headscope.model.core.edits import Block, Edit, ForceMask, HeadEdit, PositionsOff, Rescale, Silence
from headscope.model.core.records import Additive, DotProduct, Record
from headscope.model.core.rules import Bias, Mask
from headscope.model.progress import report
from headscope.model.schema import Kind

T = TypeVar("T")


class Site(NamedTuple):
    kind: Kind
    layer: int


@dataclass(frozen=True)
class Editing:
    """Edits, each with its `kind` filled in, and the means that a silenced head may need."""

    edits: Sequence[Edit] = ()
    means: Mapping[Site, Tensor] = field(default_factory=dict)  # [head, 1, dim]

    def positions_off(self, kind: Kind) -> bool:
        return any(isinstance(edit, PositionsOff) and edit.kind in (None, kind) for edit in self.edits)

    def apply(self, record: DotProduct, site: Site) -> DotProduct:
        if record.bias and self.positions_off(site.kind):
            record = replace(record, bias=None, bias_removed=True)
        for edit in self.edits:
            if not (
                isinstance(edit, HeadEdit) and edit.kind == site.kind and edit.layer in (None, site.layer)
            ):
                continue
            match edit:
                case Block() | ForceMask():
                    record = replace(record, restrictions=(*record.restrictions, edit))
                case Rescale():
                    scale = record.scale.clone()
                    scale[edit.heads] = edit.value
                    record = replace(record, scale=scale)
                case Silence():
                    output = self.means[site][edit.heads] if edit.method == "mean" else torch.zeros(())
                    record = replace(record, silenced=(*record.silenced, (edit.heads, output)))
        return record


@dataclass
class Tap:
    """One pass through one stack of blocks, each of which attends once per entry of `kinds`."""

    kinds: tuple[Kind, ...]
    layers: int
    editing: Editing = field(default_factory=Editing)
    offset: int = 0  # tokens already in the KV cache
    keep: bool = True  # whether to record
    exact: bool = False  # whether to round exactly as eager attention does

    # A sweep changes heads' outputs in place, and skips the blocks whose results it already has.
    patches: Mapping[Site, Callable[[Tensor], None]] = field(default_factory=dict)
    replay: Sequence[Any] = ()
    block_outputs: list[Any] | None = None  # filled when given
    observer: Callable[[Site, Record], None] | None = None  # sees each layer with its whole batch

    records: dict[Site, Record] = field(default_factory=dict)
    positions: dict[str, Tensor] = field(default_factory=dict)  # what the position modules put out
    calls: int = 0
    _rules: dict[int, tuple[Tensor, Any]] = field(default_factory=dict)

    @property
    def site(self) -> Site:
        """Where the next attention call is."""
        layer, turn = divmod(self.calls, len(self.kinds))
        return Site(self.kinds[turn], len(self.replay) + layer)

    def __call__(
        self,
        q: Tensor,  # [batch, head, query, dim]; every row of the batch has the same mask and bias
        k: Tensor,
        v: Tensor,
        *,
        scale: float,
        causal: bool,  # counts only without a mask
        mask: Tensor | None = None,  # [batch, 1, query, key]
        bias: Tensor | None = None,  # [1, head, query, key]
        softcap: float | None = None,
        sinks: Tensor | None = None,
        w: Tensor | None = None,  # makes the scores additive: w · tanh(q + k)
    ) -> Tensor:
        site, heads, queries, keys = self.site, q.shape[1], q.shape[2], k.shape[2]
        self.calls += 1
        report("Running the model", site.layer, self.layers)
        record = DotProduct(
            q,
            k,
            v,
            scale=torch.full((heads,), scale),
            mask=Mask.plain(queries, keys, causal=causal)
            if mask is None
            else self._once(mask, lambda: Mask.from_dense(_allowed(mask[0, 0]).expand(queries, keys))),
            bias=None if bias is None else self._once(bias, lambda: Bias.from_dense(bias[0])),
            softcap=softcap,
            sinks=None if sinks is None else sinks.detach().cpu(),
            offset=self.offset,
        )
        if w is not None:
            record = Additive(**vars(record), w=w.detach())
        record = self.editing.apply(record, site)
        if self.keep:
            self.records[site] = replace(record, q=_kept(q), k=_kept(k), v=_kept(v))
        if self.observer:
            self.observer(site, record)
        output = record.output(exact=self.exact)
        if patch := self.patches.get(site):
            patch(output)
        return output

    def _once(self, dense: Tensor, to_rule: Callable[[], T]) -> T:
        """Layers share their masks and biases; holding the tensor keeps its id from being reused."""
        if id(dense) not in self._rules:
            self._rules[id(dense)] = (dense, to_rule())
        rule: T = self._rules[id(dense)][1]
        return rule

    @contextmanager
    def active(self) -> Iterator[None]:
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)
            self._rules.clear()


current: ContextVar[Tap | None] = ContextVar("tap", default=None)


def _allowed(mask: Tensor) -> Tensor:
    return mask if mask.dtype == torch.bool else mask == 0


def _kept(batch: Tensor) -> Tensor:
    """Contiguous, since a view would keep the whole of a fused projection alive."""
    return batch[0].contiguous().cpu()
