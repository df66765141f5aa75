from typing import get_args

from fastapi import APIRouter, Request, Response

from headscope.app.engine import Engine, UsesEngine
from headscope.app.http.replies import BINARY, FILE, reply
from headscope.model.analysis.cost import Cost
from headscope.model.analysis.formats import to_json
from headscope.model.builtin import files
from headscope.model.builtin.recipe import Recipe, TaskName
from headscope.model.builtin.shipped import SHIPPED, path_of
from headscope.model.builtin.tasks import ABOUT
from headscope.model.builtin.training import FINAL_HELD_OUT, Run, Trainer
from headscope.model.catalogue import Architecture, Entry
from headscope.model.schema import Result, example

router = APIRouter(tags=["training"])

TOKEN_BYTES = 10_000  # in the largest networks, during the last evaluation, which is a run's peak


class TrainRequest(Recipe):
    model_config = example(task="reverse", length=4, steps=20)


class TaskDescription(Result):
    title: str
    description: str
    architecture: Architecture
    recipe: Recipe
    """The settings that suit the task."""


@router.get("/tasks")
async def tasks() -> list[TaskDescription]:
    """What a built-in model can be trained to do."""
    return [TaskDescription(**ABOUT[name]._asdict(), recipe=Recipe(task=name)) for name in get_args(TaskName)]


@router.post("/train", response_model=Run)
async def train(body: TrainRequest, request: Request, engine: UsesEngine) -> Response:
    """Train a model. Streamed, each frame arrives as `partial`; closing the connection stops the run."""
    return await reply(request, _train(engine, body))


async def _train(engine: Engine, recipe: Recipe) -> bytes:
    trainer = await engine.scheduler.run(lambda: Trainer(recipe))  # so that a refusal waits behind no run
    seconds = engine.limits["training_seconds"]
    cost = Cost(memory=FINAL_HELD_OUT * trainer.task.longest * TOKEN_BYTES)
    engine.budget.check(cost.memory)
    run = await engine.scheduler.run(lambda: trainer.run(engine.trained.put, seconds), cost, lane="training")
    engine.trained.get(run.model)  # marks it as used, so that it outlasts the checkpoints
    return to_json(run)


@router.get("/trained/{name}", response_class=Response, responses={200: FILE})
async def download(name: str, engine: UsesEngine) -> Response:
    """A trained or built-in model as a safetensors file."""
    file = path_of(name).read_bytes() if name in SHIPPED else engine.trained.get(name)
    headers = {"Content-Disposition": f'attachment; filename="{name}.safetensors"'}
    return Response(file, media_type=BINARY, headers=headers)


@router.put("/trained", openapi_extra={"requestBody": FILE})
async def upload(request: Request, engine: UsesEngine) -> Entry:
    """Send a downloaded file as the body. Its `name` then works as `model` in any call."""
    file = await request.body()
    model = await engine.scheduler.run(lambda: files.load(file))
    engine.trained.get(engine.trained.put(file))  # `get` marks it as used
    return model.entry
