"""A transformers model behind the Model interface, with no code for any one family."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import EncoderDecoderCache

from headscope.model.core.model import Batch, Model, Output, rows_at
from headscope.model.core.points import Pass, Site
from headscope.model.core.records import PrecomputedWeights
from headscope.model.loading import linears
from headscope.model.loading.kv_cache import growing_cache
from headscope.model.loading.onednn import PackedLinear
from headscope.model.loading.products import Products
from headscope.model.schema import Kind

VOCABULARY_TASKS = ("next_token", "masked_word", "output_text")

# Chooses what the vocabulary head reads. Over all positions it would add a third to a run.
_head_input: ContextVar[Callable[[Tensor], Tensor]] = ContextVar("head_input", default=lambda hidden: hidden)


@dataclass(eq=False, kw_only=True)
class Pretrained(Model):
    network: Any
    projections: dict[Site, nn.Module] = field(default_factory=dict)
    unplaced: list[Site] = field(default_factory=list)  # at load: the layers whose modules are not yet known
    last_blocks: list[nn.Module] = field(default_factory=list)
    on_rerun: Callable[[], None] = lambda: None
    _encoded: tuple[Any, int] = (None, 0)  # the class of the encoder's output, and its width
    _head_is_plain: bool | None = None  # whether the model leaves its head's logits as they are

    @property
    def whole_network(self) -> Any:
        return self.forms[-1].network

    def as_form[P: Pretrained](self, form: type[P], **changes: Any) -> P:
        """The same network behind another adapter."""
        return form(**{each.name: getattr(self, each.name) for each in fields(self)} | changes)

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
        output = self.call(stack, run, **self.source_of(batch))
        memory: Tensor = output.last_hidden_state
        self._encoded = type(output), memory.shape[-1]
        return memory

    def forward(self, batch: Batch, run: Pass, at: Tensor, memory: Any, cache: Any) -> Output:
        seen: list[Tensor] = []

        def select(hidden: Tensor) -> Tensor:
            seen.append(hidden)
            return rows_at(hidden, at)

        logits = self._logits(batch, run, select, memory, cache)
        if self.task in (*VOCABULARY_TASKS, "tags") and logits is not None and not seen:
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
        memory = torch.zeros(1, 1, self._encoded[1]) if self.architecture == "seq2seq" else None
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
        return (
            EncoderDecoderCache(growing_cache(), growing_cache())
            if "cross" in self.kinds
            else growing_cache()
        )

    def cache_from(self, layers: Sequence[tuple[Tensor, Tensor]]) -> Any:
        device = self.network.device
        return growing_cache([(keys.to(device), values.to(device)) for keys, values in layers])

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
        return self.matrix(linear).T.cpu(), bias.cpu() if isinstance(bias, Tensor) else None

    def blocks(self) -> list[nn.Module]:
        return self.last_blocks

    def matrix(self, linear: Any) -> Tensor:
        plain = linear if isinstance(linear, (*linears.STOCK, PackedLinear)) else frozen(linear)
        return linears.matrix(plain).detach().to(self.network.device)

    def source_of(self, batch: Batch) -> dict[str, Any]:
        # Padding comes last, so a causal mask hides it already.
        real = None if self.architecture == "decoder" else batch.real
        inputs = {
            self.network.main_input_name: batch.source,
            "token_type_ids": batch.segments,
            "attention_mask": real,
        }
        if hasattr(self.network.config, "mask_ratio"):  # a masked autoencoder shuffles its patches by this
            patches = batch.source.shape[2:].numel() // self.layout.patch**2
            inputs["noise"] = torch.arange(patches).expand(len(batch.source), -1).to(self.network.device)
        return {name: each for name, each in inputs.items() if each is not None}

    def inputs_of(self, batch: Batch, run: Pass, memory: Any, cache: Any) -> dict[str, Any]:
        inputs = self.source_of(batch)
        if memory is not None:
            # A classifier's decoder reads the text itself, which the network shifts in its own way.
            read = (
                inputs
                if self.classifies
                else {"decoder_input_ids": batch.target, "attention_mask": batch.real}
            )
            inputs = read | {
                "encoder_outputs": self._encoded[0](last_hidden_state=memory.to(self.network.device))
            }
        if run.offset and hasattr(self.network.base_model, "rope_deltas"):
            # It would count on from the last picture that it was given, by whichever request.
            inputs["position_ids"] = (torch.arange(batch.source.shape[1]) + run.offset).expand(
                len(batch.source), -1
            )
        return inputs | ({"cache": cache, "use_cache": cache is not None} if "decoder" in self.kinds else {})

    def _logits(
        self,
        batch: Batch,
        run: Pass,
        head_input: Callable[[Tensor], Tensor],
        memory: Any,
        cache: Any,
    ) -> Tensor | None:
        token = _head_input.set(head_input)
        try:
            output = self.call(self.network, run, **self.inputs_of(batch, run, memory, cache))
        finally:
            _head_input.reset(token)
        if self.task == "answer_span":
            return torch.stack([output.start_logits, output.end_logits], -1).cpu()
        return (
            None
            if self.task == "none"
            else output["logits" if "logits" in output else "logits_per_text"].cpu()
        )

    def call(self, module: nn.Module, run: Pass, **inputs: Any) -> Any:
        if self.has_values:
            run.context = partial(Products, run, self.kinds)
        device = self.network.device
        inputs = {
            name: x.to(device) if isinstance(x, Tensor) else x for name, x in inputs.items() if x is not None
        }
        with run.active():
            if self.editable or run.observer is None:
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
