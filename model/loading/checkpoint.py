"""What a transformers checkpoint is: the class that loads it, what it reads and what it was trained to do."""

import threading
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers import AutoConfig, AutoFeatureExtractor, AutoImageProcessor, AutoTokenizer

from headscope.model.catalogue import Reads
from headscope.model.core.predictions import Task
from headscope.model.errors import UnsupportedError
from headscope.model.loading import download
from headscope.model.loading.pretrained import Pretrained
from headscope.model.text.tokenizer import NoText, Tokenizer

_HEADS: dict[str, tuple[str, Task]] = {
    "ForMaskedLM": ("AutoModelForMaskedLM", "masked_word"),
    "ForPreTraining": ("AutoModelForMaskedLM", "masked_word"),
    "ForCausalLM": ("AutoModelForCausalLM", "next_token"),
    "LMHeadModel": ("AutoModelForCausalLM", "next_token"),
    "ForSequenceClassification": ("AutoModelForSequenceClassification", "class"),
    "ForImageClassification": ("AutoModelForImageClassification", "class"),
    "ForQuestionAnswering": ("AutoModelForQuestionAnswering", "answer_span"),
    "EncoderModel": ("AutoModelForTextEncoding", "none"),
    "WhisperForConditionalGeneration": ("AutoModelForSpeechSeq2Seq", "output_text"),
}
# ModernBERT's middle layers magnify rounding: faster kernels before them move its weights by up to 6e-4.
_SENSITIVE = ("modernbert",)
_building = threading.Lock()  # transformers patches torch's globals while it builds a model


def check_loadable(name: str, folder: Path, max_bytes: int | None) -> None:
    """Refuse from the config alone what cannot run here."""
    if not (folder / "config.json").exists():
        raise UnsupportedError(f"{name} has no config.json. Name a folder written by save_pretrained.")
    settings, _ = transformers.PreTrainedConfig.get_config_dict(folder)
    if settings.get("model_type") not in transformers.CONFIG_MAPPING and "auto_map" in settings:
        raise UnsupportedError(
            f"{name} needs its own code, which Headscope never runs. Choose another model."
        )
    if "quantization_config" in settings:  # these fetch and run kernels
        raise UnsupportedError(f"{name} is quantized. Choose the checkpoint that it was made from.")
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False, attn_implementation="eager")
    with _building, torch.device("meta"):
        skeleton = _head(config)[0].from_config(config, trust_remote_code=False)
    _reads(name, skeleton)
    nbytes = 4 * int(skeleton.num_parameters())
    if max_bytes is not None and nbytes > max_bytes:
        raise UnsupportedError(
            f"{name} needs {nbytes / 2**30:.1f} GiB and models may use {max_bytes / 2**30:.1f} GiB. "
            "Choose a smaller model, or start the server with a larger --model-cache."
        )


def from_folder(name: str, folder: Path, device: str) -> Pretrained:
    """The stock model, with eager attention."""
    auto, task = _head(AutoConfig.from_pretrained(folder, trust_remote_code=False))
    with _building:
        network, loading = auto.from_pretrained(
            folder,
            dtype=torch.float32,  # float16 gives Pythia NaN
            attn_implementation="eager",
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
        )
    # transformers fills in missing weights at random, and no random number may pass as the model's.
    if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key or task == "class"):
        if network.base_model is network or any(key.startswith(network.base_model_prefix) for key in missing):
            raise UnsupportedError(
                f"{name} lacks some weights, such as {missing[0]}. Choose a whole checkpoint."
            )
        network, task = network.base_model, "none"
    return _described(name, network.to(device), task, folder, None)


def from_memory(original: Any, tokenizer: Any) -> Pretrained:
    """A twin of a user's loaded model: its own modules and config around the same float32 weights."""
    head = original.get_output_embeddings()
    copied = set() if head is None else set(map(id, head.parameters()))
    shared = {
        id(each): nn.Parameter(each.detach().to(torch.float32, copy=id(each) in copied), requires_grad=False)
        for each in original.parameters()
    }
    network = deepcopy(original, shared).float()
    network.set_attn_implementation("eager")
    for module in network.modules():
        if isinstance(module, transformers.PreTrainedModel):
            module.config._attn_implementation = "eager"  # also where the setter declines
    name = original.name_or_path
    folder = (Path(name) if Path(name).is_dir() else download.cached(name)) if name else None
    task = _head(network.config, type(original).__name__)[1]
    title = (Path(name).name if Path(name).is_dir() else name) or type(original).__name__
    return _described(f"{title} (in memory)", network, task, folder, tokenizer)


def _head(config: Any, trained: str | None = None) -> tuple[Any, Task]:
    """The class that loads the checkpoint with the head it was trained with."""
    trained = trained or (config.architectures or [""])[0]
    auto, task = next((head for end, head in _HEADS.items() if trained.endswith(end)), ("AutoModel", "none"))
    if config.is_encoder_decoder and task != "output_text" and not trained.endswith("EncoderModel"):
        writes = trained.endswith(("ForConditionalGeneration", "MTModel", "WithLMHeadModel"))
        auto, task = ("AutoModelForSeq2SeqLM", "output_text") if writes else ("AutoModel", "none")
    return getattr(transformers, auto), task


def _reads(name: str, network: Any) -> Reads:
    config = network.config
    if network.main_input_name == "input_ids":
        return "text"
    if network.main_input_name == "pixel_values" and isinstance(getattr(config, "patch_size", None), int):
        return "image"
    if config.model_type == "whisper":
        return "audio"
    raise UnsupportedError(
        f"{name} is not a text model, a vision transformer or Whisper. Choose one of those."
    )


def _described(name: str, network: Any, task: Task, folder: Path | None, backend: Any) -> Pretrained:
    reads, config = _reads(name, network), network.config
    if backend is None and reads != "image":
        if folder is None or not (
            download.has_vocabulary(folder) or (folder / "tokenizer_config.json").exists()
        ):
            raise UnsupportedError(
                f"{name} has no tokenizer. Save one beside it, or in Python pass tokenizer=."
            )
        backend = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    processors: dict[Reads, Any] = {"image": AutoImageProcessor, "audio": AutoFeatureExtractor}
    if reads != "text" and folder is None:
        raise UnsupportedError(
            f"{name} has no saved processor. Save the model and its processor to a folder first."
        )

    generation = getattr(network, "generation_config", None) or config
    start, end = (_setting(key, generation, config) for key in ("decoder_start_token_id", "eos_token_id"))
    text_config, problem = config.get_text_config(), getattr(config, "problem_type", None)
    classes = tuple(label for _, label in sorted(config.id2label.items())) if task == "class" else ()
    multi_label = problem == "multi_label_classification"
    if classes and (problem == "regression" or (len(classes) == 1 and not multi_label)):
        task = "score"
    tokenizer = NoText() if reads == "image" else Tokenizer(backend)
    rope = getattr(text_config, "rope_parameters", None) or {}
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
        processor=processors[reads].from_pretrained(folder, trust_remote_code=False)
        if reads != "text"
        else None,
        patch=config.patch_size if reads == "image" else 0,
        task=task,
        limit=min(backend.model_max_length, _positions(network, text_config)) if reads == "text" else 0,
        output_limit=getattr(config, "max_target_positions", None),
        nbytes=4 * network.num_parameters(),
        sensitive=config.model_type in _SENSITIVE,
        classes=classes,
        multi_label=multi_label,
        start_id=start or 0,
        forced=_forced(generation, config),
        end_ids=frozenset([] if end is None else [end] if isinstance(end, int) else end),
        alignment_heads=tuple(map(tuple, getattr(generation, "alignment_heads", None) or ())),
    )


def _setting(key: str, *configs: Any) -> Any:
    return next((value for config in configs if (value := getattr(config, key, None)) is not None), None)


def _forced(generation: Any, config: Any) -> tuple[tuple[int, ...], ...]:
    """BART must open with its start token. Whisper picks one of its languages, and is then told to transcribe."""
    if (plain := getattr(generation, "no_timestamps_token_id", None)) is not None:
        if languages := getattr(generation, "lang_to_id", None):
            return tuple(languages.values()), (generation.task_to_id["transcribe"],), (plain,)
        return ((plain,),)
    first = _setting("forced_bos_token_id", generation, config)
    return ((first,),) if first is not None and config.is_encoder_decoder else ()


def _positions(network: Any, config: Any) -> int:
    """How many tokens the model can place. RoBERTa's table starts counting after its padding row."""
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return int(getattr(config, "max_position_embeddings", 0) or 1 << 20) - (
        0 if padding is None else padding + 1
    )
