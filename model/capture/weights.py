"""A Trace from ready-made weights."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.capture.labels import passage_of
from headscope.model.core.inputs import Input
from headscope.model.core.model import ModelInfo, StackSize
from headscope.model.core.predictions import Prediction
from headscope.model.core.records import PrecomputedWeights
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.schema import Kind


def from_weights(
    weights: Any, tokens: Sequence[object], target_tokens: Sequence[object] | None, name: str
) -> Trace:
    if isinstance(weights, tuple) and isinstance(weights[0], tuple):
        # These come from generate(), with one entry for each step.
        layers = _joined([_layers(step) for step in weights])
        # The last token was written but never read.
        written = target_tokens or tokens
        read = written[:-1] if len(written) == layers.shape[2] + 1 else written
        tokens, target_tokens = (tokens, read) if target_tokens else (read, None)
    else:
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
    source, size = passage_of(tokens), StackSize(layers=len(layers), heads=layers.shape[1])
    return Trace(
        info=ModelInfo(name=name, task="none", limit=len(tokens), kinds={kind: size}, has_qkv=False),
        input=Input(model=name, text=source.text),
        source=source,
        target=passage_of(target_tokens) if target_tokens else None,
        records={kind: tuple(map(PrecomputedWeights.of, layers))},
        prediction=Prediction(task="none"),
    )


def _joined(steps: list[Tensor]) -> Tensor:
    """The first step has the prompt's rows. Each later one adds its last row, with or without a cache."""
    rows = [steps[0], *(step[:, :, -1:] for step in steps[1:])]
    return torch.cat([F.pad(each, (0, steps[-1].shape[3] - each.shape[3])) for each in rows], 2)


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
