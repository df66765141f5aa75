"""Make Traces from watched calls, or from ready-made weights."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from headscope.model.capture.labels import passage_of
from headscope.model.capture.watch import Call, Pass
from headscope.model.core.outcome import Prediction
from headscope.model.core.records import DotProduct, Finished, Record
from headscope.model.core.rules import Bias, Mask
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.schema import Kind
from headscope.model.text.tokens import Passage

_CROSS = re.compile(r"cross|encdec|encoder_attn", re.IGNORECASE)

Labels = Callable[
    [Tensor | None, int, bool], Sequence[object]
]  # (ids, count, whether of the target) -> tokens


def batch_size(watched: Pass) -> int:
    first = watched.calls[0]
    return len(first.weights if first.q is None else first.q)  # type: ignore[arg-type]


def from_pass(name: str, watched: Pass, item: int, labels: Labels, notes: tuple[str, ...]) -> Trace:
    """One text of the batch, without its padding."""
    calls = _by_kind(watched.calls, item)
    for kind, layers in calls.items():
        if len({_shape(call) for call in layers}) > 1:
            raise UnsupportedError(
                f"The {kind} layers of {name} differ in their heads or tokens, so they make no one Trace. "
                "Capture one part of the model, such as a single block."
            )
    # Padding is whatever no query of any layer may see.
    real = {
        kind: torch.stack([_allowed(call, item).any(0) for call in layers]).any(0)
        for kind, layers in calls.items()
    }
    if "cross" in calls:
        rows = real.get("decoder", torch.ones(_shape(calls["cross"][0])[1], dtype=torch.bool))
        source_real = real.get("encoder", real["cross"])
    else:
        rows = source_real = next(iter(real.values()))

    def passage(ids: Tensor | None, kept: Tensor, target: bool) -> Passage:
        own = ids.reshape(-1, len(kept))[item] if ids is not None and ids.shape[-1] == len(kept) else None
        tokens = labels(own, len(kept), target)
        return passage_of([token for token, keep in zip(tokens, kept.tolist(), strict=True) if keep])

    ends = {"encoder": (source_real, source_real), "decoder": (rows, rows), "cross": (rows, source_real)}
    records = {
        kind: tuple(_record(call, item, *ends[kind]) for call in layers) for kind, layers in calls.items()
    }
    target = passage(watched.target_ids, rows, True) if "cross" in calls else None
    return _trace(name, passage(watched.ids, source_real, False), target, records, notes)


def from_weights(
    weights: Any, tokens: Sequence[object], target_tokens: Sequence[object] | None, name: str
) -> Trace:
    layers = _layers(weights)
    shape = (len(target_tokens or tokens), len(tokens))
    if tuple(layers.shape[2:]) != shape:
        raise InputError(
            f"The weights are {layers.shape[2]} queries by {layers.shape[3]} keys, but the tokens make "
            f"{shape[0]} by {shape[1]}. Give one token for each, special ones included."
        )
    if not (layers.isfinite().all() and layers.min() >= 0 and layers.sum(-1).max() < 1.02):
        raise InputError("These are not attention weights: each row must be at least 0 and sum to at most 1.")
    causal = len(tokens) > 1 and not layers.triu(1).any()
    kind: Kind = "cross" if target_tokens else "decoder" if causal else "encoder"
    target = passage_of(target_tokens) if target_tokens else None
    return _trace(name, passage_of(tokens), target, {kind: tuple(map(Finished.of, layers))}, ())


def _layers(weights: Any) -> Tensor:
    """`[layer, head, query, key]` from a tuple of layers, as transformers gives, or from one array."""
    parts = [torch.as_tensor(part) for part in weights] if isinstance(weights, tuple | list) else weights
    layers = (torch.stack(parts) if isinstance(parts, list) else torch.as_tensor(parts)).detach()
    if layers.ndim == 5 and layers.shape[1] == 1:
        layers = layers[:, 0]
    if not 2 <= layers.ndim <= 4:
        raise InputError(
            f"Weights of shape {tuple(layers.shape)} are not those of one text. Give [layer, head, query, key], "
            "taking one item of a batch with [layer[i] for layer in attentions]."
        )
    return layers[(None,) * (4 - layers.ndim)].to("cpu", torch.float32, copy=True)


def _trace(
    name: str,
    source: Passage,
    target: Passage | None,
    records: dict[Kind, tuple[Record, ...]],
    notes: tuple[str, ...],
) -> Trace:
    positions: dict[Kind, dict[str, Tensor]] = {kind: {} for kind in records}
    return Trace(name, source, target, records, positions, None, Prediction(task="none"), notes=notes)


def _shape(call: Call) -> tuple[int, ...]:
    """Heads, queries and keys."""
    if call.q is not None and call.k is not None:
        return (*call.q.shape[1:3], call.k.shape[2])
    assert call.weights is not None
    return tuple(call.weights.shape[1:])


def _by_kind(calls: list[Call], item: int) -> dict[Kind, list[Call]]:
    def crosses(call: Call) -> bool:
        return call.two_sequences or bool(_CROSS.search(call.path)) or _shape(call)[1] != _shape(call)[2]

    def causal(call: Call) -> bool:
        seen = _allowed(call, item)
        return len(seen) > 1 and not seen.triu(1).any()

    first_cross = next((index for index, call in enumerate(calls) if crosses(call)), None)
    if first_cross is None:
        return {"decoder" if causal(calls[0]) else "encoder": calls}
    # The decoder begins with the self-attention just before the first cross-attention.
    kinds: dict[Kind, list[Call]] = {"encoder": [], "decoder": [], "cross": []}
    for index, call in enumerate(calls):
        decodes = index > first_cross or (
            index == first_cross - 1 and _shape(call)[1] == _shape(calls[first_cross])[1]
        )
        kinds["cross" if crosses(call) else "decoder" if decodes else "encoder"].append(call)
    return {kind: layers for kind, layers in kinds.items() if layers}


def _mask(call: Call, item: int) -> Tensor | None:
    """`[head or 1, query, key]`."""
    if call.mask is None:
        return None
    mask = call.mask[(None,) * (4 - call.mask.ndim)]
    return mask[item if len(mask) > 1 else 0].expand(-1, *_shape(call)[1:])


def _open(mask: Tensor) -> Tensor:
    # Models block with -inf, with their type's lowest number, or with -10,000.
    return mask if mask.dtype == torch.bool else mask > -5000


def _allowed(call: Call, item: int) -> Tensor:
    if call.weights is not None:
        return (call.weights[item] > 0).any(0)
    allowed, mask = torch.ones(_shape(call)[1:], dtype=torch.bool), _mask(call, item)
    allowed = allowed.tril() if call.causal else allowed
    return allowed if mask is None else allowed & _open(mask).any(0)


def _record(call: Call, item: int, rows: Tensor, cols: Tensor) -> Record:
    if call.q is None or call.k is None or call.v is None:
        assert call.weights is not None
        return Finished.of(call.weights[item][:, rows][..., cols])
    heads, allowed, bias = call.q.shape[1], _allowed(call, item)[rows][:, cols], None
    if (mask := _mask(call, item)) is not None:
        # What is left of the mask is a bias: ALiBi's, T5's, or a block that holds for some heads only.
        mask = mask[:, rows][..., cols]
        added = torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask.float()
        bias = Bias.from_dense(added.where(allowed, 0.0).expand(heads, -1, -1))
    return DotProduct(
        call.q[item][:, rows],
        call.k[item][:, cols],
        call.v[item][:, cols],
        scale=torch.full((heads,), call.q.shape[-1] ** -0.5 if call.scale is None else call.scale),
        mask=Mask.from_dense(allowed),
        bias=bias,
    )
