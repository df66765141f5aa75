"""A lecturer's saved views, from the file that the Teach page downloads."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from headscope.app.classroom.rooms import VIEW_PATTERN
from headscope.model.errors import InputError, invalid_field
from headscope.model.tables.source import FileSource


class SavedView(BaseModel):
    title: str = ""
    view: str = Field(pattern=VIEW_PATTERN)


class _File(BaseModel):
    format: Literal["headscope-views"]
    version: Literal[1]
    views: list[SavedView]


def read_views(path: Path) -> list[SavedView]:
    try:
        return _File.model_validate_json(FileSource.of_path(path).text()).views
    except ValidationError as invalid:
        error = invalid.errors()[0]
        cause = invalid_field(error, error["loc"])
        raise InputError(
            f"{path.name} is not a list of views from the Teach page's “Download”. {cause}"
        ) from None
