"""A transformers model behind the Model interface, with no code for any one family."""

from collections.abc import Callable
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from headscope.model.core.records import Finished
from headscope.model.core.tap import Site, Tap
from headscope.model.loading import onednn
from headscope.model.loading.model import Model, Output

VOCABULARY_TASKS = ("next_token", "masked_word", "output_text")

# Chooses what the vocabulary head reads. Over all positions it would add a third to a run.
_head_input: ContextVar[Callable[[Tensor], Tensor]] = ContextVar("head_input", default=lambda hidden: hidden)


@dataclass(eq=False, kw_only=True)
class Pretrained(Model):
    network: Any
    projections: dict[Site, nn.Module] = field(default_factory=dict)
    _head_is_plain: bool | None = None  # whether the model leaves its head's logits as they are

    def watch_head(self) -> None:
        if self.task in VOCABULARY_TASKS and (head := self.network.get_output_embeddings()) is not None:
            head.register_forward_pre_hook(lambda _, args: (_head_input.get()(args[0]), *args[1:]))

    def encode(self, ids: Tensor, tap: Tap, segments: Tensor | None = None) -> Tensor:
        stack = self.network.get_encoder() if self.architecture == "seq2seq" else self.network.base_model
        memory: Tensor = self._call(stack, tap, **self._source(ids, segments)).last_hidden_state
        return memory

    def forward(
        self,
        ids: Tensor,
        tap: Tap,
        *,
        at: list[int],
        segments: Tensor | None = None,
        memory: Tensor | None = None,
        cache: Any = None,
    ) -> Output:
        seen: list[Tensor] = []

        def select(hidden: Tensor) -> Tensor:
            seen.append(hidden)
            return hidden[:, at]

        logits = self._logits(ids, tap, select, segments, memory, cache)
        if self.task in VOCABULARY_TASKS and logits is not None and not seen:
            logits = logits[:, at]
        return Output(logits, seen[0] if seen else None)

    @torch.inference_mode()
    def unembed(self, hidden: Tensor) -> Tensor:
        head = self.network.get_output_embeddings()
        plain: Tensor = head(hidden.to(self.network.device)).cpu()
        if self._head_is_plain is None:
            self._head_is_plain = torch.allclose(plain, self._unembed_in_full(hidden), rtol=1e-5, atol=1e-5)
        return plain if self._head_is_plain else self._unembed_in_full(hidden)

    def _unembed_in_full(self, hidden: Tensor) -> Tensor:
        # A pass over one token, with the head's input swapped, includes whatever the model does to its logits.
        ids = torch.tensor([[self.start_id]])
        memory = (
            torch.zeros(1, 1, self.network.config.hidden_size) if self.architecture == "seq2seq" else None
        )
        logits = self._logits(ids, self.tap(keep=False), lambda own: hidden[None].to(own), None, memory, None)
        assert logits is not None
        return logits[0]

    def new_cache(self) -> Any:
        # Without a config it drops nothing that slides out of a window; the Trace needs every key.
        return (
            EncoderDecoderCache(DynamicCache(), DynamicCache()) if "cross" in self.kinds else DynamicCache()
        )

    def repeat_cache(self, cache: Any, batch: int) -> Any:
        copy = deepcopy(cache)
        copy.batch_repeat_interleave(batch)
        return copy

    def cache_bytes(self, cache: Any) -> int:
        parts = (
            [cache.self_attention_cache, cache.cross_attention_cache] if "cross" in self.kinds else [cache]
        )
        layers = [layer for part in parts for layer in part.layers if layer.keys is not None]
        return sum(layer.keys.nbytes + layer.values.nbytes for layer in layers)

    def projection(self, site: Site) -> tuple[Tensor, Tensor | None] | None:
        if (linear := self.projections.get(site)) is None:
            return None
        bias = linear.bias
        return onednn.matrix(linear).T.cpu(), bias.cpu() if isinstance(bias, Tensor) else None

    def _source(self, ids: Tensor, segments: Tensor | None) -> dict[str, Any]:
        """For a picture or a clip, `ids` holds the processor's features."""
        return {self.network.main_input_name: ids, "token_type_ids": segments}

    def _logits(
        self,
        ids: Tensor,
        tap: Tap,
        head_input: Callable[[Tensor], Tensor],
        segments: Tensor | None,
        memory: Tensor | None,
        cache: Any,
    ) -> Tensor | None:
        inputs = self._source(ids, segments)
        if memory is not None:
            inputs = {
                "decoder_input_ids": ids,
                "encoder_outputs": BaseModelOutput(memory.to(self.network.device)),
            }
        if "decoder" in self.kinds:
            inputs |= {"cache": cache, "use_cache": cache is not None}
        token = _head_input.set(head_input)
        try:
            output = self._call(self.network, tap, **inputs)
        finally:
            _head_input.reset(token)
        if self.task == "answer_span":
            return torch.stack([output.start_logits, output.end_logits], -1).cpu()
        return None if self.task == "none" else output.logits.cpu()

    @torch.inference_mode()
    def _call(self, module: nn.Module, tap: Tap, **inputs: Any) -> Any:
        device = self.network.device
        inputs = {
            name: x.to(device) if isinstance(x, Tensor) else x for name, x in inputs.items() if x is not None
        }
        if self.tapped:
            with tap.active():
                return module(**inputs)
        with tap.active():
            output = module(**inputs, output_attentions=tap.keep)
        if tap.keep:
            cross = len(tap.kinds) == 2
            stacks = (output.decoder_attentions, output.cross_attentions) if cross else (output.attentions,)
            for kind, layers in zip(tap.kinds, stacks, strict=True):
                tap.records |= {Site(kind, i): Finished.of(weights[0]) for i, weights in enumerate(layers)}
        return output
