"""Numbers as people type them."""

import math
import re
import unicodedata
from contextlib import suppress

from headscope.model.errors import InputError

_TERM = re.compile(r"([+-]?)(√|sqrt)?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,'’_ ])\d{3}(\1\d{3})*")
_SIGNS = str.maketrans({"−": "-", "–": "-", "⁄": "/", "÷": "/", "٫": ".", "(": None, ")": None})


def readings(text: str, *, whole: bool) -> set[float]:
    """As a count, 1.000 is a thousand to some students and one to others, so it is taken as either."""
    found = {read_number(text, whole=whole)}
    with suppress(InputError):
        found.add(read_number(text))
    return found


def read_number(text: str, *, whole: bool = False) -> float:
    """Takes 0.71, 0,71, .71, 71%, 1/2, ½, 1/√2 and 7e-1.

    `whole` says that a count is expected, so that 1,024 and 1.024 are a thousand and twenty-four.
    """
    if re.search(r"\d\s*[¼-¾⅐-⅞]|[²³]", text):  # normalising would turn 1½ into 11/2, and 4² into 42
        raise _unreadable(text)
    plain = unicodedata.normalize("NFKC", text).translate(_SIGNS).lower().strip().lstrip("=≈~ ")
    plain = re.sub(r"(?<![\d.,])\s+|\s+(?![\d.,])", "", plain)  # but "1 1/2" is not 11/2
    if whole and _THOUSANDS.fullmatch(plain):
        return float(re.sub(r"\D", "", plain))
    terms = [_TERM.fullmatch(part) for part in plain.replace(",", ".").removesuffix("%").split("/")]
    values = [_value(term) for term in terms if term]
    if len(values) < len(terms) or len(values) > 2 or 0 in values[1:]:
        raise _unreadable(text)
    return values[0] / math.prod(values[1:]) / (100 if plain.endswith("%") else 1)


def _value(term: re.Match[str]) -> float:
    sign, root, digits = term.groups()
    return (-1 if sign == "-" else 1) * (math.sqrt(float(digits)) if root else float(digits))


def _unreadable(text: str) -> InputError:
    return InputError(f"“{text.strip()}” does not read as one number. Write it like 0.71, 0,71, 71% or 1/2.")
