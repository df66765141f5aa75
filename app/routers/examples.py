"""Request bodies for the API docs. The tests send each of them."""

from typing import Any

from pydantic import ConfigDict

from headscope.model.loading.catalogue import TROPHY


def body_example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


def example(**fields: Any) -> ConfigDict:
    """For a call that takes an input."""
    return body_example(**{"text": TROPHY, **fields})
