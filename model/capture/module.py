"""Any PyTorch module behind the Model interface."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from headscope.model.capture.interceptor import Caller, Interceptor
from headscope.model.core.fingerprint import Fingerprint, check_unchanged, fingerprint
from headscope.model.core.model import Batch, Model, Output, StackSize, rows_at
from headscope.model.core.points import STREAM, Hook, Pass, Point, Site
from headscope.model.core.records import DotProduct, Record
from headscope.model.core.structure import feed_forward_of
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.schema import Kind
from headscope.model.text.tokenizer import NoText, Tokenizer

_CROSS = re.compile(r"cross|encdec|encoder_attn", re.IGNORECASE)
_PROBE = "A short text"


class Recording:
    """The attention calls of a module's first pass, before it is known which layers they are."""

    def __init__(self, module: nn.Module) -> None:
        self.module, self.name = module, getattr(module, "name_or_path", "") or type(module).__name__
        self._callers: list[Any] = []
        self._records: list[Record] = []
        run = Pass("encoder", self._locate, observer=lambda _, record: self._records.append(record.kept()))
        self.interceptor = Interceptor(module, run)

    def _locate(self, caller: Hashable, _call: int) -> Site:
        self._callers.append(caller)
        return Site("encoder", len(self._callers) - 1)

    def layers(self) -> dict[Site, tuple[Caller, Record]]:
        self._check()
        calls = list(zip(self._callers, self._records, strict=True))
        kinds = _kinds(calls)
        layers = {Site(kind, kinds[:at].count(kind)): calls[at] for at, kind in enumerate(kinds)}
        for kind in set(kinds):
            if len({_shape(record) for site, (_, record) in layers.items() if site.kind == kind}) > 1:
                raise UnsupportedError(
                    f"The {kind} layers of {self.name} differ in their heads or tokens, so they make no one Trace. "
                    "Capture one part of the model, such as a single block."
                )
        return layers

    def _check(self) -> None:
        way_out = "If you can get its weights another way, give them to headscope.from_weights."
        if self.interceptor.unreadable:
            other = (
                "Build it with scaled_dot_product_attention (in transformers, attn_implementation='sdpa')."
            )
            raise UnsupportedError(f"{self.name} {self.interceptor.unreadable}. {other} {way_out}")
        if not self.interceptor.calls:
            raise InputError(
                f"Nothing was captured: {self.name} was never called inside the block. "
                "Call it as module(x), not as module.forward(x)."
            )
        if self.interceptor.first is None:
            raise InputError(
                f"Nothing was captured: {self.name} called neither scaled_dot_product_attention, nor "
                "nn.MultiheadAttention, nor a softmax over [batch, head, query, key] in a module named like "
                f"Attention. {way_out}"
            )


def _shape(record: Record) -> tuple[int, int, int]:
    """Heads, queries and keys."""
    return record.heads, record.mask.first.shape[-1], record.mask.keys


def _kinds(calls: Sequence[tuple[Caller, Record]]) -> list[Kind]:
    shapes = [_shape(record) for _, record in calls]
    crosses = [
        caller.two_sequences or bool(_CROSS.search(caller.path)) or queries != keys
        for (caller, _), (_, queries, keys) in zip(calls, shapes, strict=True)
    ]
    if not any(crosses):
        causal = shapes[0][1] > 1 and not calls[0][1].mask.dense().triu(1).any()
        return ["decoder" if causal else "encoder"] * len(calls)
    # The decoder begins with the self-attention just before the first cross-attention.
    first = crosses.index(True)
    first -= first > 0 and shapes[first - 1][1] == shapes[first][1]
    return ["cross" if cross else "decoder" if at >= first else "encoder" for at, cross in enumerate(crosses)]


@dataclass(eq=False, kw_only=True)
class ModuleModel(Model):
    """It is called with token ids alone, and its first output is taken as its logits."""

    module: nn.Module
    weights: Fingerprint
    points: dict[nn.Module, list[Point]] = field(default_factory=dict)
    sequence_first: bool = False  # as nn.Transformer is by default

    def check_unchanged(self) -> None:
        check_unchanged(self.name, self.module, self.weights)

    def encode(self, batch: Batch, run: Pass) -> Tensor:
        return torch.zeros(1, 1, 1)  # its encoder runs inside `forward`

    def forward(self, batch: Batch, run: Pass, at: Tensor, memory: Tensor | None, cache: Any) -> Output:
        run.hooks = {point: self.adapted(point, hook) for point, hook in run.hooks.items()}
        with _evaluating(self.module), Interceptor(self.module, run, self.points).active():
            output = self.call(batch)
        if self.task == "none":
            return Output(None, None)
        logits = logits_of(output).float().cpu()
        logits = self.own_row(logits.transpose(0, 1) if self.sequence_first and logits.ndim == 3 else logits)
        length = (batch.source if batch.target is None else batch.target).shape[1]
        if logits.ndim == 3 and logits.shape[1] == 1:  # nanoGPT computes only the last position's
            if (at != length - 1).any():
                raise InputError(f"{self.name} gives logits for its last token only. Leave the position out.")
            at = torch.zeros_like(at)
        return Output(rows_at(logits, at) if logits.ndim == 3 else logits, None)

    def unembed(self, hidden: Tensor) -> NoReturn:
        raise UnsupportedError(f"The vocabulary head of {self.name} is not known.")

    def call(self, batch: Batch) -> Any:
        return self.module(batch.source.to(next(self.module.parameters()).device))

    def own_row(self, values: Tensor) -> Tensor:
        return values

    def adapted(self, point: Point, hook: Hook) -> Hook:
        """Hooks always see the batch axis first."""
        if not (self.sequence_first and point.name in STREAM):
            return hook
        return lambda value: (
            None if (changed := hook(value.transpose(0, 1))) is None else changed.transpose(0, 1)
        )


def described(
    recording: Recording, layers: dict[Site, tuple[Caller, Record]], backend: Any
) -> dict[str, Any]:
    """The fields of a ModuleModel."""
    module, call = recording.module, recording.interceptor.first
    assert call is not None
    logits = logits_of(call.output)
    sites: dict[Hashable, list[Site]] = {}
    for site, (caller, _) in layers.items():
        sites.setdefault(caller, []).append(site)
    order: tuple[Kind, ...] = ("encoder", "decoder", "cross")
    last = {
        site.kind: StackSize(layers=site.layer + 1, heads=record.heads)
        for site, (_, record) in layers.items()
    }
    return {
        "name": recording.name,
        "module": module,
        "weights": fingerprint(module),
        "tokenizer": NoText(logits.shape[-1]) if backend is None else Tokenizer(backend),
        "task": {2: "class", 3: "next_token"}.get(logits.ndim, "none"),
        "classes": tuple(map(str, range(logits.shape[-1]))) if logits.ndim == 2 else (),
        "limit": 1 << 20,
        "kinds": {kind: last[kind] for kind in order if kind in last},
        "sites": sites,
        "has_qkv": all(isinstance(record, DotProduct) for _, record in layers.values()),
        "batches": False,
        "points": _block_points(module, {site: caller.path for site, (caller, _) in layers.items()}),
        "sequence_first": any(not getattr(each, "batch_first", True) for each in module.modules()),
    }


def from_module(module: nn.Module, backend: Any) -> ModuleModel:
    if backend is None:
        raise UnsupportedError(
            f"{type(module).__name__} is not a Hugging Face model, so it needs tokenizer=. "
            "Or call it yourself inside headscope.capture."
        )
    recording, device = Recording(module), next(module.parameters()).device
    with torch.no_grad(), _evaluating(module), recording.interceptor.active():
        module(torch.tensor([backend(_PROBE)["input_ids"]], device=device))
    model = ModuleModel(**described(recording, recording.layers(), backend))
    return (
        replace(model, task="none")
        if model.task == "next_token" and model.architecture != "decoder"
        else model
    )


def logits_of(output: Any) -> Tensor:
    tensors = (each for each in tree_leaves(getattr(output, "logits", output)) if isinstance(each, Tensor))
    return next((each for each in tensors if each.ndim > 1), torch.zeros(1))


def _block_points(module: nn.Module, paths: dict[Site, str]) -> dict[nn.Module, list[Point]]:
    """A block is the numbered module, such as `h.3`, that holds one layer's attention."""
    points: dict[nn.Module, list[Point]] = {}
    for (kind, layer), path in paths.items():
        numbered = re.match(rf"(.*\.)?{layer}(?=\.)", path)
        if kind != "cross" and numbered:
            block = module.get_submodule(numbered[0])
            points[block] = [Point("residual", layer, kind), *[Point("embedding", None, kind)] * (layer == 0)]
            if (feed_forward := feed_forward_of(block)) is not None:
                points[feed_forward] = [Point("mlp_output", layer, kind)]
    return points


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    modes = {each: each.training for each in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for each, training in modes.items():
            each.training = training
