"""From a folder, or from a model that the user has loaded, to the stock network with eager attention."""

import threading
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers import AutoConfig

from headscope.model.errors import UnsupportedError
from headscope.model.loading import download, half_precision
from headscope.model.loading.adapters import Adapter
from headscope.model.loading.description import described, reads_of
from headscope.model.loading.heads import family_of, task_of
from headscope.model.loading.pretrained import Pretrained

CHECK_COPIES = 7  # of one layer's weights, which the check at load makes while it compares that layer
_building = threading.Lock()  # transformers patches torch's globals while it builds a model


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    adapter: Adapter | None = None
    max_bytes: int | None = None

    def check(self) -> int:
        """Refuse from the config alone what cannot run here. Gives the number of parameters."""
        config = self._config()
        try:
            with _building, torch.device("meta"):
                skeleton = self._family(config)._from_config(config)
        except ImportError as error:
            raise UnsupportedError(f"{self.name} needs another library. {str(error).strip()}") from error
        reads_of(self.name, skeleton)
        parameters = int(skeleton.num_parameters())
        self._check_size(parameters * (2 if config.dtype in half_precision.HALVES.values() else 4))
        return parameters

    def loading_bytes(self) -> int:
        """The most that loading takes. The file is mapped beside the weights, and the check holds one input's maps."""
        config, peak = self._config(), self._precision()[1] * 3 // 2 + (64 << 20)
        if config.model_type == "whisper":  # it pads every clip to 30 seconds, so its maps are large
            maps = (config.encoder_layers + CHECK_COPIES) * config.encoder_attention_heads
            peak += 4 * maps * config.max_source_positions**2
        return peak

    def _precision(self) -> tuple[tuple[torch.dtype, int] | None, int]:
        parameters = self.check()
        is_large = half_precision.is_needed(parameters, self.max_bytes)
        half = half_precision.stored_type(self.folder) if is_large else None
        self._check_size(nbytes := parameters * (2 if half else 4))
        return half, nbytes

    def stock(self, device: str) -> Pretrained:
        (half, _), config = self._precision(), self._config()
        with _building, half_precision.loading_as(*half) if half else nullcontext():
            network, loading = self._family(config).from_pretrained(
                self.folder,
                config=config,
                dtype=torch.float32,  # float16 gives Pythia NaN
                attn_implementation="eager",
                weights_only=True,
                output_loading_info=True,
                ignore_mismatched_sizes=self.adapter is not None,
            )
        missing = {*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])}
        network = self._without_random_weights(network, sorted(missing))
        if self.adapter:
            network = self.adapter.applied(self.name, network, merge=half is None)
        half_precision.present_as_float32(network.to(device))
        return described(self.name, network, self.folder, None, self._notes(config, network))

    def _config(self) -> Any:
        name, folder = self.name, self.folder
        if not (folder / "config.json").exists():
            raise UnsupportedError(f"{name} has no config.json. Name a folder written by save_pretrained.")
        settings, _ = transformers.PreTrainedConfig.get_config_dict(folder)
        if settings.get("model_type") not in transformers.CONFIG_MAPPING:
            raise UnsupportedError(
                f"{name} needs its own code, which Headscope never runs. Choose another model."
                if "auto_map" in settings
                else f"transformers {transformers.__version__} does not know the architecture of {name}. Upgrade it."
            )
        if "quantization_config" in settings:  # these fetch and run kernels
            raise UnsupportedError(f"{name} is quantized. Choose the checkpoint that it was made from.")
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False, attn_implementation="eager")
        if self.adapter and self.adapter.labels not in (None, config.num_labels):
            config.num_labels = self.adapter.labels
        if hasattr(config, "mask_ratio"):  # a masked autoencoder would drop patches at random
            config.mask_ratio = 0.0
        if getattr(config, "attention_type", None) == "block_sparse":
            # BigBird itself attends in full up to this length. Past it, its blocks are not a matrix.
            config.attention_type = "original_full"
            config.longest_in_full = (5 + 2 * config.num_random_blocks) * config.block_size
        return config

    def _family(self, config: Any) -> Any:
        if (family := family_of(config, self.adapter and self.adapter.mapping)) is None:
            raise UnsupportedError(f"{self.name} is only a part of a model. Choose the whole checkpoint.")
        return family

    def _check_size(self, nbytes: int) -> None:
        if self.max_bytes is not None and nbytes > self.max_bytes:
            raise UnsupportedError(
                f"{self.name} needs {nbytes / 2**30:.1f} GiB and models may use {self.max_bytes / 2**30:.1f} GiB. "
                "Choose a smaller model, or start the server with a larger --memory or --model-cache."
            )

    def _without_random_weights(self, network: Any, missing: list[str]) -> Any:
        """transformers fills in missing weights at random, and no random number may pass as the model's."""
        pools = task_of(network) in ("class", "score")
        unused = ("masked_spec_embed", *["pooler"] * (not pools))  # wav2vec2 masks frames only in training
        missing = [key for key in missing if not any(name in key for name in unused)]
        if not (missing := [key for key in missing if not (self.adapter and self.adapter.supplies(key))]):
            return network
        in_base = network.base_model is network or any(
            key.startswith(network.base_model_prefix) for key in missing
        )
        if in_base or self.adapter:
            raise UnsupportedError(
                f"{self.name} lacks some weights, such as {missing[0]}. Choose a whole checkpoint."
            )
        return network.base_model

    def _notes(self, config: Any, network: Any) -> tuple[str, ...]:
        trained = (config.architectures or [""])[0]
        unread = task_of(network) == "none" and trained and not trained.endswith("Model")
        return (f"The head of this checkpoint, {trained}, is not read, so it predicts nothing here.",) * bool(
            unread
        )


def from_memory(original: Any, tokenizer: Any) -> Pretrained:
    """A twin of a user's loaded model: its own modules and config around the same weights."""
    head = original.get_output_embeddings()
    copied = set() if head is None else set(map(id, head.parameters()))
    halved = half_precision.is_needed(original.num_parameters(), None)

    def twin(weight: nn.Parameter) -> nn.Parameter:
        dtype = weight.dtype if halved and weight.ndim > 1 and weight.itemsize == 2 else torch.float32
        return nn.Parameter(weight.detach().to(dtype, copy=id(weight) in copied), requires_grad=False)

    network = deepcopy(original, {id(each): twin(each) for each in original.parameters()})
    half_precision.present_as_float32(network)
    network.float().set_attn_implementation("eager")
    for module in network.modules():
        if isinstance(module, transformers.PreTrainedModel):
            module.config._attn_implementation = "eager"  # also where the setter declines
    name = original.name_or_path
    folder = (Path(name) if Path(name).is_dir() else download.cached(name)) if name else None
    title = (Path(name).name if Path(name).is_dir() else name) or type(original).__name__
    return described(f"{title} (in memory)", network, folder, tokenizer)
