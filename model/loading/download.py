"""Fetch a checkpoint's data files from the hub. Its code is never fetched."""

import difflib
import errno
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import HfApi, RepoFile, hf_hub_download, is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError, RevisionNotFoundError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]
from tqdm.auto import tqdm

from headscope.model.catalogue import CATALOGUE
from headscope.model.errors import DownloadError, UnknownModelError, UnsupportedError
from headscope.model.progress import Progress, listener

_VOCABULARY = ("tokenizer.json", "vocab*.*", "*.model", "*.spm", "*.tokenizer", "tekken.json")
_SMALL_FILES = (
    *(
        "*config.json",
        "special_tokens_map.json",
        "added_tokens.json",
        "*merges.txt",
        "bpe.codes",
        "*vocab*.json",
    ),
    *("*.jinja", "chat_template.json", "emoji.json", "dict*.txt", "word_*.json", "normalizer.json"),
)
_WEIGHTS = (
    ("model.safetensors*", "model-*.safetensors"),
    ("pytorch_model.bin*", "pytorch_model-*.bin"),
    ("adapter_model.safetensors",),
)
_CONFIGS = ("config.json", "adapter_config.json")
_BYTES_ALONE = ("ByT5", "Canine", "Perceiver")  # tokenizers that need no vocabulary


def cached(name: str) -> Path | None:
    """The model's folder, if all of it is on this computer already. `name` may end with `@revision`."""
    repository, revision = _parts(name)
    configs = (try_to_load_from_cache(repository, each, revision=revision) for each in _CONFIGS)
    folder = next((Path(each).parent for each in configs if isinstance(each, str)), None)
    return folder if folder and _can_load(folder) else None


def has_tokenizer(folder: Path) -> bool:
    return _has_vocabulary(folder) or (folder / "tokenizer_config.json").exists()


def has_processor(folder: Path) -> bool:
    return any(folder.glob("*processor_config.json"))


def _parts(name: str) -> tuple[str, str | None]:
    repository, _, revision = name.partition("@")
    try:
        validate_repo_id(repository)
    except HFValidationError:
        raise _unknown(repository, "is not a model name, which looks like owner/model") from None
    if revision and not re.fullmatch(r"\w[\w-]*([./]\w[\w-]*)*", revision):
        raise UnknownModelError(f"“{revision}” is not a revision. Name a branch, a tag or a commit.")
    return repository, revision or None


def _can_load(folder: Path) -> bool:
    if not (folder / "config.json").exists():
        return (folder / "adapter_model.safetensors").exists()
    settings = folder / "tokenizer_config.json"
    needs_none = settings.exists() and any(each in settings.read_text("utf-8") for each in _BYTES_ALONE)
    return _has_weights(folder) and (_has_vocabulary(folder) or has_processor(folder) or needs_none)


def may_lack_files(folder: Path) -> bool:
    """Another program may have fetched the weights and only some of the small files."""
    names = {path.name for path in folder.iterdir()}
    config = (folder / "config.json").read_text("utf-8") if "config.json" in names else ""
    lacks_tokenizer = '"vocab_size"' in config and not (
        "tokenizer_config.json" in names and names & {"tokenizer.json", "merges.txt", "vocab.txt"}
    )
    has_template = any(name.startswith("chat_template") for name in names)
    return lacks_tokenizer or ('"vision_config"' in config and not (has_processor(folder) and has_template))


def _has_vocabulary(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _VOCABULARY)


def _has_weights(folder: Path) -> bool:
    for index in folder.glob("*.index.json"):
        return all(
            (folder / shard).exists() for shard in json.loads(index.read_bytes())["weight_map"].values()
        )
    return (folder / "model.safetensors").exists() or (folder / "pytorch_model.bin").exists()


class Download:
    """In two steps, so that a model can be refused from its config before its weights are fetched."""

    def __init__(self, name: str) -> None:
        self.name, (self._repository, self._revision) = name, _parts(name)
        if is_offline_mode():
            raise DownloadError(
                f"{name} is not on this computer, and HF_HUB_OFFLINE is set. Unset it, or choose a model that is "
                "already downloaded."
            )
        with self._explained():
            tree = HfApi().list_repo_tree(self._repository, revision=self._revision)
            self._sizes = {file.path: file.size for file in tree if isinstance(file, RepoFile)}
        self._weights = next(filter(None, map(self._matching, _WEIGHTS)), [])
        self.is_adapter = "config.json" not in self._sizes
        if not (self._sizes.keys() & _CONFIGS and self._weights):
            raise UnsupportedError(f"{name} holds no PyTorch transformer. Choose a model for transformers.")

    def config(self) -> Path:
        return self._fetch(["config.json"])

    def everything(self) -> Path:
        # Weights come last: once they are there, so is the rest.
        return self._fetch(self._matching(_SMALL_FILES + _VOCABULARY) + self._weights)

    def _matching(self, patterns: tuple[str, ...]) -> list[str]:
        return [path for path in self._sizes if any(fnmatch(path, pattern) for pattern in patterns)]

    def _fetch(self, paths: list[str]) -> Path:
        tell, total, done = listener.get(), sum(self._sizes[path] for path in paths), 0

        class Bar(tqdm):  # type: ignore[type-arg]
            """Draws in the terminal and tells the listener, from whichever thread downloads."""

            def __init__(bar, **options: Any) -> None:  # noqa: N805
                bar.received = options.get("initial", 0)
                super().__init__(
                    **{**options, "desc": f"{self.name} {path}", "disable": False, "leave": False}
                )

            def update(bar, n: float = 1) -> None:  # noqa: N805
                super().update(n)
                bar.received += n
                tell(Progress("Downloading", done + int(bar.received), total))

        for path in paths:
            with self._explained():
                folder = Path(
                    hf_hub_download(self._repository, path, revision=self._revision, tqdm_class=Bar)
                ).parent
            done += self._sizes[path]
        return folder

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, httpx2.HTTPError) as error:
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, GatedRepoError):
            return UnknownModelError(
                f"{self.name} is gated. Accept its terms on huggingface.co and start Headscope with HF_TOKEN set."
            )
        if isinstance(error, RevisionNotFoundError):
            return UnknownModelError(
                f"{self._repository} has no revision “{self._revision}”. Name one of its branches, tags or commits."
            )
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            return _unknown(self.name, "was not found on the Hugging Face hub, or is private")
        if isinstance(error, OSError) and error.errno in (
            errno.ENOSPC,
            errno.EDQUOT,
            errno.EACCES,
            errno.EROFS,
        ):
            return DownloadError(
                f"{self.name} could not be saved: {error.strerror}. Make room or set HF_HOME, then try again."
            )
        return DownloadError(
            f"{self.name} could not be downloaded: the Hugging Face hub cannot be reached, or the connection "
            "broke. Check the network and try again, or choose a model that is already downloaded."
        )


def _unknown(name: str, cause: str) -> UnknownModelError:
    names = {entry.name.split("/")[1].lower(): entry.name for entry in CATALOGUE}
    close = difflib.get_close_matches(name.split("/")[-1].lower(), names, n=1, cutoff=0.75)
    advice = (
        f"Did you mean {names[close[0]]}?" if close else "Check its spelling, or choose from the catalogue."
    )
    return UnknownModelError(f"“{name}” {cause}. {advice}")
