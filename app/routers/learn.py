from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from headscope.app.classroom.course import Lesson, exercise_context, lesson_context, lessons
from headscope.app.engine import Engine, UsesEngine
from headscope.app.http.pages import page
from headscope.app.routers.models import Listing, listing
from headscope.model.analysis.cost import Cost
from headscope.model.catalogue import CATALOGUE
from headscope.model.errors import InputError
from headscope.model.lessons.exercise import show
from headscope.model.lessons.kinds import KINDS, exercise

MAX_STUDENTS = 300
EXERCISE_SECONDS, EXERCISE_BYTES = 0.005, 20_000

pages = APIRouter(include_in_schema=False, prefix="/learn")


@pages.get("")
def course(request: Request, engine: UsesEngine) -> Response:
    rows = [(lesson, _downloads(lesson, engine)) for lesson in lessons().values()]
    return page(request, "learn/course.html", lessons=rows, kinds=KINDS, most=MAX_STUDENTS)


@pages.get("/exercises/{kind}")
def one_exercise(kind: str, request: Request, seed: str = "") -> Response:
    """Without a seed, the page picks this student's own and comes back with it."""
    try:
        return page(request, "learn/exercise.html", **exercise_context(kind, seed, lessons()))
    except InputError as error:
        return _refused(request, str(error), 422 if kind in KINDS else 404)


@pages.get("/worksheets")
async def worksheets(
    request: Request,
    engine: UsesEngine,
    kind: Annotated[list[str], Query(default_factory=list)],
    students: str = "1",
    name: str = "class",
    key: bool = False,
) -> Response:
    """Sheet n has the seed "<name>-<n>", so that its owner can have it marked online."""
    if not (students.isdecimal() and len(students) < 4 and 1 <= int(students) <= MAX_STUDENTS):
        return _refused(request, f"Worksheets are for 1 to {MAX_STUDENTS} students. Go back and change that.")
    if not kind:
        return _refused(request, "No exercise is ticked. Go back and choose at least one.")
    seeds = [f"{name.strip()}-{number}" for number in range(1, int(students) + 1)]
    kinds = list(dict.fromkeys(kind))

    def written() -> Response:
        sheets = {seed: {each: exercise(each, seed) for each in kinds} for seed in seeds}
        return page(request, "learn/worksheets.html", sheets=sheets, kinds=KINDS, key=key, show=show)

    count = len(seeds) * min(len(kinds), len(KINDS))
    try:
        return await engine.scheduler.run(written, Cost(count * EXERCISE_SECONDS, count * EXERCISE_BYTES))
    except InputError as error:
        return _refused(request, str(error))


@pages.get("/{name}")
def lesson(name: str, request: Request, engine: UsesEngine) -> Response:
    if (found := lessons().get(name)) is None:
        return _refused(request, f"There is no lesson “{name}”. Choose one from the list.", 404)
    return page(
        request, "learn/lesson.html", downloads=_downloads(found, engine), **lesson_context(found, lessons())
    )


def _downloads(lesson: Lesson, engine: Engine) -> list[Listing]:
    """The models that are not built in, whether or not this server offers them."""
    return [listing(entry, engine) for entry in CATALOGUE if entry.name in lesson.models]


def _refused(request: Request, detail: str, status: int = 422) -> Response:
    response = page(request, "learn/refused.html", detail=detail)
    response.status_code = status
    return response
