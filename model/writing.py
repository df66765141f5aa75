"""Checks and writes the files that users name, as with `--output` or `save`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from headscope.model.errors import InputError


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Before the long work: that the file can be written, and is none of the command's inputs."""
    if output is None or _is_stream(output):
        return
    if output.is_dir():
        raise _refusal(output, "it is a folder")
    if output.exists() and any(each and each.exists() and output.samefile(each) for each in inputs):
        raise _refusal(output, "it is one of the inputs")
    try:
        _beside(output).cleanup()
    except OSError as error:
        raise _refusal(output, error.strerror) from None


def write_file(path: str | Path, data: bytes) -> None:
    """It is written beside its place and then renamed, so a write that fails leaves the old file whole."""
    try:
        if _is_stream(path := Path(path)):
            path.write_bytes(data)
            return
        with _beside(path) as folder:
            (draft := Path(folder, "draft")).write_bytes(data)
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which cannot be replaced."""
    return path.is_char_device() or path.is_fifo()


def _beside(path: Path) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=".headscope-", dir=path.resolve().parent)


def _refusal(output: Path, cause: str | None) -> InputError:
    return InputError(f"The result cannot be written to {output}: {str(cause).lower()}. Name another file.")
