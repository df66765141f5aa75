"""Which models a server offers. A visitor starts no download that the operator did not allow."""

from pathlib import Path

from headscope.app.settings import Settings
from headscope.model.builtin.shipped import FALLBACK, SHIPPED, shipped
from headscope.model.catalogue import CATALOGUE, DEFAULT_MODEL, Entry, full_name
from headscope.model.errors import UnknownModelError
from headscope.model.loading import download
from headscope.model.loading.sources import Source, source_of


class AllowedModels:
    def __init__(self, settings: Settings) -> None:
        self.own = {full_name(name): source for name, source in settings.sources.items()}
        self.allow = settings.allow or ("any" if settings.is_private else "downloaded")
        for name in self.own:
            self.is_ready(name)  # refuses at start what is neither a folder nor a model name

    def is_ready(self, name: str) -> bool:
        parts = [name] if name in self.own and isinstance(self.own[name], Path) else name.split("+")
        return name in SHIPPED or all(
            isinstance(self.own.get(each), Path) or download.cached(each) for each in parts
        )

    def entries(self) -> list[Entry]:
        own = {name: Entry(name=name, title=name, description="Added to this server.") for name in self.own}
        known = {entry.name: entry for entry in CATALOGUE if self._allows(entry.name)}
        return list((own | known | {name: shipped(name).entry for name in SHIPPED}).values())

    @property
    def default(self) -> str:
        """What the explorer opens on."""
        not_text = {entry.name for entry in CATALOGUE if entry.reads != "text"}
        usual = DEFAULT_MODEL if self._allows(DEFAULT_MODEL) else FALLBACK
        return next((name for name in self.own if name not in not_text), usual)

    def source(self, name: str) -> Source:
        own = self.own.get(name)
        return own if isinstance(own, Path) else source_of(name, full_name if own else self._one)

    def _one(self, name: str) -> str | Path:
        if not self._allows(name):
            raise UnknownModelError(
                f"This server does not offer “{name}”. Choose from its list, or ask its operator to add "
                "the model with --model."
            )
        return self.own.get(name := full_name(name), name)

    def _allows(self, name: str) -> bool:
        if name in self.own or self.allow == "any":
            return True
        listed = any(entry.name == name for entry in CATALOGUE)
        return listed and (self.allow == "catalogue" or (self.allow == "downloaded" and self.is_ready(name)))
