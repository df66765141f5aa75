"""Randomness for exercises.

Students keep their seeds, so a seed must give the same exercise for ever. Neither `random` nor torch
promises that across versions; SHA-256 does. For the same reason, never change what an existing kind draws.
"""

import hashlib
from collections.abc import Sequence
from itertools import count


class SeededRandom:
    def __init__(self, seed: str) -> None:
        self._seed, self._draws = seed, count()

    def pick[T](self, choices: Sequence[T]) -> T:
        digest = hashlib.sha256(f"{self._seed} {next(self._draws)}".encode()).digest()
        return choices[int.from_bytes(digest) % len(choices)]

    def sample[T](self, choices: Sequence[T], size: int) -> list[T]:
        left = list(choices)
        return [left.pop(self.pick(range(len(left)))) for _ in range(size)]

    def matrix(self, rows: int, columns: int, entries: Sequence[int]) -> list[list[float]]:
        return [[self.pick(entries) for _ in range(columns)] for _ in range(rows)]
