"""The lessons. Each is one template, `templates/lessons/<number>-<name>.html`, and nothing else lists them."""

import re
from dataclasses import dataclass
from functools import cache

from latex2mathml.converter import convert
from markupsafe import Markup

from headscope.app.http.pages import TEMPLATES
from headscope.model.lessons.exercise import show
from headscope.model.lessons.kinds import KINDS, exercise

_FILE = re.compile(r"lessons/(\d+)-([a-z0-9-]+)\.html")
_FORMULA = re.compile(r"\\\((.+?)\\\)|\\\[(.+?)\\\]", re.DOTALL)
_MODEL = re.compile(r'"model": "([^"]+)"')


@dataclass(frozen=True)
class Lesson:
    number: int
    name: str
    title: str
    question: str
    exercises: list[str]
    models: list[str]  # those that its figures run
    body: Markup


@cache
def lessons() -> dict[str, Lesson]:
    files = filter(None, map(_FILE.fullmatch, TEMPLATES.env.list_templates()))
    return {file[2]: _read(file) for file in sorted(files, key=lambda file: int(file[1]))}


def lesson_context(lesson: Lesson, course: dict[str, Lesson]) -> dict[str, object]:
    following = next((each for each in course.values() if each.number > lesson.number), None)
    return {"lesson": lesson, "next": following, "kinds": KINDS}


def exercise_context(kind: str, seed: str, course: dict[str, Lesson]) -> dict[str, object]:
    made = exercise(kind, seed or "1")
    taught = [lesson for lesson in course.values() if kind in lesson.exercises]
    return {
        "kind": kind,
        "title": KINDS[kind].title,
        "seed": seed,
        "exercise": made,
        "lessons": taught,
        "show": show,
    }


def _read(file: re.Match[str]) -> Lesson:
    module = TEMPLATES.env.get_template(file[0]).module
    facts, body = vars(module), str(module)
    return Lesson(
        number=int(file[1]),
        name=file[2],
        title=facts["title"],
        question=facts["question"],
        exercises=facts.get("exercises", []),
        models=list(dict.fromkeys(_MODEL.findall(body))),
        body=Markup(_FORMULA.sub(_typeset, body)),
    )


def _typeset(formula: re.Match[str]) -> str:
    """MathML, which browsers draw by themselves. A formula too wide for a phone scrolls."""
    if inline := formula[1]:
        return convert(inline)
    return f'<div class="formula" tabindex="0">{convert(formula[2], display="block")}</div>'
