"""Failures a user can act on. Each message names the cause and the way out."""

from collections.abc import Mapping, Sequence
from typing import Any


class HeadscopeError(Exception):
    code = "error"


class InputError(HeadscopeError, ValueError):
    code = "bad_input"


class TooLongError(InputError):
    """The text does not fit; sending it again with `truncate` does."""

    code = "too_long"


class LimitError(InputError):
    """The work or the answer would pass one of a server's limits."""


class UnknownModelError(HeadscopeError):
    code = "unknown_model"


class UnsupportedError(HeadscopeError):
    """The model exists but cannot do what was asked."""

    code = "unsupported"


class DownloadError(HeadscopeError):
    code = "download_failed"


def missing_extra(what: str, extra: str) -> UnsupportedError:
    return UnsupportedError(
        f'{what} needs the {extra} extra. In Headscope\'s folder, run: pip install ".[{extra}]"'
    )


def check_index(name: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise InputError(f"There is no {name} {index} here. Choose a {name} from 0 to {count - 1}.")


_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list",
    "list": "a list",
    "dict": "an object",
    "model": "an object",
}
_PROBLEMS = {
    "missing": "is missing. Give it a value",
    "extra_forbidden": "is not known: there is no such field. /docs lists them",
    "greater_than_equal": "must be at least {ge:,g}",
    "greater_than": "must be more than {gt:,g}",
    "less_than_equal": "must be at most {le:,.10g}",
    "less_than": "must be less than {lt:,}",
    "string_too_long": "may have at most {max_length:,} characters. Shorten it",
    "string_too_short": "is empty. Give it a value",
    "string_unicode": "holds half of a character. Send whole Unicode text",
    "string_pattern_mismatch": "is not in the form that /docs shows",
    "too_long": "may have at most {max_length:,} items",
    "too_short": "needs {min_length:,} or more items",
    "literal_error": "must be {expected}",
    "union_tag_invalid": "has an unknown type. Choose from {expected_tags}",
    "union_tag_not_found": "needs a type",
}


def invalid_field(error: Mapping[str, Any], place: Sequence[str | int]) -> str:
    """One of pydantic's validation errors as a plain sentence about the field at `place`."""
    names = [str(part) for part in place if not str(part).startswith(("constrained-", "function-"))]
    field = ".".join(names).encode(errors="replace").decode()
    kind, expected = error["type"], _EXPECTED.get(error["type"].split("_")[0])
    if kind in _PROBLEMS or expected:
        problem = _PROBLEMS.get(kind, f"must be {expected}").format(**error.get("ctx", {}))
        return f"{f'“{field}”' if field else 'The request'} {problem}."
    cause = error["msg"].removeprefix("Value error, ")
    return f"“{field}”: {cause}." if field else f"{cause[0].upper()}{cause[1:]}."
