from fastapi import APIRouter

from headscope.app.engine import UsesEngine
from headscope.model.builtin.shipped import FALLBACK, SHIPPED, shipped
from headscope.model.loading import download
from headscope.model.loading.catalogue import CATALOGUE, DEFAULT_MODEL, Entry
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


@router.get("/models")
def models(engine: UsesEngine) -> Catalogue:
    """The catalogue, the built-in models, and the models that the operator added."""
    known = {entry.name: entry for entry in CATALOGUE} | {name: shipped(name).entry for name in SHIPPED}
    own = {name: Entry(name=name, title=name, description="Added to this server.") for name in engine.sources}
    listings = [
        Listing(
            **vars(entry),
            downloaded=name in SHIPPED
            or not isinstance(engine.sources.get(name, name), str)
            or download.cached(name) is not None,
            loaded=name in engine.models,
        )
        for name, entry in (own | known).items()
    ]
    default = next(iter(engine.sources), DEFAULT_MODEL)
    return Catalogue(
        models=listings, default=default, fallback=FALLBACK, accepts_any=engine.settings.is_private
    )
