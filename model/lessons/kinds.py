"""The seven kinds of exercise. Their names are in students' links."""

import unicodedata
from collections.abc import Callable
from typing import Annotated, NamedTuple

from pydantic import ConfigDict, Field

from headscope.model.analysis.registry import analysis
from headscope.model.errors import InputError
from headscope.model.lessons import arithmetic, concepts
from headscope.model.lessons.exercise import Exercise, Mark, mark
from headscope.model.lessons.seeded import SeededRandom
from headscope.model.schema import Request, Result

MAX_SEED = 80


class ExerciseKind(NamedTuple):
    title: str
    make: Callable[[SeededRandom], Exercise]


KINDS = {
    "dot-product": ExerciseKind("Scaled dot-product attention by hand", arithmetic.dot_product_attention),
    "additive": ExerciseKind("Additive attention by hand", arithmetic.additive_attention),
    "sinusoids": ExerciseKind("Sinusoidal encodings", arithmetic.sinusoidal_encoding),
    "family": ExerciseKind("The family for a task", concepts.choosing_the_family),
    "dimensions": ExerciseKind("Dimensions and parameters", concepts.counting_parameters),
    "components": ExerciseKind("Each component's job", concepts.naming_the_jobs),
    "diagram": ExerciseKind("The error in the diagram", concepts.finding_the_error),
}


def exercise(kind: str, seed: str) -> Exercise:
    """A seed is any short text. Case and spacing do not count, since it is often copied from paper."""
    if kind not in KINDS:
        raise InputError(f"There is no exercise “{kind}”. Choose one of {', '.join(KINDS)}.")
    plain = " ".join(unicodedata.normalize("NFC", seed).lower().split())
    if not 0 < len(plain) <= MAX_SEED:
        raise InputError(f"A seed has 1 to {MAX_SEED} characters. Use a number or a name.")
    return KINDS[kind].make(SeededRandom(f"{kind} {plain}"))


class ExerciseRequest(Request):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    kind: str = Field(max_length=40, description=f"One of {', '.join(KINDS)}.")
    seed: str = Field(max_length=MAX_SEED)
    """A number or a name. It gives the same exercise in every release."""


Typed = Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=64)]


class MarkRequest(ExerciseRequest):
    answers: dict[Annotated[str, Field(max_length=40)], Typed] = Field(max_length=16)
    """By step: the boxes row by row, as typed (0,71 or .71 or 71% or 1/2), or the one option chosen."""


class Marks(Result):
    marks: dict[str, Mark]


@analysis("exercise", example={"kind": "dot-product", "seed": "7"})
def generate(request: ExerciseRequest) -> Exercise:
    """An exercise with its answers and its working."""
    return exercise(request.kind, request.seed)


@analysis("mark", example={"kind": "dimensions", "seed": "7", "answers": {"q": ["5", "20"]}})
def mark_answers(request: MarkRequest) -> Marks:
    """A verdict on each step that was answered, with a hint where it is wrong."""
    return Marks(marks=mark(generate(request), request.answers))
