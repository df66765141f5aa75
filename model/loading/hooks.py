"""Where a transformers model reports to a Pass. Each hook acts only while one is active in the calling context."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from headscope.model.core.points import Pass, Point, current, with_first
from headscope.model.loading import rotations

IMPLEMENTATION = "headscope"
_TABLE_NAME = re.compile(r"(^|\.)(wpe|position_embeddings?|embed_positions|positions_embed)$")
_LEADING = {
    "cls_token": "CLS",
    "class_embedding": "CLS",
    "distillation_token": "DIST",
    "register_tokens": "REG",
}
_TRAILING = {"detection_tokens": "DET"}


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


def use_interface(whole: Any, reader: Any) -> bool:
    """Whether the part that reads the input now calls Headscope for its attention."""
    whole.set_attn_implementation(IMPLEMENTATION)
    return bool(reader.config._attn_implementation == IMPLEMENTATION)


@contextmanager
def during(run: Pass | None) -> Iterator[None]:
    """Inside another pass or none, report to this one. With None, the model computes as it does by itself."""
    token = current.set(None)
    try:
        with run.active() if run else nullcontext():
            yield
    finally:
        current.reset(token)


def watch_positions(network: nn.Module, widths: set[int]) -> None:
    """Record what the position modules really put out, since configs mislead, and switch them off."""

    def table(_module: nn.Module, _inputs: Any, output: Any) -> Tensor | None:
        if (run := current.get()) is None or not isinstance(output, Tensor) or output.shape[-1] not in widths:
            return None
        off = run.positions_off
        used = torch.zeros_like(output) if off else output
        run.positions["table"] = (used[0] if used.ndim == 3 else used).detach().cpu().clone()
        return used

    def patches(module: Any, args: Any, output: Any) -> Any:
        """A vision transformer's table is a bare parameter, perhaps resized, so it is found by subtraction."""
        if (run := current.get()) is None or not isinstance(output, Tensor | tuple):
            return None
        content = module.patch_embeddings(args[0])
        content = content if isinstance(content, Tensor) else content[0]
        content = content.flatten(2).mT if content.ndim == 4 else content
        leading, trailing = (
            [x.expand(len(content), -1, -1) for x in side.values()] for side in extra_tokens(module)
        )
        plain = torch.cat([*leading, content, *trailing], 1)

        def replaced(own: Tensor) -> Tensor:
            used = plain if run.positions_off else own
            if not torch.equal(own, plain):
                run.positions["table"] = (used - plain)[0].detach().cpu()
            return used

        return with_first(output, replaced)

    def rotation(_module: nn.Module, args: Any, kwargs: Any, output: Any) -> Any:
        is_complex = isinstance(output, Tensor) and output.is_complex()
        pair = (output.real, output.imag) if is_complex else output
        if (run := current.get()) is None or not (isinstance(pair, tuple) and pair[0].ndim == 3):
            return None
        cos, sin = pair
        if run.positions_off:
            cos, sin = torch.hypot(cos, sin), torch.zeros_like(sin)
        layer_type = next((each for each in (*args, *kwargs.values()) if isinstance(each, str)), "")
        name = f"rotary {layer_type}".strip()
        run.positions[name] = torch.stack([cos[0], sin[0]], -1).cpu()
        if is_complex:
            return rotations.marked(torch.complex(cos, sin), name)
        return rotations.marked(cos, name), sin

    for name, module in network.named_modules():
        if type(module).__name__.endswith("RotaryEmbedding"):
            module.register_forward_hook(rotation, with_kwargs=True)
        elif hasattr(module, "patch_embeddings") and type(module).__name__.endswith("Embeddings"):
            module.register_forward_hook(patches)
        elif _TABLE_NAME.search(name):
            module.register_forward_hook(table)


def extra_tokens(module: nn.Module) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The learned tokens that a module puts before and after a picture's patches, each `[token, width]`."""
    own = dict(module.named_parameters(recurse=False))
    leading, trailing = (
        {label: torch.atleast_2d(own[name]).flatten(0, -2) for name, label in side.items() if name in own}
        for side in (_LEADING, _TRAILING)
    )
    return leading, trailing


def watch_block(block: nn.Module, layer: int) -> None:
    """Its input and output become points, and a pass may skip it when it knows the output."""
    forward = block.forward

    def observed(*args: Any, **kwargs: Any) -> Any:
        if (run := current.get()) is None:
            return forward(*args, **kwargs)
        hidden = args[0] if args else kwargs.pop("hidden_states")

        def step(x: Tensor) -> Any:
            return forward(x, *args[1:], **kwargs)

        if hidden.ndim == 2:  # the patches of one picture, without a batch axis
            return run.block(layer, lambda x: step(x[0])[None], hidden[None])[0]
        return run.block(layer, step, hidden)

    block.forward = observed


def watch_feed_forward(module: nn.Module, layer: int) -> None:
    def hook(_module: nn.Module, _inputs: Any, output: Any) -> Any:
        run = current.get()
        return run.output_at(Point("mlp_output", layer, run.stack), output) if run else None

    module.register_forward_hook(hook)
