"""What an exercise is made of, and how a student's answers to it are marked."""

from collections.abc import Mapping, Sequence
from typing import Literal

from headscope.model.errors import InputError
from headscope.model.lessons.typed_numbers import readings
from headscope.model.schema import Result

Numbers = list[list[float]]
Readings = list[float | str]  # what one box may mean; none where it is empty
ROUNDING = 0.011  # how far a number with two decimals may be from the right one


class Grid(Result):
    name: str
    values: Numbers
    rows: list[str] = []


class Sublayer(Result):
    """One sublayer in the diagram of a block. They are listed in the order that data flows."""

    part: Literal["attention", "feed-forward"]
    residual: bool = True
    norm: bool = True


class Slip(Result):
    """A usual mistake, recognised by the answer that it leads to."""

    answer: Numbers | str
    hint: str


class Question(Result):
    id: str
    prompt: str
    answer: Numbers | str
    """A grid of numbers, or one of `options`."""
    options: list[str] = []
    rows: list[str] = []
    columns: list[str] = []
    tolerance: float = 0
    """Room for carrying two decimals from step to step; 0 where the answer is a whole number."""
    carried: list[Numbers] = []
    """What the answer comes to when earlier steps are rounded to two decimals. These are right too."""
    working: list[str]
    hint: str
    """For a wrong answer that matches no slip."""
    slips: list[Slip] = []


class Exercise(Result):
    setting: str
    given: list[Grid] = []
    diagram: list[Sublayer] = []
    steps: list[Question]


class Mark(Result):
    verdict: Literal["right", "wrong", "unfinished", "unreadable"]
    cells: list[bool | None]
    """Row by row; null where nothing was typed."""
    hint: str = ""


def mark(exercise: Exercise, answers: Mapping[str, Sequence[str]]) -> dict[str, Mark]:
    steps = {step.id: step for step in exercise.steps}
    if unknown := [id for id in answers if id not in steps]:
        raise InputError(f"This exercise has no step “{unknown[0]}”. Its steps are {', '.join(steps)}.")
    return {id: _mark_step(steps[id], typed) for id, typed in answers.items()}


def _mark_step(step: Question, typed: Sequence[str]) -> Mark:
    size = len(_cells(step.answer))
    if len(typed) != size:
        raise InputError(f"Step “{step.id}” takes {size} answers, row by row, and was sent {len(typed)}.")
    given: list[Readings] = []
    for index, text in enumerate(typed):
        try:
            given.append(_read(step, text))
        except InputError as error:
            cells = [False if at == index else None for at in range(size)]
            return Mark(verdict="unreadable", cells=cells, hint=str(error))

    ways = [
        _compare(given, step.answer, step.tolerance),
        *(_compare(given, each, ROUNDING) for each in step.carried),
    ]
    cells = [None if None in cell else any(cell) for cell in zip(*ways, strict=True)]
    if False in cells:
        slips = (each for each in step.slips if False not in _compare(given, each.answer, step.tolerance))
        return Mark(verdict="wrong", cells=cells, hint=next((each.hint for each in slips), step.hint))
    if None in cells:
        hint = "Choose one." if step.options else "Fill in every box."
        return Mark(verdict="unfinished", cells=cells, hint=f"Right so far. {hint}" if any(cells) else hint)
    return Mark(verdict="right", cells=cells)


def _read(step: Question, text: str) -> Readings:
    if not text.strip():
        return []
    if not step.options:
        return [*readings(text, whole=step.tolerance == 0)]
    if text not in step.options:
        raise InputError(f"“{text}” is not one of the choices: {'; '.join(step.options)}.")
    return [text]


def _compare(given: list[Readings], answer: Numbers | str, tolerance: float) -> list[bool | None]:
    def same(mine: float | str, right: float | str) -> bool:
        if isinstance(mine, str) or isinstance(right, str):
            return mine == right
        return abs(mine - right) <= tolerance + 1e-9

    cells = zip(given, _cells(answer), strict=True)
    return [any(same(each, right) for each in mine) if mine else None for mine, right in cells]


def _cells(answer: Numbers | str) -> list[float | str]:
    return [answer] if isinstance(answer, str) else [value for row in answer for value in row]


def show(value: float, digits: int = 2) -> str:
    """As on paper: no trailing zeros, and a true minus sign."""
    return f"{round(value, digits) + 0.0:,.{digits}f}".rstrip("0").rstrip(".").replace("-", "−")
