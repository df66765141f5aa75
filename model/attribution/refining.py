"""Refine the gates' estimates with the results of real deletions."""

from statistics import mean

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.attribution.checks import counts_of
from headscope.model.attribution.deleting import Case
from headscope.model.attribution.gates import gate_gradients
from headscope.model.attribution.outcome import OutcomeValue
from headscope.model.attribution.sources import PASSAGES

BLENDS = (0.5, 1.0, 0.0)  # the share of a source's own deletion in its score; the first wins a tie
TIE = 0.01
COVERED = (0.05, 0.1, 0.2, 0.4)  # of a picture's patches, after each round


def ranking(scores: Tensor) -> list[int]:
    return scores.argsort(descending=True, stable=True).tolist()


def refined_scores(case: Case, estimate: Tensor, readings: dict[int, OutcomeValue]) -> Tensor:
    """The estimates, scaled to the falls that were measured, and blended with those falls."""
    if not readings:
        return (
            _covered_in_rounds(case, estimate) if case.unit == "patch" and case.reads_features else estimate
        )
    chosen = list(readings)
    falls = torch.tensor([case.baseline.value - each.value for each in readings.values()])
    # One passage's fall often dwarfs the rest, and would inflate every other estimate.
    typical = torch.median if case.unit in PASSAGES else torch.mean
    scaled = estimate * (typical(falls.abs()) / typical(estimate[chosen].abs()).clamp(min=1e-9))
    gated = torch.where(estimate[chosen] == 0, falls, scaled[chosen])

    def blend(share: float) -> Tensor:
        return scaled.index_put((torch.tensor(chosen),), gated.lerp(falls, share))

    if case.unit in PASSAGES:
        return blend(1.0)
    # Words and sounds are often redundant. The gates detect that, and single deletions do not.
    all_deleted = len(readings) == len(case.parts)
    return _best(case, [blend(share) for share in BLENDS], readings) if all_deleted else blend(BLENDS[0])


def _best(case: Case, candidates: list[Tensor], readings: dict[int, OutcomeValue]) -> Tensor:
    """The scores whose top sources, deleted together, lower the outcome most."""
    counts = counts_of(len(case.parts))
    tops = [[tuple(sorted(ranking(each)[:count])) for count in counts] for each in candidates]
    known: dict[tuple[int, ...], OutcomeValue] = {(index,): each for index, each in readings.items()}
    # A set that every candidate deletes cannot tell them apart.
    differing = [sets for sets in zip(*tops, strict=True) if len(set(sets)) > 1]
    new = sorted({each for sets in differing for each in sets} - known.keys())
    known |= zip(new, case.read(new), strict=True)
    left = [mean(getattr(known[each], case.measure) for each in own) for own in zip(*differing, strict=True)]
    return candidates[next((index for index, each in enumerate(left) if each < min(left) + TIE), 0)]


def _covered_in_rounds(case: Case, estimate: Tensor) -> Tensor:
    """Once the top patches are covered, the model turns to others, which a new estimate finds."""
    order, latest = list[int](), estimate
    for share in COVERED:
        if order:
            latest = F.normalize(estimate, 1, 0) + F.normalize(gate_gradients(case, order).scores, 1, 0)
        rest = [index for index in ranking(latest) if index not in order]
        order += rest[: max(1, round(share * len(estimate))) - len(order)]
    order += [index for index in ranking(estimate) if index not in order]
    return estimate.index_put((torch.tensor(order),), estimate.sort(descending=True).values)
