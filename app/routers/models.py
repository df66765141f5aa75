from fastapi import APIRouter

from headscope.app.engine import Engine, UsesEngine
from headscope.model.builtin.shipped import FALLBACK
from headscope.model.catalogue import Entry
from headscope.model.schema import Result

router = APIRouter(tags=["models"])


class Listing(Entry):
    downloaded: bool
    loaded: bool


class Catalogue(Result):
    models: list[Listing]
    default: str
    fallback: str
    """A built-in model, which needs no download."""
    accepts_any: bool
    """Whether a hub name that is not listed may be used."""


def listing(entry: Entry, engine: Engine) -> Listing:
    return Listing(
        **vars(entry), downloaded=engine.allowed.is_ready(entry.name), loaded=entry.name in engine.models
    )


@router.get("/models")
def models(engine: UsesEngine) -> Catalogue:
    """The catalogue, the built-in models, and the models that the operator added."""
    allowed = engine.allowed
    listings = [listing(entry, engine) for entry in allowed.entries()]
    if (given := engine.given) and given.input.model not in (each.name for each in listings):
        about = {"title": given.info.name, "reads": given.info.reads, "description": "Opened from Python."}
        listings.insert(0, Listing(name=given.input.model, downloaded=True, loaded=True, **about))
    return Catalogue(
        models=listings, default=allowed.default, fallback=FALLBACK, accepts_any=allowed.allow == "any"
    )
