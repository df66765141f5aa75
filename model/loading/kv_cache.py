"""A KV cache with room to grow. transformers' own copies every key and value for each new token."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

TOKENS_PER_SPARE = 128  # a Trace keeps the cache's tensors, so the spare room stays under 1% of them


class _GrowingLayer(DynamicLayer):
    _buffers: Sequence[Tensor] = ()
    _written: Tensor | None = None  # `keys` as last set here; other methods replace it with a copy

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        start = self.get_seq_length()
        stop = start + key_states.shape[-2]
        if not start or stop < TOKENS_PER_SPARE or torch.is_grad_enabled():
            return super().update(key_states, value_states, *args, **kwargs)
        if self.keys is not self._written or stop > self._buffers[0].shape[-2]:
            room = stop + stop // TOKENS_PER_SPARE
            self._buffers = [_with_room(each, room) for each in (self.keys, self.values)]
        for buffer, new in zip(self._buffers, (key_states, value_states), strict=True):
            buffer[..., start:stop, :] = new
        self.keys, self.values = keys, values = [buffer[..., :stop, :] for buffer in self._buffers]
        self._written = keys
        return keys, values


def _with_room(states: Any, tokens: int) -> Tensor:
    *batch, length, width = states.shape
    return torch.cat([states, states.new_zeros(*batch, tokens - length, width)], -2)


def growing_cache(layers: Sequence[tuple[Tensor, Tensor]] = ()) -> DynamicCache:
    """It starts with each layer's keys and values, which it never writes to."""
    # Without a config it drops nothing that slides out of a window; the Trace needs every key.
    cache = DynamicCache()
    cache.layer_class_to_replicate = _GrowingLayer
    for keys, values in layers:
        cache.layers.append(layer := _GrowingLayer())  # type: ignore[no-untyped-call]
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
    return cache
