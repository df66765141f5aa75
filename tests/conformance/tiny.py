"""A tiny random checkpoint of any architecture, made by shrinking its default config."""

import inspect
import re
from functools import cache
from itertools import product

import numpy as np
import torch
import transformers
from conformance.settings import SETTINGS
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers.models.auto import modeling_auto

TEXT = "The trophy didn't fit in the suitcase because it was too big and the red door was open"
_SPELT = TEXT.replace(" ", " Ġ").split()  # as a byte-level tokenizer spells them
_MERGES = list(dict.fromkeys((word[:end], word[end]) for word in _SPELT for end in range(1, len(word))))
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*"".join(_SPELT)}), *map("".join, _MERGES)]
VOCABULARY, SIDE = 200, 64  # tokens, and pixels of a picture
MOST_PARAMETERS = 40e6
PICTURE = (np.random.default_rng(0).random((6, 8, 3)) * 255).astype("uint8").repeat(12, 0).repeat(12, 1)
SOUND = (np.sin(np.arange(12_000) ** 1.5 / 900) * 12_000).astype("int16")  # at 16 kHz

# The first of these mappings that has an architecture gives its class and what it reads.
HEADS = {
    "IMAGE_TEXT_TO_TEXT": "image-text",
    "SPEECH_SEQ_2_SEQ": "audio",
    "CTC": "audio",
    "SEQ_TO_SEQ_CAUSAL_LM": "text",
    "MASKED_LM": "text",
    "CAUSAL_LM": "text",
    "ZERO_SHOT_IMAGE_CLASSIFICATION": "image-text",
    "IMAGE_CLASSIFICATION": "vision",
    "AUDIO_CLASSIFICATION": "audio",
    "SEQUENCE_CLASSIFICATION": "text",
    "OBJECT_DETECTION": "vision",
    "": None,
}

_LAYERS = r"(num|n)_(hidden_|encoder_|decoder_)?layers?|(encoder|decoder)_layers|depth"
_HEADS = r"(num|n)_(attention_|decoder_|encoder_)?heads?|(en|de)coder(_num)?_attention_heads"
_KEY_HEADS = r"(en|de)?(coder_)?num_(key_value|kv)_heads|kv_n_heads"
_WIDTH = r"hidden_size|d_model|n_embd|dim|embed_dim|emb_dim|embedding_(size|dim)|word_embed_proj_dim|out_hidden_size"
_HEAD_WIDTH = r"head_dim|d_kv|d_head|dim_head|kv_channels|attention_head_dim"
_INNER = r".*intermediate_size.*|.*ffn_(hidden_)?(dim|size)|d_ff|dff|n_inner|d_inner|hidden_dim|.*lora_rank"
_LISTS = {"image_size": [SIDE] * 2, "patch_size": [16] * 2, "image_grid_pinpoints": [[2 * SIDE] * 2]}
_EXPERTS = r"(moe_)?(num|n)_(local_|routed_)?experts"
_ROUTED = r"num_experts_per_tok(en)?|moe_k|moe_top_?k|top_k_experts"


@cache
def architectures():
    """`{model type: (class, kind)}`. Parts that cannot be saved as a checkpoint of their own are left out."""
    found = {}
    for model_type in transformers.CONFIG_MAPPING.keys():  # noqa: SIM118
        for head, kind in HEADS.items():
            names = getattr(
                modeling_auto, f"MODEL_FOR_{head}_MAPPING_NAMES" if head else "MODEL_MAPPING_NAMES"
            )
            if name := names.get(model_type):
                found[model_type] = name if isinstance(name, str) else name[0], kind
                break
    return found


def kind_of(network, kind):
    """By what the class takes, since a mapping may hold a speech model that writes text."""
    given = set(inspect.signature(network.forward).parameters)
    if kind == "image-text" or {"input_ids", "pixel_values"} <= given:
        return "image-text"
    if given & {"input_values", "input_features"}:
        return "audio"
    if "pixel_values" in given:
        return "vision"
    return kind or ("text" if "input_ids" in given else None)


def shrunk(settings, layers, keep_heads, ids):
    """`keep_heads` leaves each head as wide as it was, for configs whose other sizes depend on that."""

    def first(pattern):
        return next((v for k, v in settings.items() if re.fullmatch(pattern, k) and type(v) is int), None)

    depth, heads, width = first(_LAYERS), first(_HEADS), first(_WIDTH)
    by_layer = [value for value in settings.values() if isinstance(value, list) and len(value) == depth]
    # Enough layers to hold one of each type.
    kinds = max((each.index(value) + 1 for each in by_layer for value in each), default=0)
    kept = min(depth or 0, max(layers, min(kinds, 8)))
    head = (first(_HEAD_WIDTH) or (width or 16) // (heads or 1)) if keep_heads else 16
    count = 2 if keep_heads else 4

    def new(name, value):
        if not isinstance(name, str):
            return value
        if name in ("out_features", "out_indices"):
            return None
        if name == "per_layer_config" and value:
            return {layer: each for layer, each in value.items() if int(layer) < kept}
        if isinstance(value, dict):
            return (
                value
                if name.startswith(("rope", "id2", "label2"))
                else shrunk(value, layers, keep_heads, ids)
            )
        if isinstance(value, list) and len(value) == depth:
            return value[:kept]
        if re.search(r"token_(id|index)$|_index$", name) and (
            value or name.startswith(("pad", "eos", "decoder_s"))
        ):
            usual = {"pad": 0, "bos": 2, "dec": 2, "eos": 3, "sep": 3}.get(name[:3])
            return ids.setdefault(name, len(WORDS) + len(ids)) if usual is None else usual
        if isinstance(value, list | tuple) and name in _LISTS:
            return _LISTS[name]
        if type(value) is not int:
            return value
        rules = {
            _LAYERS: min(value, kept),
            _HEADS: count,
            _KEY_HEADS: count if value == heads else count // 2,
            _WIDTH + r"|(text|mm|mt|projection)_(hidden_)?(size|dim)": count * head,
            _HEAD_WIDTH: head,
            _INNER: 64 if value > 64 else value,
            _EXPERTS: min(value, 4),
            _ROUTED: min(value, 2),
            r"n_group|topk_group|first_k_dense_replace|num_dense_layers": min(value, 1),
            r".*vocab_size.*": VOCABULARY,
            r"sliding_window|attention_chunk_size": 6,
            r"image_size": SIDE,
            r"patch_size": 16 if value > 4 else value,
            r"mm_tokens_per_image|image_seq_length": 4,
            r"(linear_num|index_n)_heads": min(value, 4),
            r"rotary_dim": min(value, head // 2),
            r"(mamba_)?chunk_size": min(value, 8),
            r"num_kv_shared_layers": min(value, kept // 3),
        }
        return next((size for pattern, size in rules.items() if re.fullmatch(pattern, name)), value)

    return {name: new(name, value) for name, value in settings.items()}


def candidates(family):
    """Ever larger configs. The caller takes the first with which the stock model runs."""
    special = SETTINGS.get(family.config_class.model_type, {})
    default = family.config_class().to_dict()
    for layers, keep_heads in product((2, 8, 100), (False, True)):
        settings = shrunk(default, layers, keep_heads, {})
        yield lambda settings=settings: family.config_class.from_dict(_merged(settings, special))


def _merged(settings, changes):
    nested = {k: _merged(settings[k], v) for k, v in changes.items() if isinstance(settings.get(k), dict)}
    return settings | changes | nested


def build(family, config):
    with torch.device("meta"):
        if (
            count := family._from_config(config, attn_implementation="eager").num_parameters()
        ) > MOST_PARAMETERS:
            raise ValueError(f"it keeps {count:,} parameters")
    torch.manual_seed(0)
    network = family._from_config(config, attn_implementation="eager", dtype=torch.float32)
    network.eval().requires_grad_(False)
    for name, weight in network.named_parameters():  # as first drawn, attention is too even to tell anything
        if weight.ndim > 1 and re.search("weight|proj|position|token", name):
            weight.normal_(std=min(0.3, 1.2 * (weight[0].numel() if weight.ndim != 3 else 64) ** -0.5))
    return network


def tokenizer(words=WORDS, **options):
    """Of the class that any architecture loads as it was saved."""
    backend = Tokenizer(models.BPE({word: id for id, word in enumerate(words)}, _MERGES, unk_token="[UNK]"))
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    named = {f"{name[1:-1].lower()}_token": name for name in WORDS[:5]}
    return transformers.TokenizersBackend(
        tokenizer_object=backend, model_input_names=["input_ids", "attention_mask"], **named | options
    )
