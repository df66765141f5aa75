"""Base types that let one class serve Python callers, validation and the OpenAPI schema."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from torch import Tensor

Kind = Literal["encoder", "decoder", "cross"]
Level = Literal["token", "word"]
Index = Annotated[int, Field(ge=0, le=1_000_000)]
Size = Annotated[int, Field(ge=1, le=1_000_000)]


class TokenOf(NamedTuple):
    """Marks a field of token indices, which Python callers may also give as words or from the end."""

    axis: Literal["queries", "keys", "positions"]
    many: bool = False


def example(**fields: Any) -> ConfigDict:
    """A request for the API docs. The tests send each of them."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Request(BaseModel):
    """What a caller asks for. Hashable, so it can key a cache; a misspelt field is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        str_min_length=0,  # only a constrained string is checked for lone surrogates
    )

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def models(self) -> list[str]:
        """The names of the models that it needs."""
        return [] if (name := getattr(self, "model", None)) is None else [name]

    def amounts(self) -> dict[str, float]:
        """What a server's limits count before anything is loaded, by the name of the limit."""
        return {"characters": max((len(value) for _, value in self if isinstance(value, str)), default=0)}


class Result(BaseModel):
    """What a caller gets. Tensors stay tensors in Python and become nested lists in JSON."""

    model_config = ConfigDict(
        frozen=True,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


def nested(depth: int, item: str | list[str]) -> dict[str, Any]:
    return {"type": "array", "items": nested(depth - 1, item)} if depth else {"type": item}


Vector = Annotated[Tensor, WithJsonSchema(nested(1, "number"))]
Matrix = Annotated[Tensor, WithJsonSchema(nested(2, "number"))]
MatrixWithGaps = Annotated[Tensor, WithJsonSchema(nested(2, ["number", "null"]))]  # NaN is null
Flags = Annotated[Tensor, WithJsonSchema(nested(1, "boolean"))]
FlagMatrix = Annotated[Tensor, WithJsonSchema(nested(2, "boolean"))]
Indices = Annotated[Tensor, WithJsonSchema(nested(1, "integer"))]
Spans = Annotated[Tensor, WithJsonSchema(nested(2, "integer"))]
Pictures = Annotated[Tensor, WithJsonSchema(nested(4, "integer"))]
Array = Annotated[Tensor, WithJsonSchema({"type": "array", "items": {}})]
