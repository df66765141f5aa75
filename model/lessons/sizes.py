"""The shapes and parameter counts of a stack of standard blocks."""

from typing import Annotated

from pydantic import Field

from headscope.model.analysis.registry import analysis
from headscope.model.errors import InputError
from headscope.model.schema import Index, Request, Result

Count = Annotated[int, Field(ge=1, le=1_000_000)]


class SizeProblem(Request):
    tokens: Count
    width: Count
    heads: Count
    layers: int = Field(1, ge=1, le=1000)
    inner: Count | None = None
    """The feed-forward layer's hidden width; by default four times `width`."""
    vocabulary: Index = 0


class Sizes(Result):
    shapes: dict[str, list[int]]
    """`input`, one head's `q` and `scores`, the `joined` heads, the feed-forward's `inner`, and `output`."""
    attention: int
    """The weights of W_Q, W_K, W_V and W_O in one block: 4D²."""
    feed_forward: int
    """Its two matrices: 8D² at the usual inner width."""
    small: int
    """One block's biases and two layer norms."""
    stack: int
    """The matrices of all blocks, without `small`."""
    embedding: int
    total: int
    """All blocks with `small`, and the token embeddings."""


@analysis("worked/dimensions", example={"tokens": 10, "width": 768, "heads": 12, "layers": 12})
def sizes(request: SizeProblem) -> Sizes:
    """The shapes inside a block, and the parameters of a stack of them."""
    n, d, layers = request.tokens, request.width, request.layers
    inner = request.inner or 4 * d
    if d % request.heads:
        fitting = ", ".join(str(heads) for heads in range(1, 33) if d % heads == 0)
        raise InputError(f"A width of {d} does not split into {request.heads} equal heads. Try {fitting}.")
    attention, feed_forward, small = 4 * d * d, 2 * d * inner, 9 * d + inner
    return Sizes(
        shapes={
            "input": [n, d],
            "q": [n, d // request.heads],
            "scores": [n, n],
            "joined": [n, d],
            "inner": [n, inner],
            "output": [n, d],
        },
        attention=attention,
        feed_forward=feed_forward,
        small=small,
        stack=layers * (attention + feed_forward),
        embedding=request.vocabulary * d,
        total=layers * (attention + feed_forward + small) + request.vocabulary * d,
    )
