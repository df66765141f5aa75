from fastapi import APIRouter

from headscope.app.engine import Engine, UsesEngine
from headscope.model.builtin.shipped import FALLBACK
from headscope.model.loading.catalogue import Entry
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
        **vars(entry), downloaded=engine.offers.is_ready(entry.name), loaded=entry.name in engine.models
    )


@router.get("/models")
def models(engine: UsesEngine) -> Catalogue:
    """The catalogue, the built-in models, and the models that the operator added."""
    offers = engine.offers
    listings = [listing(entry, engine) for entry in offers.entries()]
    return Catalogue(
        models=listings, default=offers.default, fallback=FALLBACK, accepts_any=offers.allow == "any"
    )
