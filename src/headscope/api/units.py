"""Find tokens or words by index or by text. It imports no torch, so `headscope show --server` can use it too."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from headscope.model.errors import InputError

Where = int | str | slice
Spelling = tuple[str, range]  # a label, and the indices that it stands for


class Units(NamedTuple):
    """The tokens of a text, or its words."""

    level: str  # "token" or "word"
    labels: Sequence[str]
    words: Callable[[], Sequence[Spelling]]  # the words that the tokens make; needed only to find a text

    def indices(self, where: Where | Iterable[Where]) -> tuple[int, ...]:
        count = len(self.labels)
        if isinstance(where, str):
            return self._find(where)
        if isinstance(where, slice):
            return tuple(range(count)[where])
        if isinstance(where, Iterable) and getattr(where, "ndim", None) != 0:
            return tuple(index for each in where for index in self.indices(each))
        try:
            index = operator.index(where)  # type: ignore[arg-type]
        except TypeError:
            raise InputError(f"{where!r} names no {self.level}. Give an index or its text.") from None
        return (index + count if -count <= index < 0 else index,)

    def _find(self, text: str) -> tuple[int, ...]:
        """The one place where a token, a word or a run of them spells the text. Whole words are tried first."""
        singles = [(label, range(at, at + 1)) for at, label in enumerate(self.labels)]
        for spellings in (self.words() if self.level == "token" else [], singles):
            found = list(_matches(spellings, "".join(text.split())))
            if len(found) > 1:
                starts = [span.start for span in found]
                raise InputError(f"“{text}” stands at {starts}. Give a {self.level}'s index.")
            if found:
                return tuple(found[0])
        raise InputError(f"“{text}” is not one of {self.labels[:40]}. Give a {self.level}'s index.")


def _matches(spellings: Sequence[Spelling], wanted: str) -> Iterator[range]:
    """Each run of labels that spells `wanted`, ignoring whitespace."""
    for first, (_, start) in enumerate(spellings):
        spelled = ""
        for last in range(first, len(spellings)):
            label, end = spellings[last]
            spelled += "".join(label.split())
            if spelled == wanted:
                yield range(start.start, end.stop)
            if not wanted.startswith(spelled) or spelled == wanted:
                break
