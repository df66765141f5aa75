"""A transformers model behind the Model interface, with no code for any one family."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from headscope.model.core.model import Batch, Model, Output, rows_at
from headscope.model.core.points import Pass, Site
from headscope.model.core.records import PrecomputedWeights
from headscope.model.loading import onednn
from headscope.model.loading.hooks import ObservedBlock
from headscope.model.schema import Kind

VOCABULARY_TASKS = ("next_token", "masked_word", "output_text")

# Chooses what the vocabulary head reads. Over all positions it would add a third to a run.
_head_input: ContextVar[Callable[[Tensor], Tensor]] = ContextVar("head_input", default=lambda hidden: hidden)


@dataclass(eq=False, kw_only=True)
class Pretrained(Model):
    network: Any
    projections: dict[Site, nn.Module] = field(default_factory=dict)
    unplaced: list[Site] = field(default_factory=list)  # at load: the layers whose modules are not yet known
    on_rerun: Callable[[], None] = lambda: None
    _head_is_plain: bool | None = None  # whether the model leaves its head's logits as they are

    def watch_head(self) -> None:
        if self.task in VOCABULARY_TASKS and (head := self.network.get_output_embeddings()) is not None:
            head.register_forward_pre_hook(lambda _, args: (_head_input.get()(args[0]), *args[1:]))

    def locate(self, module: Hashable, call: int) -> Site:
        if self.unplaced:
            self.sites.setdefault(module, []).append(self.unplaced.pop(0))
        return super().locate(module, call)

    def check_unchanged(self) -> None:
        self.on_rerun()

    def encode(self, batch: Batch, run: Pass) -> Tensor:
        stack = self.network.get_encoder() if self.architecture == "seq2seq" else self.network.base_model
        memory: Tensor = self._call(stack, run, **self._source(batch)).last_hidden_state
        return memory

    def forward(self, batch: Batch, run: Pass, at: Tensor, memory: Tensor | None, cache: Any) -> Output:
        seen: list[Tensor] = []

        def select(hidden: Tensor) -> Tensor:
            seen.append(hidden)
            return rows_at(hidden, at)

        logits = self._logits(batch, run, select, memory, cache)
        if self.task in VOCABULARY_TASKS and logits is not None and not seen:
            logits = rows_at(logits, at)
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
        logits = self._logits(
            Batch(ids, target=ids),
            Pass(self.last_stack, self.locate),
            lambda own: hidden[None].to(own),
            memory,
            None,
        )
        assert logits is not None
        return logits[0]

    def new_cache(self) -> Any:
        if not self.caches:
            return None
        # Without a config it drops nothing that slides out of a window; the Trace needs every key.
        return (
            EncoderDecoderCache(DynamicCache(), DynamicCache()) if "cross" in self.kinds else DynamicCache()
        )

    def cache_from(self, layers: Sequence[tuple[Tensor, Tensor]]) -> Any:
        cache, device = DynamicCache(), self.network.device
        for layer, (keys, values) in enumerate(layers):
            cache.update(keys.to(device), values.to(device), layer)
        return cache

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

    def blocks(self) -> list[nn.Module]:
        stack = self.network.get_decoder() if self.architecture == "seq2seq" else self.network
        return [each.block for each in stack.modules() if isinstance(each, ObservedBlock)]

    def matrix(self, linear: Any) -> Tensor:
        plain = linear if isinstance(linear, onednn.LINEAR) else frozen(linear)
        return onednn.matrix(plain).detach().to(self.network.device)

    def _source(self, batch: Batch) -> dict[str, Any]:
        # Padding comes last, so a causal mask hides it already.
        real = None if self.architecture == "decoder" else batch.real
        return {
            self.network.main_input_name: batch.source,
            "token_type_ids": batch.segments,
            "attention_mask": real,
        }

    def _logits(
        self,
        batch: Batch,
        run: Pass,
        head_input: Callable[[Tensor], Tensor],
        memory: Tensor | None,
        cache: Any,
    ) -> Tensor | None:
        inputs = self._source(batch)
        if memory is not None:
            encoded = BaseModelOutput(memory.to(self.network.device))
            inputs = {
                "decoder_input_ids": batch.target,
                "encoder_outputs": encoded,
                "attention_mask": batch.real,
            }
        if "decoder" in self.kinds:
            inputs |= {"cache": cache, "use_cache": cache is not None}
        token = _head_input.set(head_input)
        try:
            output = self._call(self.network, run, **inputs)
        finally:
            _head_input.reset(token)
        if self.task == "answer_span":
            return torch.stack([output.start_logits, output.end_logits], -1).cpu()
        return None if self.task == "none" else output.logits.cpu()

    def _call(self, module: nn.Module, run: Pass, **inputs: Any) -> Any:
        device = self.network.device
        inputs = {
            name: x.to(device) if isinstance(x, Tensor) else x for name, x in inputs.items() if x is not None
        }
        with run.active():
            if self.has_qkv or run.observer is None:
                return module(**inputs)
            output = module(**inputs, output_attentions=True)
        stacks: dict[Kind, Any] = (
            {"decoder": output.decoder_attentions, "cross": output.cross_attentions}
            if "encoder_outputs" in inputs
            else {run.stack: output.attentions}
        )
        for kind, layers in stacks.items():
            weights = (each[0] for each in layers if each is not None)
            for layer, each in zip(self.kinds[kind].attending(), weights, strict=True):
                run.observer(Site(kind, layer), PrecomputedWeights.of(each))
        return output


@torch.no_grad()
def frozen(linear: Any) -> nn.Linear:
    """A copy of what a linear layer computes now, with any adapter on it."""
    width = linear.in_features if hasattr(linear, "in_features") else len(linear.weight)
    basis = torch.cat([torch.zeros(1, width), torch.eye(width)]).to(linear.weight.device)
    outputs = linear(basis).cpu()
    copy = nn.Linear(width, outputs.shape[1], device="meta")
    copy.weight, copy.bias = (
        nn.Parameter(each, requires_grad=False) for each in ((outputs[1:] - outputs[0]).T, outputs[0])
    )
    return copy
