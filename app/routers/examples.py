"""Request bodies for the API docs. The tests send each of them."""

from typing import Any

from pydantic import ConfigDict

from headscope.model.loading.catalogue import TROPHY


def example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [{"text": TROPHY, **fields}]})
