"""Fetch a checkpoint's data files from the hub. Its code is never fetched."""

import difflib
import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import HfApi, RepoFile, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]
from tqdm.auto import tqdm

from headscope.model.catalogue import CATALOGUE
from headscope.model.errors import DownloadError, UnknownModelError, UnsupportedError
from headscope.model.progress import Progress, listener

_VOCABULARY = ("tokenizer.json", "vocab.*", "*.model", "*.spm")
_SMALL_FILES = ("*config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt", "*.jinja")
_WEIGHTS = (("model.safetensors*", "model-*.safetensors"), ("pytorch_model.bin*", "pytorch_model-*.bin"))


def cached(name: str) -> Path | None:
    """The model's folder, if all of it is on this computer already."""
    try:
        validate_repo_id(name)
    except HFValidationError:
        raise _unknown(name, "is not a model name, which looks like owner/model") from None
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str) or not _has_weights(folder := Path(config).parent):
        return None
    return folder if has_vocabulary(folder) or (folder / "preprocessor_config.json").exists() else None


def has_vocabulary(folder: Path) -> bool:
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
        self.name = name
        with self._explained():
            tree = HfApi().list_repo_tree(name)
            self._sizes = {file.path: file.size for file in tree if isinstance(file, RepoFile)}
        self._weights = next(filter(None, map(self._matching, _WEIGHTS)), [])
        if "config.json" not in self._sizes or not self._weights:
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
                folder = Path(hf_hub_download(self.name, path, tqdm_class=Bar)).parent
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
