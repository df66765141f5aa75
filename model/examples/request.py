"""The fields that every experiment over examples takes."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.catalogue import DEFAULT_MODEL
from headscope.model.core.edits import ForceMask, PositionsOff, Rescale, Silence
from headscope.model.core.inputs import ModelName
from headscope.model.examples.example import Example
from headscope.model.running.batching import BATCH_TOKENS
from headscope.model.running.measure import Answer
from headscope.model.schema import Index, Request

MeasureName = Literal["logit_difference", "log_probability", "kl"]
GPT2 = "openai-community/gpt2"
TWO_EXAMPLES = [
    {
        "text": f"When {first} and {second} went to the store, {second} gave a drink to",
        "corrupted_text": f"When {first} and {second} went to the store, {first} gave a drink to",
        "answer": first,
        "rival": second,
    }
    for first, second in (("Mary", "John"), ("Tom", "Anna"))
]


class ExamplesRequest(Request):
    predicts: ClassVar[bool] = True  # whether it reads a prediction even where an example has no answer

    model: ModelName = DEFAULT_MODEL
    examples: list[Example] = Field(min_length=1)
    """One that cannot be used is named in `skipped`, and the rest are run."""
    answer: Answer | None = None
    """For examples that have none of their own. So too `rival` and `position`."""
    rival: Answer | None = None
    position: Index | None = None
    chat: bool = False
    truncate: bool = False
    edits: tuple[
        Annotated[Silence | ForceMask | Rescale | PositionsOff, Field(discriminator="type")], ...
    ] = ()
    """Only edits that do not depend on the text are allowed."""

    def amounts(self) -> dict[str, float]:
        texts = (text for each in self.examples for _, text in each if isinstance(text, str))
        return {"examples": len(self.examples), "edits": len(self.edits), "characters": max(map(len, texts))}

    def without_examples(self) -> Self:
        """A small copy, to send to a worker with each shard."""
        return self.replace(examples=[])

    def cost(self, shape: Shape, passes: float, **amounts: float) -> Cost:
        """The cost of that many passes over each example."""
        tokens = passes * sum(sizes := [min(each.size(), shape.model.limit) for each in self.examples])
        work = shape.passes(tokens / (batch := max(BATCH_TOKENS, *sizes)), batch)
        # The cached prefixes of a batch come on top, with a copy for each of its rows.
        return work + Cost(0, shape.trace_bytes(BATCH_TOKENS), {"experiment_tokens": tokens, **amounts})


class MeansRequest(ExamplesRequest):
    group_by: Annotated[
        tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = Field((), max_length=32)
    """Columns. Each of their values gets means of its own."""
    keep: Index = 100
    """How many examples, from the first, keep their own values in the result."""
    format: Literal["json", "csv"] = "json"
    """`csv` is the tidy table of means."""

    def cells(self, each: int) -> dict[str, float]:
        return {"map_cells": each * min(self.keep, len(self.examples))}


class MeasureOption(Request):
    measure: MeasureName | None = None
    """logit(answer) - logit(rival); the log-probability of the whole answer; or the KL divergence from the
    model's own prediction on the text. By default the first of these that the examples have the fields for."""
