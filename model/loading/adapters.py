"""LoRA and other PEFT adapters, put on the model that they were trained from."""

import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple, Self

from safetensors import safe_open

from headscope.model.catalogue import full_name
from headscope.model.errors import UnsupportedError, missing_extra

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_MAPPINGS = {
    "SEQ_CLS": "SEQUENCE_CLASSIFICATION",
    "TOKEN_CLS": "TOKEN_CLASSIFICATION",
    "QUESTION_ANS": "QUESTION_ANSWERING",
}


class Adapter(NamedTuple):
    folder: Path
    base: str  # a hub name or a path, as its config has it
    mapping: str | None  # of the head that it brings
    shapes: dict[str, list[int]]

    @classmethod
    def at(cls, name: str, folder: Path) -> Self:
        if not ((folder / CONFIG).exists() and (folder / WEIGHTS).exists()):
            raise UnsupportedError(f"{name} lacks {CONFIG} or {WEIGHTS}. Name an adapter that PEFT saved.")
        config = json.loads((folder / CONFIG).read_bytes())
        if "num_virtual_tokens" in config:
            raise UnsupportedError(f"{name} adds tokens of its own to each prompt. Choose a LoRA adapter.")
        with safe_open(folder / WEIGHTS, "pt") as file:
            shapes = {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
        revision = f"@{config['revision']}" if config.get("revision") else ""
        base = (config.get("base_model_name_or_path") or "") + revision
        return cls(folder, base, _MAPPINGS.get(config.get("task_type")), shapes)

    def source_of_base(self, name: str, *, is_local: bool) -> str | Path:
        """What comes from the hub may not name a folder of this computer."""
        if not self.base:
            raise UnsupportedError(f"{name} does not name its model. Give it as the adapter of one.")
        return Path(self.base) if is_local and Path(self.base).is_dir() else full_name(self.base)

    @property
    def labels(self) -> int | None:
        """How many classes the head that it brings has."""
        heads = [shape[0] for key, shape in self.shapes.items() if ".classifier." in key or ".score." in key]
        return min(heads, default=None) if self.mapping else None

    def supplies(self, key: str) -> bool:
        return any(each.endswith(f".{key}") for each in self.shapes)

    def applied(self, name: str, network: Any, *, merge: bool) -> Any:
        """Merging would round 16-bit weights, so on those the adapter stays a layer of its own."""
        try:
            import peft
        except ImportError:
            raise missing_extra("An adapter", "adapters") from None
        try:
            with warnings.catch_warnings(action="ignore"):
                warnings.filterwarnings("error", "Found missing adapter keys")
                adapted = peft.PeftModel.from_pretrained(network, self.folder)
        except (ValueError, RuntimeError, UserWarning) as error:
            raise UnsupportedError(
                f"The adapter of {name} does not fit that model's layers. It was trained on {self.base}."
            ) from error
        with warnings.catch_warnings(action="ignore"):
            return adapted.merge_and_unload() if merge else adapted.get_base_model()
