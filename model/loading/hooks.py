"""Where a transformers model reports to a Pass. Each hook acts only while one is active in the calling context."""

import re
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from headscope.model.core.points import Point, current
from headscope.model.loading import rotations

IMPLEMENTATION = "headscope"
_TABLE_NAME = re.compile(r"(^|\.)(wpe|position_embeddings?|embed_positions|positions_embed)$")


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    if (run := current.get()) is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    scale, causal = options.get("scaling"), options.get("is_causal")
    output = run.attend(
        module,
        query,
        key,
        value,
        scale=query.shape[-1] ** -0.5 if scale is None else scale,
        causal=bool(getattr(module, "is_causal", True)) if causal is None else causal,
        mask=attention_mask,
        bias=options.get("position_bias"),
        softcap=options.get("softcap"),
        sinks=options.get("s_aux"),
    )
    return output.transpose(1, 2).contiguous(), None


AttentionInterface.register(IMPLEMENTATION, _attention)
AttentionMaskInterface.register(IMPLEMENTATION, sdpa_mask)  # without it, masks are silently dropped


def watch_positions(network: nn.Module, width: int) -> None:
    """Record what the position modules really put out, since configs mislead, and switch them off."""

    def table(_module: nn.Module, _inputs: Any, output: Any) -> Tensor | None:
        if (run := current.get()) is None or not isinstance(output, Tensor) or output.shape[-1] != width:
            return None
        off = run.positions_off
        used = torch.zeros_like(output) if off else output
        run.positions["table"] = (used[0] if used.ndim == 3 else used).detach().cpu().clone()
        return used

    def patches(module: Any, args: Any, output: Tensor) -> Tensor | None:
        """A vision transformer's table is a bare parameter, perhaps resized, so it is found by subtraction."""
        if (run := current.get()) is None:
            return None
        content = module.patch_embeddings(args[0])
        plain = torch.cat(
            [module.cls_token.expand(len(output), -1, -1), output[:, 1 : -content.shape[1]], content], 1
        )
        used = plain if run.positions_off else output
        run.positions["table"] = (used - plain)[0].cpu()
        return used

    def rotation(_module: nn.Module, args: Any, kwargs: Any, output: Any) -> tuple[Tensor, Tensor] | None:
        if (run := current.get()) is None or not (isinstance(output, tuple) and output[0].ndim == 3):
            return None
        cos, sin = output
        if run.positions_off:
            cos, sin = torch.hypot(cos, sin), torch.zeros_like(sin)
        layer_type = next((each for each in (*args, *kwargs.values()) if isinstance(each, str)), "")
        name = f"rotary {layer_type}".strip()
        run.positions[name] = torch.stack([cos[0], sin[0]], -1).cpu()
        return rotations.marked(cos, name), sin

    for name, module in network.named_modules():
        if type(module).__name__.endswith("RotaryEmbedding"):
            module.register_forward_hook(rotation, with_kwargs=True)
        elif hasattr(module, "patch_embeddings") and hasattr(module, "cls_token"):
            module.register_forward_hook(patches)
        elif _TABLE_NAME.search(name):
            module.register_forward_hook(table)


class ObservedBlock(nn.Module):
    """A block whose input and output are points, and which a pass may skip when it knows the output."""

    def __init__(self, block: nn.Module, layer: int) -> None:
        super().__init__()
        self.block, self.layer = block, layer

    def forward(self, hidden: Tensor, *args: Any, **kwargs: Any) -> Any:
        def step(x: Tensor) -> Any:
            return self.block(x, *args, **kwargs)

        return step(hidden) if (run := current.get()) is None else run.block(self.layer, step, hidden)

    def __getattr__(self, name: str) -> Any:
        """Models read settings, such as the kind of mask, from their blocks."""
        block = super().__getattr__("block")
        return block if name == "block" else getattr(block, name)


def watch_feed_forward(module: nn.Module, layer: int) -> None:
    def hook(_module: nn.Module, _inputs: Any, output: Any) -> Any:
        run = current.get()
        return run.output_at(Point("mlp_output", layer, run.stack), output) if run else None

    module.register_forward_hook(hook)
