import io
from itertools import islice

from fastapi import APIRouter, Request, Response
from pydantic import Field

from headscope.app.engine import UsesEngine
from headscope.app.pages import page
from headscope.app.replies import reply
from headscope.app.routers.examples import body_example
from headscope.model.corpus.readers import read_lines
from headscope.model.corpus.scan import Scan, scan_rows
from headscope.model.errors import InputError
from headscope.model.loading.catalogue import DEFAULT_MODEL
from headscope.model.loading.model import Model
from headscope.model.running.inputs import ModelName
from headscope.model.schema import Query

MAX_ROWS = 10_000

router = APIRouter(tags=["corpora"])
pages = APIRouter(include_in_schema=False)


class ScanRequest(Query):
    model_config = body_example(text="The dog saw the cat.\nBirds sing.")
    model: ModelName = DEFAULT_MODEL
    text: str = Field(max_length=2_000_000)
    """The whole corpus file."""
    name: str = Field("corpus.txt", max_length=300)
    """The file's name. `.csv`, `.tsv` and `.jsonl` are tables; anything else is one text a line."""
    column: str | None = Field(None, max_length=300)
    """By default `text` or `sentence`."""


@pages.get("/corpus")
async def corpus(request: Request) -> Response:
    return page(request, "corpus.html")


@router.post("/scan", response_model=Scan)
async def scan(body: ScanRequest, request: Request, engine: UsesEngine) -> Response:
    """Every head's roles over a corpus, with its strongest examples."""

    def measure(model: Model) -> Scan:
        rows = list(
            islice(read_lines(io.StringIO(body.text, newline=None), body.name, body.column), MAX_ROWS + 1)
        )
        if len(rows) > MAX_ROWS:
            raise InputError(f"The server scans at most {MAX_ROWS:,} rows. For more, use `headscope scan`.")
        return scan_rows(model, rows)

    return await reply(request, engine.work(body.model, measure))
