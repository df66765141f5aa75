"""Failures a user can act on. Each message names the cause and the way out."""


class HeadscopeError(Exception):
    code = "error"


class InputError(HeadscopeError, ValueError):
    code = "bad_input"


class TooLongError(InputError):
    """The text does not fit; sending it again with `truncate` does."""

    code = "too_long"


class TooMuchError(InputError):
    """The work or the answer would pass a limit, as it would for any longer text."""


class UnknownModelError(HeadscopeError):
    code = "unknown_model"


class UnsupportedError(HeadscopeError):
    """The model exists but cannot do what was asked."""

    code = "unsupported"


class DownloadError(HeadscopeError):
    code = "download_failed"


def check_index(name: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise InputError(f"There is no {name} {index} here. Choose a {name} from 0 to {count - 1}.")
