from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field

from headscope.app.engine import UsesEngine
from headscope.app.replies import reply
from headscope.model.lessons.exercise import Exercise, Mark, mark
from headscope.model.lessons.kinds import KINDS, MAX_SEED, exercise
from headscope.model.schema import Query, Result

router = APIRouter(tags=["exercises"])

Typed = Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=64)]


class ExerciseRequest(Query):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, json_schema_extra={"examples": [{"kind": "dot-product", "seed": "7"}]}
    )
    kind: str = Field(max_length=40, description=f"One of {', '.join(KINDS)}.")
    seed: str = Field(max_length=MAX_SEED)
    """A number or a name. It gives the same exercise in every release."""


class MarkRequest(ExerciseRequest):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"kind": "dimensions", "seed": "7", "answers": {"q": ["5", "20"]}}]}
    )
    answers: dict[Annotated[str, Field(max_length=40)], Typed] = Field(max_length=16)
    """By step: the boxes row by row, as typed (0,71 or .71 or 71% or 1/2), or the one option chosen."""


class Marks(Result):
    marks: dict[str, Mark]


@router.post("/exercise", response_model=Exercise)
async def generate(body: ExerciseRequest, request: Request, engine: UsesEngine) -> Response:
    """An exercise with its answers and its working."""
    return await reply(request, engine.workers.run(lambda: exercise(body.kind, body.seed)))


@router.post("/mark", response_model=Marks)
async def mark_answers(body: MarkRequest, request: Request, engine: UsesEngine) -> Response:
    """A verdict on each step that was answered, with a hint where it is wrong."""

    def marked() -> Marks:
        return Marks(marks=mark(exercise(body.kind, body.seed), body.answers))

    return await reply(request, engine.workers.run(marked))
