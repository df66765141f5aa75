"""Checks and writes the files that users name, as with `--output` or `save`."""

import errno
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from headscope.model.errors import InputError

_MODEL_FILES = (
    "*config.json",
    "*.index.json",
    "*.safetensors",
    "*.bin",
    "*.model",
    "tokenizer.json",
    "*_tokens*.json",
    "vocab.*",
    "merges.txt",
)


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Check, before the long work, that the file can be written, and is none of the command's inputs.

    An input may be a model's name or folder. A file on standard input is always one.
    """
    if output is None or _is_stream(output):
        return
    if output.is_dir():
        raise _refusal(output, "it is a folder")
    if output.exists() and any(_is_input(Path(each), output) for each in (*inputs, "/dev/stdin") if each):
        raise _refusal(output, "it is one of the inputs")
    try:
        _draft_folder(output).cleanup()
    except OSError as error:
        raise _refusal(output, error.strerror) from None


def write_file(path: str | Path, data: bytes) -> None:
    """Write a draft beside the file and then rename it, so that a failed write leaves the old file whole."""
    try:
        if _is_stream(path := Path(path)):
            path.write_bytes(data)
            return
        with _draft_folder(path) as folder:
            with (draft := Path(folder, "draft")).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave an empty file in the old one's place
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _is_input(input: Path, output: Path) -> bool:
    """Of a model's folder, only the files that a model is loaded from count."""
    if input.is_dir():
        return any(
            _is_input(each, output)
            for pattern in _MODEL_FILES
            for each in input.glob(pattern)
            if each.is_file()
        )
    return input.exists() and output.samefile(input)


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which cannot be replaced."""
    return path.is_char_device() or path.is_fifo()


def _draft_folder(path: Path) -> TemporaryDirectory[str]:
    """A folder for the draft. Renaming would replace even a write-protected file, so that is refused here."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    return TemporaryDirectory(prefix=".headscope-", dir=path.resolve().parent)


def _refusal(output: Path, cause: str | None) -> InputError:
    return InputError(f"The result cannot be written to {output}: {str(cause).lower()}. Name another file.")
