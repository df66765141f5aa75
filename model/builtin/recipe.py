"""Everything that decides a trained model. Equal recipes give equal weights."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from headscope.model.schema import Request

TaskName = Literal["reverse", "copy", "sort", "translate", "pronoun", "repeat", "text"]
SEQ2SEQ_TASKS = ("reverse", "copy", "sort", "translate")
MAX_TEXT = 100_000

# Where a task needs other settings than the defaults below.
_TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "translate": {"steps": 800},
    "sort": {"steps": 800},
    "pronoun": {"layers": 2, "steps": 1000},
    "repeat": {"layers": 2, "positions": "rotary", "feed_forward": False, "steps": 600},
    "text": {"layers": 2, "positions": "rotary"},
}


class Recipe(Request):
    """A field that is left out takes the value that suits the task."""

    task: TaskName = "reverse"
    text: str = Field("", max_length=MAX_TEXT)
    """For the task `text`: what to learn."""
    length: int = Field(8, ge=2, le=32)
    """For `copy`, `reverse` and `sort`: the longest sequence."""

    network: Literal["transformer", "rnn"] = "transformer"
    """The task makes a transformer an encoder, a decoder or both. An RNN is always both."""
    width: int = Field(48, ge=8, le=128, multiple_of=2)
    attention: Literal["additive", "dot", "none"] = "additive"
    """An RNN's. With `none`, one fixed context vector carries the whole input."""
    scaling: bool = True
    """Divide dot products by the square root of their size."""

    layers: int = Field(1, ge=1, le=8)
    """This and the next five are a transformer's."""
    heads: int = Field(2, ge=1, le=8)
    positions: Literal["sinusoidal", "learned", "rotary", "none"] = "sinusoidal"
    norm: Literal["before", "after", "off"] = "before"
    residuals: bool = True
    feed_forward: bool = True

    steps: int = Field(400, ge=1, le=5000)
    learning_rate: float = Field(0.005, gt=0, le=10)
    seed: int = Field(0, ge=0, lt=2**32)

    @model_validator(mode="before")
    @classmethod
    def _apply_task_defaults(cls, given: object) -> object:
        return _TASK_DEFAULTS.get(str(given.get("task")), {}) | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.network == "rnn" and self.task not in SEQ2SEQ_TASKS:
            raise ValueError(f"an RNN learns only {', '.join(SEQ2SEQ_TASKS)}. Choose a transformer")
        if self.network == "transformer" and self.width % (2 * self.heads):
            raise ValueError(
                f"a width of {self.width} does not give {self.heads} heads an even size each. "
                f"Choose a multiple of {2 * self.heads}"
            )
        return self
