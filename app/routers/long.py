from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Request, Response

from headscope.app.engine import Engine, UsesEngine
from headscope.app.pages import page
from headscope.app.replies import reply
from headscope.app.routers.examples import example
from headscope.model.core.trace import Trace
from headscope.model.prompts.assembly import Assembly, Parts, assemble
from headscope.model.prompts.cost import Costs, measure_cost
from headscope.model.prompts.examples import EXAMPLES, Document
from headscope.model.prompts.moving import Curve, Moves, admit_moves, move_fact
from headscope.model.prompts.question import DEFAULT_READER, Asked, Question, ask
from headscope.model.prompts.reading import Focus, Reading, Removal, read_answer, remove_fact
from headscope.model.prompts.retrieval import RETRIEVER
from headscope.model.running.inputs import Input
from headscope.model.schema import Index

router = APIRouter(prefix="/long", tags=["long prompts"])
pages = APIRouter(include_in_schema=False)

_TOWNS = {
    "text": "Anna lives in Paris. Ben lives in Tokyo. Clara lives in Cairo.",
    "question": "Ben lives in",
    "answer": "Tokyo",
}


class ReadRequest(Focus, Question):
    model_config = example(**_TOWNS, fact=1)


class WithoutRequest(Question):
    model_config = example(**_TOWNS, fact=1)
    fact: Index
    """The index of the passage to take out."""


class MoveRequest(Moves, Question):
    model_config = example(**_TOWNS, fact=1, places=3, shuffles=2)


class AssembleRequest(Parts, Question):
    model_config = example(**_TOWNS, facts="Ben lives in Tokyo.", top_k=1)


class CostRequest(Input):
    model_config = example(model=DEFAULT_READER)


Study = Callable[[Asked, Trace], object]


async def _answered(
    engine: Engine, question: Question, analysis: Study, admit: Study | None = None
) -> object:
    asked = await engine.work(question.model, lambda model: ask(model, question))
    if asked.needs_placing:
        asked = await engine.analyse(asked.own_input(), lambda _, own: asked.placed_in(own))
    return await engine.analyse(
        asked.input(), lambda _, trace: analysis(asked, trace), admit and (lambda _, text: admit(asked, text))
    )


@pages.get("/long")
async def long_prompts(request: Request) -> Response:
    return page(request, "long.html")


@router.get("/examples")
async def examples() -> list[Document]:
    """Documents to start from."""
    return EXAMPLES


@router.post("/read", response_model=Reading)
async def read(body: ReadRequest, request: Request, engine: UsesEngine) -> Response:
    """The answer's attention on each passage of a document, and the heads that retrieve a marked fact."""
    return await reply(request, _answered(engine, body, lambda asked, trace: read_answer(asked, trace, body)))


@router.post("/without", response_model=Removal)
async def without(body: WithoutRequest, request: Request, engine: UsesEngine) -> Response:
    """The answer's probability, and the model's own answer, once a passage is taken out."""
    return await reply(
        request, _answered(engine, body, lambda asked, trace: remove_fact(asked, trace, body.fact))
    )


@router.post("/move", response_model=Curve)
async def move(body: MoveRequest, request: Request, engine: UsesEngine) -> Response:
    """The answer's probability and the attention on a fact as it moves through the document."""
    work = _answered(engine, body, partial(move_fact, moves=body), partial(admit_moves, moves=body))
    return await reply(request, work)


@router.post("/assemble", response_model=Assembly)
async def assembled(body: AssembleRequest, request: Request, engine: UsesEngine) -> Response:
    """A prompt with its critical facts last, measured against burying them and against retrieval."""

    async def work() -> Assembly:
        retriever = await engine.model(RETRIEVER)
        return await engine.work(body.model, lambda model: assemble(model, retriever, body, body))

    return await reply(request, work())


@router.post("/cost", response_model=Costs)
async def cost(body: CostRequest, request: Request, engine: UsesEngine) -> Response:
    """Time and memory for growing parts of the text, measured on this server now."""
    return await reply(request, engine.work(body.model, lambda model: measure_cost(model, body)))
