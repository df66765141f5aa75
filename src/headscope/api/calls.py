"""Any analysis by its name, with the fields of its REST call."""

from collections.abc import Callable
from functools import partial
from typing import Any

from headscope.api.sources import with_media
from headscope.model.analysis.registry import analyses, find
from headscope.model.analysis.session import Session
from headscope.model.core.inputs import Input


def call(name: str, /, **fields: Any) -> Any:
    """Run any analysis by the name of its REST call, without a server.

    It takes the fields of `POST /api/v1/NAME`, and returns the same result as Python objects. Unlike in REST,
    `media` is a path or bytes, and `model` may be a folder.
    """
    analysis, media = find(name).for_fields(fields), fields.pop("media", None)
    body = analysis.body.model_validate(
        fields | ({"model": str(fields["model"])} if "model" in fields else {})
    )
    return analysis(with_media(body, media) if isinstance(body, Input) else body, Session())


class Group:
    """The calls under one prefix, such as `headscope.long.read(…)` for /long/read."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or name not in dir(self):
            raise AttributeError(f"headscope.{self._prefix} has no call {name!r}")
        return partial(call, f"{self._prefix}/{name}")

    def __dir__(self) -> list[str]:
        return [name.split("/")[1] for name in analyses() if name.startswith(f"{self._prefix}/")]


long = Group("long")
