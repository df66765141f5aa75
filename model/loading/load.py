"""Load a checkpoint as float32, tap it, and keep the tap only if it passes the check."""

import logging
import threading
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer

from headscope.model.core.outcome import Task
from headscope.model.errors import HeadscopeError, UnsupportedError
from headscope.model.loading import check, download, hooks, onednn
from headscope.model.loading.catalogue import full_name
from headscope.model.loading.model import Model
from headscope.model.loading.pretrained import Pretrained
from headscope.model.progress import report
from headscope.model.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

FINISHED_WEIGHTS_BYTES = 1 << 30  # an untapped model keeps every weight, so its texts must be shorter
_HEADS: dict[str, tuple[str, Task]] = {
    "ForMaskedLM": ("AutoModelForMaskedLM", "masked_word"),
    "ForPreTraining": ("AutoModelForMaskedLM", "masked_word"),
    "ForCausalLM": ("AutoModelForCausalLM", "next_token"),
    "LMHeadModel": ("AutoModelForCausalLM", "next_token"),
    "ForSequenceClassification": ("AutoModelForSequenceClassification", "class"),
    "ForQuestionAnswering": ("AutoModelForQuestionAnswering", "answer_span"),
    "EncoderModel": ("AutoModelForTextEncoding", "none"),
}
# ModernBERT magnifies rounding: faster kernels move its weights by up to 5e-4, and eager's order does not.
_SENSITIVE = ("modernbert",)
_building = threading.Lock()  # transformers patches torch's globals while it builds a model


def load(source: str | Path, *, device: str = "cpu", max_bytes: int | None = None) -> Model:
    """A string is a hub name, and only a Path is ever read as a folder."""
    name = source.resolve().name if isinstance(source, Path) else full_name(source)
    try:
        folder = source if isinstance(source, Path) else download.cached(name)
        if folder is None:
            report("Downloading")
            files = download.Download(name)
            _admit(name, files.config(), max_bytes)
            folder = files.everything()
        report("Loading the model")
        _admit(name, folder, max_bytes)
        return _build(name, folder, device)
    except HeadscopeError:
        raise
    except Exception as error:  # a checkpoint can be wrong in more ways than transformers has exceptions
        log.info("Loading %s failed", name, exc_info=True)
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise UnsupportedError(
            f"{name} could not be loaded as a text transformer: {cause}. If its files are damaged, "
            "delete them and try again; otherwise choose another model."
        ) from error


def _admit(name: str, folder: Path, max_bytes: int | None) -> None:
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
    if skeleton.main_input_name != "input_ids":
        raise UnsupportedError(f"{name} does not read text. Choose a text model.")
    nbytes = 4 * int(skeleton.num_parameters())
    if max_bytes is not None and nbytes > max_bytes:
        raise UnsupportedError(
            f"{name} needs {nbytes / 2**30:.1f} GiB and models may use {max_bytes / 2**30:.1f} GiB. "
            "Choose a smaller model, or start the server with a larger --model-cache."
        )


def _head(config: Any) -> tuple[Any, Task]:
    """The class that loads the checkpoint with the head it was trained with."""
    trained = (config.architectures or [""])[0]
    auto, task = next((head for end, head in _HEADS.items() if trained.endswith(end)), ("AutoModel", "none"))
    if config.is_encoder_decoder and not trained.endswith("EncoderModel"):
        writes = trained.endswith(("ForConditionalGeneration", "MTModel", "WithLMHeadModel"))
        auto, task = ("AutoModelForSeq2SeqLM", "output_text") if writes else ("AutoModel", "none")
    return getattr(transformers, auto), task


def _build(name: str, folder: Path, device: str) -> Model:
    # Each attempt starts from the files, so a failed one leaves nothing behind.
    for accelerated in (True, False):
        model = _stock(name, folder, device)
        accelerated &= device == "cpu" and not model.sensitive and onednn.is_faster()
        expected = check.reference(model)
        model.kinds = expected.kinds
        try:
            model.network.set_attn_implementation(hooks.IMPLEMENTATION)
            if model.network.config._attn_implementation != hooks.IMPLEMENTATION:
                break
            if accelerated:
                onednn.accelerate(model.network)
            _instrument(model)
            if check.agrees(model, expected):
                return model
        except Exception:
            log.info("Tapping %s failed", name, exc_info=True)
        if not accelerated:
            break

    model = _stock(name, folder, device)
    model.kinds, model.tapped = expected.kinds, False
    cells = sum(size.layers * size.heads for size in model.kinds.values())
    model.limit = min(model.limit, int((FINISHED_WEIGHTS_BYTES / 4 / cells) ** 0.5))
    _instrument(model)
    return model


def _instrument(model: Pretrained) -> None:
    network = model.network
    for parameter in network.parameters():
        # While one tensor points into the checkpoint's memory map, all of the file stays resident.
        if not parameter.is_mkldnn:
            parameter.data = parameter.data.clone()
    model.watch_head()
    hooks.watch_positions(network, network.get_input_embeddings().weight.shape[1])
    if model.tapped and model.architecture == "seq2seq":
        hooks.make_resumable(network.get_encoder(), model.kinds["encoder"].layers)
        hooks.make_resumable(network.get_decoder(), model.kinds["decoder"].layers)
    elif model.tapped:
        hooks.make_resumable(network, next(iter(model.kinds.values())).layers)


def _stock(name: str, folder: Path, device: str) -> Pretrained:
    if not (download.has_vocabulary(folder) or (folder / "tokenizer_config.json").exists()):
        raise UnsupportedError(f"{name} has no tokenizer. Save one beside it with tokenizer.save_pretrained.")
    backend = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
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

    config, generation = network.config, getattr(network, "generation_config", None) or network.config
    start, end = (_setting(key, generation, config) for key in ("decoder_start_token_id", "eos_token_id"))
    text_config = config.get_text_config()
    return Pretrained(
        name=name,
        network=network.eval().requires_grad_(False).to(device),
        tokenizer=Tokenizer(backend),
        task=task,
        limit=min(backend.model_max_length, _positions(network, text_config)),
        nbytes=4 * network.num_parameters(),
        sensitive=config.model_type in _SENSITIVE,
        classes=tuple(label for _, label in sorted(config.id2label.items())) if task == "class" else (),
        multi_label=getattr(config, "problem_type", None) == "multi_label_classification",
        start_id=start or 0,
        forced_id=_setting("forced_bos_token_id", generation, config),
        end_ids=frozenset([] if end is None else [end] if isinstance(end, int) else end),
        layer_types=tuple(getattr(text_config, "layer_types", None) or ()),
    )


def _setting(key: str, *configs: Any) -> Any:
    return next((value for config in configs if (value := getattr(config, key, None)) is not None), None)


def _positions(network: Any, config: Any) -> int:
    """How many tokens the model can place. RoBERTa's table starts counting after its padding row."""
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return int(getattr(config, "max_position_embeddings", 0) or 1 << 20) - (
        0 if padding is None else padding + 1
    )
