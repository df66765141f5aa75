"""Examples as padded tensors, and how well a network answers them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.builtin.context import Context
from headscope.model.builtin.grammars import Pair
from headscope.model.builtin.served import Network
from headscope.model.builtin.vocabulary import END, PAD, START, Vocabulary


@dataclass(frozen=True)
class Examples:
    source: Tensor | None  # [batch, token], for an encoder
    target: Tensor | None  # [batch, token], for a decoder
    labels: Tensor  # what each row of the last stack should put out; PAD where nothing is asked

    def logits(self, network: Network) -> Tensor:
        real = None if self.source is None else self.source != PAD
        hidden = None if self.source is None else network.encoder(self.source, None, Context(real=real))
        if self.target is not None:
            hidden = network.decoder(self.target, hidden, Context(real=real))
        logits: Tensor = network.unembed(hidden)
        return logits

    def loss(self, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits.flatten(0, 1), self.labels.flatten(), ignore_index=PAD)

    def scores(self, logits: Tensor, *, exact: bool) -> Tensor:
        """Each example's share of right tokens or, if `exact`, whether all are right.

        This uses teacher forcing. All tokens are right exactly when greedy generation would write the answer.
        """
        asked = self.labels != PAD
        share = ((logits.argmax(-1) == self.labels) & asked).sum(1) / asked.sum(1)
        return share.floor() if exact else share


def batch_of(pairs: Sequence[Pair], vocabulary: Vocabulary) -> Examples:
    sources = [vocabulary.framed(pair.source) for pair in pairs]
    answers = [vocabulary.ids(pair.answer) for pair in pairs]
    both = list(zip(sources, answers, strict=True))
    if vocabulary.mask_id:  # an encoder copies every word, but replaces the masked one with the answer
        labels = [[answer[0] if id == vocabulary.mask_id else id for id in source] for source, answer in both]
        return Examples(_padded(sources), None, _padded(labels))
    if vocabulary.opens:  # a decoder goes on from the source
        labels = [[PAD] * (len(source) - 1) + answer for source, answer in both]
        return Examples(None, _padded([source + answer[:-1] for source, answer in both]), _padded(labels))
    return Examples(
        _padded(sources),
        _padded([[START, *answer] for answer in answers]),
        _padded([[*answer, END] for answer in answers]),
    )


def _padded(rows: list[list[int]]) -> Tensor:
    longest = max(map(len, rows))
    return torch.from_numpy(np.array([row + [PAD] * (longest - len(row)) for row in rows], np.int64))
