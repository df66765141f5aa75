"""What really happens when sources are deleted, as numbers and in words."""

from collections.abc import Sequence
from random import Random
from statistics import mean

from pydantic import Field

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.attribution.deleting import Case
from headscope.model.attribution.gates import by_head
from headscope.model.attribution.outcome import OutcomeValue
from headscope.model.attribution.request import EXAMPLE, CaseRequest, case_of
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, check_index
from headscope.model.schema import Index, Result

SHARES = (0.1, 0.2, 0.3, 0.4, 0.5)  # of the sources, deleted for a curve
FEWEST_ORDERS, MOST_ORDERS = 2, 8  # random orders, whose mean is the baseline `chance`
ORDER_TOKENS = 256  # what those orders may read together
MOST_QUOTED = 60  # characters
_NOUNS = {"patch": ("patch", "patches"), "sound": ("stretch of sound", "stretches of sound")}


class Deletion(Result):
    sources: list[int]
    value: float
    probability: float | None
    """Of the outcome, without those sources."""
    instead: str | None
    """What the model then answers in its place."""
    matters: bool
    """Whether the probability at least halves."""
    summary: str


def deletion_of(case: Case, sources: Sequence[int], after: OutcomeValue, *, top: bool = False) -> Deletion:
    instead, matters = case.instead(sources), case.outcome.matters(case.baseline, after)
    change = _change(case, after)
    if instead and not instead.startswith(case.outcome.label):
        verb = "writes" if case.trace.info.task in ("next_token", "output_text") else "answers"
        change += f", and the model {verb} {_quoted(instead)}"
    stop = "" if change.endswith((".”", "!”", "?”")) else "."
    return Deletion(
        sources=list(sources),
        **after._asdict(),
        instead=instead,
        matters=matters,
        summary=f"Without {_named(case, sources, top=top)}, {change}{stop}",
    )


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return f"“{text if len(text) <= MOST_QUOTED else text[: MOST_QUOTED - 1] + '…'}”"


def noun(case: Case, count: int = 1) -> str:
    return _NOUNS.get(case.unit, (case.unit, f"{case.unit}s"))[count != 1]


def _named(case: Case, sources: Sequence[int], *, top: bool) -> str:
    labels = [case.parts[index].label for index in sorted(sources)]
    if len(sources) == len(case.parts) > 1:
        return f"all {len(sources)} {noun(case, 2)}"
    if case.unit in _NOUNS and len(labels) == 1:
        return f"patch {labels[0]}" if case.unit == "patch" else f"the sound at {labels[0]}"
    if len(labels) > (3 if case.unit in ("word", "token") else 1):
        return f"{'the top' if top else 'these'} {len(labels)} {noun(case, 2)}"
    *others, last = (_quoted(label.rstrip(".") or label) for label in labels)
    return f"{', '.join(others)} and {last}" if others else last


def _change(case: Case, after: OutcomeValue) -> str:
    before, outcome = case.baseline, case.outcome
    if before.probability is None or after.probability is None or outcome.rival is not None:
        name = "the score" if outcome.rival is None else f"the lead of {_quoted(outcome.label)}"
        first, second = (f"{each.value:.2f}".replace("-", "−") for each in (before, after))
    else:
        name = _quoted(outcome.label) if len(outcome.label) <= MOST_QUOTED // 2 else "the answer"
        first, second = _percent(before.probability), _percent(after.probability)
        second = "under 0.1%" if after.probability < 0.001 and before.probability > 0.01 else second
    if first == second:
        return f"{name} stays at {first}"
    return f"{name} {'falls' if after.value < before.value else 'rises'} from {first} to {second}"


def _percent(share: float) -> str:
    """As the pages write a probability."""
    if 0 < share < 0.001:
        return f"{share:.1e}".replace("e-0", "e-").replace("-", "−")
    return ">99%" if share > 0.995 else f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def _checked(case: Case, sources: Sequence[int]) -> list[int]:
    for index in sources:
        check_index("source", index, len(case.parts))
    if len(set(sources)) < len(sources):
        raise InputError("A source is named twice. Name each one once.")
    return list(sources)


class WithoutRequest(CaseRequest):
    sources: tuple[Index, ...] = Field(min_length=1)
    """Indices into the `sources` of `/attribute`."""


@analysis("without", example=EXAMPLE | {"sources": [9]}, cost=lambda shape, _: shape.passes(3))
def without(trace: Trace, request: WithoutRequest, session: Session) -> Deletion:
    """The outcome, and the model's own answer, once some sources are deleted."""
    case = case_of(trace, request, session)
    sources = _checked(case, request.sources)
    return deletion_of(case, sources, case.read([sources])[0])


class CurveRequest(CaseRequest):
    order: tuple[Index, ...] = Field(min_length=1)
    """Sources, the most important first: the `order` of `/attribute`, or any ranking of your own."""


class Curves(Result):
    counts: list[int]
    """How many sources are deleted at each point."""
    measure: str
    """`probability`; or `value`, for a score or a lead."""
    given: list[float]
    attention: list[float]
    """In the order of the mean attention from the outcome's rows."""
    chance: list[float]
    """The mean of seeded random orders: from eight down to two as the input grows."""


def counts_of(sources: int) -> list[int]:
    return [max(1, round(share * sources)) for share in SHARES]


def _random_orders(tokens: int) -> int:
    return min(MOST_ORDERS, max(FEWEST_ORDERS, ORDER_TOKENS // tokens))


def _cost(shape: Shape, _: CurveRequest) -> Cost:
    return shape.passes(len(SHARES) * (2 + _random_orders(shape.length)))


@analysis("curves", example=EXAMPLE | {"order": [9, 8, 5, 7, 6, 4]}, cost=_cost)
def curves(trace: Trace, request: CurveRequest, session: Session) -> Curves:
    """The outcome as more and more sources are deleted: in a given order, by attention, and by chance."""
    case = case_of(trace, request, session)
    given, total = _checked(case, request.order), len(case.parts)
    counts = sorted({min(len(given), count) for count in counts_of(total)})
    attention = by_head(case).mean((0, 1)).argsort(descending=True).tolist()
    seeds = range(_random_orders(case.trace.length))
    orders = [given, attention, *(Random(seed).sample(range(total), total) for seed in seeds)]
    deletions = list({tuple(sorted(order[:count])): None for order in orders for count in counts})
    readings = dict(zip(deletions, case.read(deletions), strict=True)) | {(): case.baseline}
    measure = case.measure
    first, second, *others = (
        [getattr(readings[tuple(sorted(order[:count]))], measure) for count in (0, *counts)]
        for order in orders
    )
    chance = [mean(each) for each in zip(*others, strict=True)]
    return Curves(counts=[0, *counts], measure=measure, given=first, attention=second, chance=chance)
