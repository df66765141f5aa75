"""Each architecture's own processor, with its default settings and a tiny vocabulary."""

import inspect
import json
import re
import tempfile
from pathlib import Path

import torch
import transformers
from conformance import tiny
from PIL import Image
from transformers.models.auto import feature_extraction_auto, image_processing_auto, processing_auto

SIDE = tiny.SIDE
_TEMPLATE = (
    "[CLS]{% for turn in messages %}{% for part in turn.content %}"
    "{{ PLACEHOLDER if part.type == 'image' else part.text }} {% endfor %}{% endfor %}[SEP]"
)
_USUAL = ("pad_token", "unk_token", "bos_token", "eos_token", "add_bos_token", "add_eos_token")


def processor_of(config, kind):
    if kind == "vision":
        return _image_processor(config)
    if kind == "audio":
        return _audio_processor(config)
    return _image_text_processor(config) if kind == "image-text" else None


def processed(processor, kind):
    """The stock processor's inputs for the picture or the sound."""
    if kind == "audio":
        extractor = getattr(processor, "feature_extractor", processor)
        given = extractor(tiny.SOUND / 32768, sampling_rate=16_000, return_tensors="pt")
        return {name: each for name, each in given.items() if name != "attention_mask"}
    picture = Image.fromarray(tiny.PICTURE)
    if kind == "vision":
        return {"pixel_values": processor(images=picture, return_tensors="pt")["pixel_values"]}
    if not processor.chat_template:
        return dict(processor(images=picture, text=tiny.TEXT, return_tensors="pt"))
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": tiny.TEXT}]}
    prompt = processor.apply_chat_template([turn], tokenize=False)
    return dict(
        processor(
            images=picture,
            text=prompt,
            add_special_tokens=False,
            **_untiled(processor.image_processor),
            return_tensors="pt",
        )
    )


def with_picture(processor, ids):
    """The processor's inputs, with other tokens after the picture. Its own must open the text."""
    inputs = processed(processor, "image-text")
    own = inputs.pop("input_ids")
    shared = min(own.shape[1], ids.shape[1]) - len(tiny.TEXT.split()) - 4
    assert torch.equal(ids[:, : max(0, shared)], own[:, : max(0, shared)]), (
        "the tokens are not the processor's"
    )
    inputs.pop("attention_mask", None)
    for name in [name for name in inputs if name.endswith("type_ids")]:
        inputs[name] = torch.nn.functional.pad(inputs[name], (0, ids.shape[1] - own.shape[1]))
    return inputs | {"input_ids": ids}


def _untiled(image_processor):
    return {
        name: False for name in ("do_image_splitting", "crop_to_patches") if hasattr(image_processor, name)
    }


def _image_processor(config):
    names = image_processing_auto.IMAGE_PROCESSOR_MAPPING_NAMES
    found = (
        names.get(config.model_type)
        or names["qwen2_vl" if hasattr(config, "vision_start_token_id") else "vit"]
    )
    family = getattr(transformers, found.get("torchvision") or found["pil"])
    default, vision = family(), getattr(config, "vision_config", None) or config
    settings = _untiled(default)
    for name in ("size", "crop_size", "max_image_size"):
        if sizes := dict(getattr(default, name, None) or {}):
            is_area = hasattr(default, "merge_size") and "shortest_edge" in sizes
            settings[name] = (
                {"shortest_edge": 56 * 56, "longest_edge": 400 * 400}
                if is_area
                else dict.fromkeys(sizes, SIDE)
            )
    if hasattr(default, "image_grid_pinpoints"):
        settings["image_grid_pinpoints"] = config.image_grid_pinpoints
    for name in ("patch_size", "temporal_patch_size"):
        if type(getattr(default, name, None)) is int and type(getattr(vision, name, None)) is int:
            settings[name] = getattr(vision, name)
    return family(**settings)


def _audio_processor(config):
    name = feature_extraction_auto.FEATURE_EXTRACTOR_MAPPING_NAMES[config.model_type]
    extractor = getattr(transformers, name)()
    if not hasattr(config, "conv_stride"):
        return extractor
    with tempfile.TemporaryDirectory() as folder:
        letters = {"<pad>": 0, "<unk>": 1, "|": 2} | {chr(65 + index): 3 + index for index in range(26)}
        (vocabulary := Path(folder) / "vocab.json").write_text(json.dumps(letters))
        return transformers.Wav2Vec2Processor(extractor, transformers.Wav2Vec2CTCTokenizer(str(vocabulary)))


def _image_text_processor(config):
    family = getattr(transformers, processing_auto.PROCESSOR_MAPPING_NAMES[config.model_type])
    wanted, vision = inspect.signature(family.__init__).parameters, config.vision_config
    parts = {"image_processor": _image_processor(config), "tokenizer": tiny.tokenizer()}
    if not any(hasattr(config, name) for name in ("image_token_id", "image_token_index")):
        return family(**parts)
    if "video_processor" in wanted:
        parts["video_processor"] = transformers.Qwen2VLVideoProcessor()
    patches = (SIDE // 16) ** 2
    merged = (
        getattr(config, "mm_tokens_per_image", None) or patches // getattr(config, "scale_factor", 1) ** 2
    )
    settings = {
        "patch_size": getattr(vision, "patch_size", None),
        "vision_feature_select_strategy": getattr(config, "vision_feature_select_strategy", None),
        "num_additional_image_tokens": 1,
        "image_seq_len": merged,
        "num_image_tokens": patches,
        "image_seq_length": getattr(config, "image_seq_length", merged),
    }
    parts["tokenizer"] = _tokenizer(config, inspect.getsource(family))
    if "feature_extractor" in wanted:
        parts["feature_extractor"] = _audio_processor(config)
    processor = family(**parts | {name: value for name, value in settings.items() if name in wanted})
    spoken = getattr(processor.tokenizer, "image_token", None) if hasattr(processor, "boi_token") else None
    config.image_token_id = processor.tokenizer.convert_tokens_to_ids(spoken or processor.image_token)
    processor.chat_template = _TEMPLATE.replace("PLACEHOLDER", repr(processor.image_token))
    return processor


def _tokenizer(config, source):
    """With each special token that the processor's source asks for, under the id that the config gives it."""
    asked = {"image_token", *re.findall(r"""tokenizer(?:\.|, ")(\w+_token)""", source)} - {*_USUAL}
    spelt = re.findall(r"""["'](<[\w|-]+>|\[IMG\w*\])["']""", source)
    words = tiny.WORDS + [f"<unused{id}>" for id in range(len(tiny.WORDS), tiny.VOCABULARY)]
    free = iter(range(tiny.VOCABULARY - 1, 0, -1))
    named = {name: "<image>" if name == "image_token" else f"<{name}>" for name in sorted(asked)}
    for name, token in named.items():
        ids = [id for end in ("_id", "_index") if type(id := getattr(config, name + end, None)) is int]
        words[ids[0] if ids and ids[0] >= len(tiny.WORDS) else next(free)] = token
    others = [token for token in dict.fromkeys(spelt) if token not in words]
    for token in others:
        words[next(free)] = token
    tokenizer = tiny.tokenizer(words, extra_special_tokens=named, bos_token="[CLS]")
    tokenizer.add_tokens(others, special_tokens=True)
    return tokenizer
