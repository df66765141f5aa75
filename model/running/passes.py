"""Forward passes over a growing text, and the records that they add up to."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from headscope.model.core.records import DotProduct, Record
from headscope.model.core.rules import Mask
from headscope.model.core.tap import Editing, Site
from headscope.model.errors import InputError
from headscope.model.loading.model import Model


@dataclass
class Reader:
    """Reads a text with the model's last stack, at once or piece by piece through a KV cache."""

    model: Model
    editing: Editing
    segments: Tensor | None = None
    memory: Tensor | None = None
    cache: Any = None
    keep: bool = True
    features: Tensor | None = None  # a picture, which the model reads in place of token ids

    length: int = 0
    _latest: dict[Site, Record] = field(default_factory=dict)
    _earlier: dict[Site, list[tuple[Tensor, Mask]]] = field(default_factory=dict)
    _positions: list[dict[str, Tensor]] = field(default_factory=list)
    _hidden: list[Tensor] = field(default_factory=list)

    def read(self, ids: list[int], at: list[int]) -> Tensor | None:
        """Logits at the positions `at`. With a cache, `ids` extends what was read before."""
        offset = 0 if self.cache is None else self.length
        tap = self.model.tap(editing=self.editing, offset=offset, keep=self.keep)
        logits, hidden = self.model.forward(
            torch.tensor([ids[offset:]]) if self.features is None else self.features,
            tap,
            at=[position - offset for position in at],
            segments=self.segments,
            memory=self.memory,
            cache=self.cache,
        )
        if any(each is not None and each.sum().isnan() for each in (logits, hidden)):
            raise InputError(
                f"{self.model.name} gives NaN for this input. Undo the edits or change the text."
            )
        self.length = len(ids)
        if self.keep:
            # The newest record holds every key and value; of older ones only the queries are needed.
            for site, record in self._latest.items():
                assert isinstance(record, DotProduct)
                self._earlier.setdefault(site, []).append((record.q, record.mask))
            self._latest = tap.records
            self._positions.append(tap.positions)
            self._hidden += [] if hidden is None else [hidden[0].cpu()]
        return None if logits is None else logits[0]

    @property
    def records(self) -> dict[Site, Record]:
        return {site: _join(self._earlier.get(site, []), record) for site, record in self._latest.items()}

    @property
    def positions(self) -> dict[str, Tensor]:
        return {name: torch.cat([each[name] for each in self._positions]) for name in self._positions[0]}

    @property
    def hidden(self) -> Tensor | None:
        return torch.cat(self._hidden) if self._hidden else None


def _join(earlier: list[tuple[Tensor, Mask]], latest: Record) -> Record:
    if not (earlier and isinstance(latest, DotProduct)):
        return latest
    queries, masks = zip(*earlier, (latest.q, latest.mask), strict=True)
    mask = Mask(torch.cat([m.first for m in masks]), torch.cat([m.stop for m in masks]), latest.mask.keys)
    return replace(latest, q=torch.cat(queries, 1), mask=mask, offset=0)
