"""The seven kinds of exercise. Their names are in students' links."""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from headscope.model.errors import InputError
from headscope.model.lessons import by_design, by_hand
from headscope.model.lessons.dice import Dice
from headscope.model.lessons.exercise import Exercise

MAX_SEED = 80


class ExerciseKind(NamedTuple):
    title: str
    make: Callable[[Dice], Exercise]


KINDS = {
    "dot-product": ExerciseKind("Scaled dot-product attention by hand", by_hand.dot_product_attention),
    "additive": ExerciseKind("Additive attention by hand", by_hand.additive_attention),
    "sinusoids": ExerciseKind("Sinusoidal encodings", by_hand.sinusoidal_encoding),
    "family": ExerciseKind("The family for a task", by_design.choosing_the_family),
    "dimensions": ExerciseKind("Dimensions and parameters", by_design.counting_parameters),
    "components": ExerciseKind("Each component's job", by_design.naming_the_jobs),
    "diagram": ExerciseKind("The error in the diagram", by_design.finding_the_error),
}


def exercise(kind: str, seed: str) -> Exercise:
    """A seed is any short text. Case and spacing do not count, since it is often copied from paper."""
    if kind not in KINDS:
        raise InputError(f"There is no exercise “{kind}”. Choose one of {', '.join(KINDS)}.")
    plain = " ".join(unicodedata.normalize("NFC", seed).lower().split())
    if not 0 < len(plain) <= MAX_SEED:
        raise InputError(f"A seed has 1 to {MAX_SEED} characters. Use a number or a name.")
    return KINDS[kind].make(Dice(f"{kind} {plain}"))
