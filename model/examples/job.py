"""Take examples through an experiment a shard at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from headscope.model.analysis.labels import describe_edit
from headscope.model.analysis.session import Session
from headscope.model.core.model import Model
from headscope.model.core.trace import require_even_heads
from headscope.model.corpus.notices import Notice, Notices
from headscope.model.corpus.shards import ThisProcess, Workers, shards
from headscope.model.errors import UnsupportedError
from headscope.model.examples.example import Example
from headscope.model.examples.reading import no_examples
from headscope.model.examples.request import ExamplesRequest, MeasureName
from headscope.model.running.measure import require_choices
from headscope.model.schema import Kind

SHARD_EXAMPLES = 128


@dataclass
class Job:
    """`rows` is read once for each stage of the work, so a long file is never held whole."""

    model: Model
    request: ExamplesRequest
    rows: Callable[[], Iterable[Example | Notice]]
    workers: Workers
    skipped: Notices = field(default_factory=Notices)

    def __post_init__(self) -> None:
        if self.model.reads != "text":
            raise UnsupportedError(f"{self.model.name} does not read text. Choose a model that does.")
        require_even_heads(self.model)
        for row in self.rows():  # so a file that cannot be read is found before the long work
            self.skip([row] if isinstance(row, Notice) else [])
        if not self.count:
            raise no_examples(self.skipped)

    @classmethod
    def of(cls, request: ExamplesRequest, session: Session) -> Self:
        model = session.model(request.model)
        return cls(model, request, lambda: request.examples, ThisProcess(model))

    def examples(self) -> Iterator[Example]:
        for line, row in enumerate(self.rows(), 1):
            if isinstance(row, Example):
                defaults = {name: getattr(self.request, name) for name in ("answer", "rival", "position")}
                missing = {
                    name: value for name, value in defaults.items() if getattr(row, name) in (None, "")
                }
                yield row.replace(**missing, line=line if row.line is None else row.line)

    @cached_property
    def count(self) -> int:
        return sum(1 for _ in self.examples())

    def any_has(self, name: str) -> bool:
        return any(each.column(name) for each in self.examples())

    def measure(self, asked: MeasureName | None) -> MeasureName:
        require_choices(self.model)
        named: MeasureName = "logit_difference" if self.any_has("rival") else "log_probability"
        named = asked or (named if self.any_has("answer") else "kl")
        if named == "kl" and self.model.multi_label:
            raise UnsupportedError(
                f"The labels of {self.model.name} form no distribution. Choose another measure."
            )
        return named

    def map[T](self, work: Callable[[Model, list[Example]], T], stage: str) -> Iterator[T]:
        return self.workers.map(work, shards(self.examples(), SHARD_EXAMPLES), stage, self.count)

    def skip(self, notices: list[Notice]) -> None:
        if notices:
            self.skipped = self.skipped.plus(Notices.of(notices))

    def stored(self, kind: Kind) -> dict[str, Any]:
        """The fields that every experiment's result has."""
        input = self.request.model_dump(include={"chat", "truncate", "edits"}, mode="json", exclude_none=True)
        used = {name: value for name, value in input.items() if value}
        return {"model": self.request.model, "kind": kind, "input": used, "skipped": self.skipped}

    def notes(self) -> list[str]:
        edits = "; ".join(describe_edit(edit) for edit in self.request.edits)
        masked = self.model.task == "masked_word" and (self.request.predicts or self.any_has("answer"))
        return [
            *["A text without a mask is given one at its end."] * masked,
            *[f"The model is edited: {edits}."] * bool(edits),
            *["Each text is a turn in the model's chat template."] * self.request.chat,
            *["A text that is too long is cut to fit."] * self.request.truncate,
            *[f"This leaves out {self.skipped.count:,} of the rows, which could not be used."]
            * bool(self.skipped.count),
        ]
