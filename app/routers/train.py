from typing import get_args

from fastapi import APIRouter, Request, Response

from headscope.app.engine import Engine, UsesEngine
from headscope.app.formats import BINARY
from headscope.app.pages import page
from headscope.app.replies import reply
from headscope.app.routers.examples import body_example
from headscope.model.builtin import files
from headscope.model.builtin.recipe import Recipe, TaskName
from headscope.model.builtin.shipped import SHIPPED, path_of
from headscope.model.builtin.tasks import ABOUT
from headscope.model.builtin.training import Run, Trainer
from headscope.model.loading.catalogue import Architecture, Entry
from headscope.model.progress import report
from headscope.model.schema import Result

router = APIRouter(tags=["training"])
pages = APIRouter(include_in_schema=False)

MAX_SECONDS = 300  # others may be waiting for their turn
_FILE = {"content": {BINARY: {"schema": {"type": "string", "format": "binary"}}}}


class TrainRequest(Recipe):
    model_config = body_example(task="reverse", length=4, steps=20)


class Offer(Result):
    title: str
    description: str
    architecture: Architecture
    recipe: Recipe
    """The settings that suit the task."""


@pages.get("/train")
async def train_page(request: Request) -> Response:
    return page(request, "train.html")


@router.get("/tasks")
async def tasks() -> list[Offer]:
    """What a built-in model can be trained to do."""
    return [Offer(**ABOUT[name]._asdict(), recipe=Recipe(task=name)) for name in get_args(TaskName)]


@router.post("/train", response_model=Run)
async def train(body: TrainRequest, request: Request, engine: UsesEngine) -> Response:
    """Train a model. Streamed, each frame arrives as `partial`; closing the connection stops the run."""
    return await reply(request, _train(engine, body))


async def _train(engine: Engine, recipe: Recipe) -> Run:
    trainer = await engine.workers.run(lambda: Trainer(recipe))  # so that a refusal waits behind no run
    report("Waiting for a turn to train")
    run = await engine.trainers.run(lambda: trainer.run(engine.shelf.put, MAX_SECONDS))
    engine.shelf.get(run.model)
    return run


@router.get("/trained/{name}", response_class=Response, responses={200: _FILE})
async def download(name: str, engine: UsesEngine) -> Response:
    """A trained or built-in model as a safetensors file."""
    file = path_of(name).read_bytes() if name in SHIPPED else engine.shelf.get(name)
    headers = {"Content-Disposition": f'attachment; filename="{name}.safetensors"'}
    return Response(file, media_type=BINARY, headers=headers)


@router.put("/trained", openapi_extra={"requestBody": _FILE})
async def upload(request: Request, engine: UsesEngine) -> Entry:
    """Send a downloaded file as the body. Its `name` then works as `model` in any call."""
    file = await request.body()
    model = await engine.workers.run(lambda: files.load(file))
    engine.shelf.get(engine.shelf.put(file))
    return model.entry
