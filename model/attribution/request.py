"""The fields that name an outcome and its sources, which every call of this package takes."""

from headscope.model.analysis.session import Session
from headscope.model.attribution.deleting import Case
from headscope.model.attribution.outcome import OutcomeRequest, outcome_of
from headscope.model.attribution.sources import Unit, parts_of
from headscope.model.core.trace import Trace
from headscope.model.schema import Index
from headscope.model.text.passages import Span

EXAMPLE = {
    "model": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "text": "The plot sounds wonderful, but the film is not.",
}


class CaseRequest(OutcomeRequest):
    unit: Unit | None = None
    """By default words, sentences past 80 words, a conversation's turns, a picture's patches, or a clip's fifths of
    a second."""
    within: tuple[Index, Index] | None = None
    """`[start, end]` of the characters in `text` that are sources, such as a document before its question."""


def case_of(trace: Trace, request: CaseRequest, session: Session) -> Case:
    outcome, trace = outcome_of(trace, request, session)
    within = request.within and Span(*request.within)
    return Case(trace, outcome, *parts_of(trace, outcome, request.unit, within))
