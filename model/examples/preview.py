"""Whether the model shows the behaviour at all, before any long work on it."""

from dataclasses import replace
from functools import partial

import torch

from headscope.model.analysis.formats import Records, Tidy
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.core.model import Model
from headscope.model.core.predictions import Candidate
from headscope.model.corpus.notices import Notice, Notices
from headscope.model.errors import InputError
from headscope.model.examples.batches import ExampleBatch, batches_of, each_reported, encode_all, reason_of
from headscope.model.examples.bootstrap import Bootstrap, Estimate
from headscope.model.examples.encoding import Encoded
from headscope.model.examples.example import Example
from headscope.model.examples.job import Job
from headscope.model.examples.reading import no_examples
from headscope.model.examples.request import GPT2, TWO_EXAMPLES, ExamplesRequest
from headscope.model.running.predict import candidate
from headscope.model.schema import Index, Result


class PreviewRequest(ExamplesRequest):
    keep: Index = 2000
    """How many examples, from the first, are listed."""


class Outcome(Result):
    example: Example
    """As the model read it."""
    prediction: Candidate | None = None
    """The model's own first choice."""
    probability: float | None = None
    """Of the whole answer."""
    rival_probability: float | None = None
    right: bool | None = None
    """Whether the answer is likelier than the rival or, without one, is what the model would say."""
    contrast_problem: str | None = None
    """Why its contrast cannot be patched."""


class Preview(Tidy):
    examples: int
    accuracy: Estimate | None
    """The share that is right, among those with an answer."""
    summary: str
    outcomes: list[Outcome]
    skipped: Notices

    def tables(self) -> dict[str, Records]:
        rows = (
            each.example.model_dump(exclude_none=True)
            | each.model_dump(exclude={"example"})
            | {"prediction": each.prediction and each.prediction.label}
            for each in self.outcomes
        )
        return {"examples": list(rows)}


@analysis(
    "examples/preview",
    example={"model": GPT2, "examples": TWO_EXAMPLES},
    cost=lambda shape, request: request.cost(shape, 2),
)
def preview(request: PreviewRequest, session: Session) -> Preview:
    """The model's accuracy on examples, and what it says to each."""
    return preview_of(Job.of(request, session), request)


def preview_of(job: Job, request: PreviewRequest) -> Preview:
    right, kept, count = Bootstrap(), list[Outcome](), 0
    for outcomes, skipped in job.map(partial(_shard, request.without_examples()), "Trying the examples"):
        job.skip(skipped)
        kept, count = kept + outcomes[: request.keep - len(kept)], count + len(outcomes)
        if judged := [[each.right] for each in outcomes if each.right is not None]:
            right.add(torch.tensor(judged).float())
    if not count:
        raise no_examples(job.skipped)
    accuracy = right.bounds().at(0) if right.examples else None
    summary = f"The model can read {count:,} of the examples. They have no answers for it to get right."
    if accuracy:
        does = "prefers the answer to the rival" if job.any_has("rival") else "gives the answer"
        hits = round(accuracy.mean * right.examples)
        summary = f"The model {does} on {hits:,} of {right.examples:,} examples ({accuracy.mean:.0%})."
    return Preview(examples=count, accuracy=accuracy, summary=summary, outcomes=kept, skipped=job.skipped)


def _shard(
    request: ExamplesRequest, model: Model, examples: list[Example]
) -> tuple[list[Outcome], list[Notice]]:
    chooses = model.task not in ("none", "score", "answer_span")

    def with_answers(item: Encoded) -> Encoded:
        named = (item.example.answer, item.example.rival) if chooses else (None, None)
        answer, rival = ([] if each is None else item.tokens_of(each) for each in named)
        return replace(item, answer=answer, rival=rival if answer else [])

    items, skipped = encode_all(model, examples, request, with_answers)
    if not chooses:
        return [Outcome(example=each.example) for each in items], skipped
    outcomes = [each for batch in each_reported(batches_of(items, request), _outcomes) for each in batch]
    return sorted(outcomes, key=lambda each: each.example.line or 0), skipped


def _outcomes(batch: ExampleBatch) -> list[Outcome]:
    outcomes = []
    for item, own in zip(batch.items, batch.log_probabilities(batch.text.run().logits)[:, 0], strict=True):
        answer = float(own[range(len(item.answer)), item.answer].sum().exp()) if item.answer else None
        rival = float(own[0, item.rival[0]].exp()) if len(item.rival) == 1 else None
        if len(item.rival) > 1:
            other = ExampleBatch([replace(item, answer=item.rival)], batch.request)
            rival = float(other.measure("log_probability", None)(other.text.run().logits).exp())
        first_choice = own.argmax(-1).tolist() == item.answer
        outcomes.append(
            Outcome(
                example=item.example,
                prediction=candidate(item.model, own[0].exp(), int(own[0].argmax())),
                probability=answer,
                rival_probability=rival,
                right=None if answer is None else first_choice if rival is None else answer > rival,
                contrast_problem=_contrast_problem(item),
            )
        )
    return outcomes


def _contrast_problem(item: Encoded) -> str | None:
    try:
        if item.example.corrupted_text:
            item.with_contrast()
    except InputError as error:
        return reason_of(error)
    return None
