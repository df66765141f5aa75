"""What a stock network reads and predicts, from its config, its tokenizer and its processor."""

import inspect
from pathlib import Path
from typing import Any

from transformers import AutoFeatureExtractor, AutoImageProcessor, AutoProcessor, AutoTokenizer

from headscope.model.catalogue import Reads
from headscope.model.core.seen import Layout
from headscope.model.errors import UnsupportedError
from headscope.model.loading import download, half_precision
from headscope.model.loading.heads import task_of
from headscope.model.loading.hooks import extra_tokens
from headscope.model.loading.pretrained import Pretrained
from headscope.model.text.tags import BLANK, SPACE
from headscope.model.text.tokenizer import NoText, Tokenizer

# ModernBERT's middle layers magnify rounding: faster kernels before them move its weights by up to 6e-4.
_SENSITIVE = ("modernbert",)
_SPOKEN = {"<pad>": BLANK, "[PAD]": BLANK, "|": SPACE}


def takes(network: Any, *names: str) -> bool:
    return bool(inspect.signature(network.forward).parameters.keys() & names)


def is_two_towers(network: Any) -> bool:
    """As CLIP is."""
    return (
        takes(network, "return_loss") and hasattr(network, "text_model") and hasattr(network, "vision_model")
    )


def reads_of(name: str, network: Any) -> Reads:
    config, main = network.config, network.main_input_name
    if main == "input_ids" and takes(network, main):
        return "text"
    if main == "pixel_values" and not takes(network, "input_ids"):
        if _patch(config):
            return "image"
        cause = "does not cut a picture into one grid of square patches, as a vision transformer does"
    elif config.model_type == "whisper" or (main == "input_values" and hasattr(config, "conv_stride")):
        return "audio"
    elif main in ("input_values", "input_features"):
        cause = "turns sound into tokens in another way than Whisper and wav2vec2 do"
    elif main == "pixel_values":
        cause = (
            "does not read a picture as tokens in its text, as LLaVA does, or in a second tower, as CLIP does"
        )
    else:
        cause = "reads neither token ids, nor a picture, nor sound"
    raise UnsupportedError(f"{name} {cause}. Choose another model.")


def described(
    name: str, network: Any, folder: Path | None, backend: Any, notes: tuple[str, ...] = ()
) -> Pretrained:
    reads, config, task = reads_of(name, network), network.config, task_of(network)
    task = "score" if is_two_towers(network) else task
    writes_or_reads = reads == "text" or task == "output_text"
    if backend is None and (writes_or_reads or task == "tags"):
        backend = _tokenizer(name, folder)
    processor = _processor(name, network, reads, folder)
    tokenizer = Tokenizer(backend, processor if reads == "text" else None) if writes_or_reads else NoText()
    generation = getattr(network, "generation_config", None) or config
    text_config = config.get_text_config()
    start, first, end = (
        _setting(key, generation, config, text_config)
        for key in ("decoder_start_token_id", "bos_token_id", "eos_token_id")
    )
    rope = getattr(text_config, "rope_parameters", None) or {}
    languages = _languages(generation, backend) if task == "output_text" else {}
    return Pretrained(
        name=name,
        network=network.eval().requires_grad_(False),
        tokenizer=tokenizer,
        mask_token=tokenizer.mask_token if task == "masked_word" else None,
        has_chat=tokenizer.has_chat,
        padding_id=getattr(text_config, "pad_token_id", None) or 0,
        rotation_switch=rope.get("original_max_position_embeddings")
        if rope.get("rope_type") == "longrope"
        else None,
        reads=reads,
        processor=processor,
        layout=_layout(network, reads),
        task=task,
        limit=min(backend.model_max_length, _positions(network, text_config)) if reads == "text" else 0,
        output_limit=getattr(config, "max_target_positions", None)
        or (_positions(network, text_config) if reads == "image" and task == "output_text" else None),
        nbytes=half_precision.bytes_held(network),
        parameters=network.num_parameters(),
        sensitive=config.model_type in _SENSITIVE,
        classes=_classes(config, backend if reads == "audio" else None)
        if task in ("class", "score", "tags")
        else (),
        multi_label=getattr(config, "problem_type", None) == "multi_label_classification",
        start_id=start if start is not None else _setting_or_zero(end if languages else first),
        forced=_forced(generation, config, bool(languages)),
        languages=tuple(languages),
        language_ids=languages,
        translate_id=getattr(generation, "task_to_id", {}).get("translate"),
        end_ids=frozenset([] if end is None else [end] if isinstance(end, int) else end),
        alignment_heads=tuple(map(tuple, getattr(generation, "alignment_heads", None) or ())),
        notes=notes,
        device=str(network.device),
    )


def _tokenizer(name: str, folder: Path | None) -> Any:
    if folder is None or not download.has_tokenizer(folder):
        raise UnsupportedError(f"{name} has no tokenizer. Save one beside it, or in Python pass tokenizer=.")
    try:
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except ImportError as error:
        raise UnsupportedError(
            f"The tokenizer of {name} needs another library. {str(error).strip()}"
        ) from error


def _processor(name: str, network: Any, reads: Reads, folder: Path | None) -> Any:
    saved = folder is not None and download.has_processor(folder)
    if reads == "text" and not (saved and takes(network, "pixel_values")):
        return None
    if not saved:
        raise UnsupportedError(
            f"{name} has no saved processor. Save the model and its processor to a folder first."
        )
    kinds: dict[Reads, Any] = {
        "text": AutoProcessor,
        "image": AutoImageProcessor,
        "audio": AutoFeatureExtractor,
    }
    try:
        return kinds[reads].from_pretrained(folder, trust_remote_code=False)
    except ImportError as error:
        raise UnsupportedError(
            f"The processor of {name} needs another library. {str(error).strip()}"
        ) from error


def _patch(config: Any) -> int:
    side = getattr(getattr(config, "encoder", None) or config, "patch_size", None)
    return side if isinstance(side, int) else 0


def _layout(network: Any, reads: Reads) -> Layout:
    config = network.config
    if reads == "audio":
        return Layout(
            convolutions=tuple(
                zip(*(getattr(config, f"conv_{n}", ()) for n in ("kernel", "stride")), strict=True)
            )
        )
    if reads == "text":
        return Layout()
    holder = next((each for each in network.modules() if any(extra_tokens(each))), network)
    leading, trailing = (
        tuple(
            f"[{name}{index if len(rows) > 1 else ''}]"
            for name, rows in side.items()
            for index in range(len(rows))
        )
        for side in extra_tokens(holder)
    )
    return Layout(_patch(config), leading, trailing)


def _classes(config: Any, letters: Any) -> tuple[str, ...]:
    if letters is not None:
        tokens = (letters.convert_ids_to_tokens(id) or f"⟨{id}⟩" for id in range(config.vocab_size))
        return tuple(_SPOKEN.get(token, token) for token in tokens)
    return tuple(label for _, label in sorted((getattr(config, "id2label", None) or {0: "Score"}).items()))


def _setting(key: str, *configs: Any) -> Any:
    return next((value for config in configs if (value := getattr(config, key, None)) is not None), None)


def _setting_or_zero(id: object) -> int:
    return id if isinstance(id, int) else 0


def _languages(generation: Any, backend: Any) -> dict[str, int]:
    """By their codes, such as `fr` or `fra_Latn`."""
    if spoken := getattr(generation, "lang_to_id", None):
        return {token.strip("<|>"): id for token, id in spoken.items()}
    if not hasattr(backend, "src_lang"):
        return {}
    own = {backend.bos_token, backend.eos_token, backend.unk_token, backend.pad_token, backend.mask_token}
    codes = [token for token in backend.all_special_tokens if token not in own]
    return getattr(backend, "lang_code_to_id", None) or {
        code: backend.convert_tokens_to_ids(code) for code in codes
    }


def _forced(generation: Any, config: Any, multilingual: bool) -> tuple[tuple[int, ...], ...]:
    """BART must open with its start token. Whisper picks one of its languages, and is then told to transcribe."""
    if (plain := getattr(generation, "no_timestamps_token_id", None)) is not None:
        if multilingual:
            return tuple(generation.lang_to_id.values()), (generation.task_to_id["transcribe"],), (plain,)
        return ((plain,),)
    first = _setting("forced_bos_token_id", generation, config)
    return ((first,),) if first is not None and config.is_encoder_decoder else ()


def _positions(network: Any, config: Any) -> int:
    """How many tokens the model can place. RoBERTa's table starts counting after its padding row."""
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding, most = getattr(table, "padding_idx", None), getattr(config, "max_position_embeddings", None) or 0
    most = most - (0 if padding is None else padding + 1) if most > 0 else 1 << 20
    return int(min(most, getattr(config, "longest_in_full", most)))
