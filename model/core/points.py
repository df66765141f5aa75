"""The named points of a forward pass, and the Pass that a model reports to as it reaches each of them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, NoReturn

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from headscope.model.core import masks
from headscope.model.core.edits import Block, Edit, ForceMask, Patch, PositionsOff, Rescale
from headscope.model.core.masks import Bias, Mask
from headscope.model.core.records import ALL, Additive, DotProduct, Editable, OwnWeights, Record
from headscope.model.progress import report
from headscope.model.schema import Kind

PointName = Literal["embedding", "q", "k", "v", "scores", "head_output", "mlp_output", "residual", "logits"]
STREAM = ("embedding", "residual", "mlp_output")  # the points that are as wide as the residual stream
Hook = Callable[[Tensor], Tensor | None]  # given a point's value, returns a new one or only looks


class Site(NamedTuple):
    """An attention layer, by the checkpoint's own number."""

    kind: Kind
    layer: int


class Point(NamedTuple):
    """Every value has a batch axis first.

    | Name | Then |
    |---|---|
    | `embedding`, the first block's input, and `residual`, a block's output | `[token, width]` |
    | `q`, `k`, `v` (after any rotation) and `head_output` (before W_O) | `[head, token, dim]` |
    | `scores`, scaled and biased but not yet masked | `[head, query, key]` |
    | `mlp_output` | `[token, width]` |
    | `logits` | `[position, token]` or `[class]` |
    """

    name: PointName
    layer: int | None = None
    kind: Kind | None = None


@dataclass(eq=False)
class Pass:
    """One pass through one stack of blocks. Hooks never change a tensor in place, so gradients stay right."""

    stack: Kind
    locate: Callable[[Hashable, int], Site]  # from an attention module, and how often it has been called
    layers: int = 0
    edits: Sequence[Edit] = ()
    patches: Mapping[Site, tuple[Patch, ...]] = field(default_factory=dict)
    hooks: Mapping[Point, Hook] = field(default_factory=dict)
    gates: Mapping[Kind, Tensor] = field(default_factory=dict)  # [batch, key]: at 0 nothing reads that key
    observer: Callable[[Site, Record], None] | None = None  # sees each attention layer, with its whole batch
    offset: int = 0  # tokens already in the KV cache
    exact: bool = False  # whether to round exactly as eager attention does
    skipped: Sequence[Any] = ()  # the known outputs of the first blocks, which are then not run
    block_outputs: list[Any] | None = None  # filled when given
    lengths: dict[Point, Tensor] | None = (
        None  # filled when given, with each token's at a point of the stream
    )
    recompute: bool = False  # for gradients: keep only each block's input, and run the block again
    context: Callable[[], AbstractContextManager[Any]] = nullcontext  # entered wherever the pass is active

    layer: int | None = None  # of the block that is running
    positions: dict[str, Tensor] = field(default_factory=dict)  # what the position modules put out
    reached: set[Point] = field(default_factory=set)
    _calls: Counter[Hashable] = field(default_factory=Counter)
    _rules: dict[int, tuple[Tensor, Any]] = field(default_factory=dict)

    @property
    def positions_off(self) -> bool:
        return any(isinstance(edit, PositionsOff) and edit.kind in (None, self.stack) for edit in self.edits)

    def at(self, point: Point, value: Tensor) -> Tensor:
        if (hook := self.hooks.get(point)) is not None:
            self.reached.add(point)
            value = value if (changed := hook(value)) is None else changed
        if self.lengths is not None and point.name in STREAM and value.ndim < 4:
            self.lengths[point] = torch.linalg.vector_norm(value.detach(), dim=-1)
        return value

    def output_at(self, point: Point, output: Any) -> Any:
        """For a module that may return more than its main output."""
        return with_first(output, lambda value: self.at(point, value))

    def block(self, layer: int, run: Callable[[Tensor], Any], hidden: Tensor) -> Any:
        hidden = hidden if layer else self.at(Point("embedding", None, self.stack), hidden)
        if layer < len(self.skipped):
            output = with_first(self.skipped[layer], lambda known: repeated(known, len(hidden) // len(known)))
        else:

            def step(x: Tensor) -> Any:
                self.layer = layer
                return run(x)

            output = (
                checkpoint(self.active()(step), hidden, use_reentrant=False)
                if self.recompute
                else step(hidden)
            )
        output = self.output_at(Point("residual", layer, self.stack), output)
        if self.block_outputs is not None:
            self.block_outputs.append(output)
        return output

    def attend(
        self,
        module: Hashable,
        q: Tensor,  # [batch, head, query, dim]
        k: Tensor,
        v: Tensor,
        *,
        scale: float,
        causal: bool,  # counts only without a mask
        mask: Tensor | None = None,  # true where allowed, or a number to add
        bias: Tensor | None = None,  # [batch or 1, head, query, key]
        softcap: float | None = None,
        sinks: Tensor | None = None,
        w: Tensor | None = None,  # makes the scores additive: w · tanh(q + k)
    ) -> Tensor:
        """Each head's output, `[batch, head, query, dim]`."""
        kind, layer = site = self.site_of(module)
        report("Running the model", layer, self.layers)
        q, k, v = (self.at(Point(name, layer, kind), x) for name, x in zip(_QKV, (q, k, v), strict=True))
        heads, queries, keys = q.shape[1], q.shape[2], k.shape[2]
        rule, added = Mask.plain(queries, keys, causal=causal), None
        if mask is not None:
            rule, added = self._once(mask, lambda: masks.split(mask, heads, queries, keys))
        if bias is not None:
            added = self._once(bias, lambda: Bias.from_dense(bias))
        sinks = None if sinks is None else sinks.detach().cpu().clone()
        scales, patches = torch.full((heads,), scale), self.patches.get(site, ())
        record = DotProduct(q, k, v, scales, rule, added, softcap, sinks, patches=patches, offset=self.offset)
        record = self._edited(record if w is None else Additive(**vars(record), w=w.detach()), site)
        if (scores := Point("scores", layer, kind)) in self.hooks:
            record = self._rescored(record, scores)
        return self._output(site, record)

    def mix(self, site: Site, weights: Tensor, v: Tensor) -> Tensor:
        """As `attend`, for a model that has computed its weights, `[batch, head, query, key]`, by itself."""
        report("Running the model", site.layer, self.layers)
        v, mask = self.at(Point("v", site.layer, site.kind), v), Mask.plain(*weights.shape[2:], causal=False)
        record = OwnWeights(weights, v, mask, patches=self.patches.get(site, ()), offset=self.offset)
        return self._output(site, self._restricted(record, site))

    def _output(self, site: Site, record: Editable) -> Tensor:
        kind, layer = site
        if self.observer:
            self.observer(site, record)
        if kind in self.gates:
            output = record.gated_output(self.gates[kind], exact=self.exact)
        else:
            output = record.output(exact=self.exact)
        return self.at(Point("head_output", layer, kind), output)

    def site_of(self, module: Hashable) -> Site:
        self._calls[module] += 1
        return self.locate(module, self._calls[module] - 1)

    @contextmanager
    def active(self) -> Iterator[None]:
        context = nullcontext() if current.get() is self else self.context()
        token = current.set(self)
        try:
            with context:
                yield
        finally:
            current.reset(token)
            if current.get() is not self:
                self._rules.clear()

    def _edited(self, record: DotProduct, site: Site) -> DotProduct:
        if record.bias and self.positions_off and site.kind != "cross":
            record = replace(record, bias=None, bias_removed=True)
        for edit in self.edits:
            if isinstance(edit, Rescale) and edit.applies(*site):
                record = replace(
                    record, scale=record.scale.masked_fill(edit.chosen(record.heads), edit.value)
                )
        return self._restricted(record, site)

    def _restricted[R: Editable](self, record: R, site: Site) -> R:
        own = tuple(
            edit for edit in self.edits if isinstance(edit, Block | ForceMask) and edit.applies(*site)
        )
        return replace(record, restrictions=own) if own else record

    def _rescored(self, record: DotProduct, point: Point) -> DotProduct:
        """What a hook changes in the scores is kept as a bias, so that the record still gives the weights used."""
        rows = torch.arange(record.q.shape[2])
        scores = record.steps(None, rows).scores
        if (changed := self.at(point, scores)) is scores:
            return record
        earlier = record.bias.cells(ALL, rows, ALL).to(scores.device) if record.bias else 0
        return replace(record, bias=Bias(changed - scores + earlier, len(rows)))

    def _once[T](self, dense: Tensor, to_rule: Callable[[], T]) -> T:
        """Layers share their masks and biases; holding the tensor keeps its id from being reused."""
        if id(dense) not in self._rules:
            self._rules[id(dense)] = (dense, to_rule())
        rule: T = self._rules[id(dense)][1]
        return rule


_QKV: tuple[PointName, ...] = ("q", "k", "v")
current: ContextVar[Pass | None] = ContextVar("pass", default=None)


class _Reached(BaseException):
    """Ends a pass early. It is no Exception, so that no handler in a model catches it."""


def until_stopped(work: Callable[[Callable[[Any], NoReturn]], object]) -> Any:
    """The work is handed a function that ends it with a value. Gives that value, or None if it ran to its end."""

    def stop(value: Any) -> NoReturn:
        raise _Reached(value, work)

    try:
        work(stop)
    except _Reached as reached:
        if reached.args[1] is not work:  # it ends some work around this one
            raise
        return reached.args[0]
    return None


def with_first(output: Any, change: Callable[[Tensor], Tensor]) -> Any:
    return change(output) if isinstance(output, Tensor) else (change(output[0]), *output[1:])


def repeated(batch: Tensor, copies: int) -> Tensor:
    """Each row is followed by its copies. Those of a batch of one take no memory."""
    return batch[:, None].expand(-1, copies, *batch.shape[1:]).flatten(0, 1)
