"""Match the tokens or words of two texts, which may also have been cut by different tokenizers."""

from difflib import SequenceMatcher
from typing import NamedTuple

from headscope.model.schema import Level
from headscope.model.text.tokens import Passage

# The matching units of the first text and of the second. One range is empty for an insertion or a deletion.
Match = tuple[range, range]


class _Unit(NamedTuple):
    characters: str
    special: bool


def align(first: Passage, second: Passage, level: Level) -> list[Match]:
    """Units that cover the same characters match, and so do replacements such as "big" and "small"."""
    a, b = _units(first, level), _units(second, level)
    if matches := _by_characters(a, b, range(len(a)), range(len(b))):
        return matches
    for _, i, i_stop, j, j_stop in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        left, right = range(i, i_stop), range(j, j_stop)
        if same := _by_characters(a, b, left, right):
            matches += same
        elif len(left) == len(right):
            matches += [(left[n : n + 1], right[n : n + 1]) for n in range(len(left))]
        else:
            matches += [(range(at, at + 1), range(0)) for at in left]
            matches += [(range(0), range(at, at + 1)) for at in right]
    return matches


def _units(passage: Passage, level: Level) -> list[_Unit]:
    """A row that writes a whole word is named by that word."""
    texts = (
        unit.predicts
        if unit.predicts and level == "word"
        else "".join(passage.characters[span.start : span.stop])
        for unit, span in zip(passage.at(level), passage.spans(level), strict=True)
    )
    return [
        _Unit("".join(text.casefold().split()), unit.special)
        for text, unit in zip(texts, passage.at(level), strict=True)
    ]


def _by_characters(a: list[_Unit], b: list[_Unit], left: range, right: range) -> list[Match]:
    """The shortest stretches that spell the same on both sides; none if the two sides spell different texts."""
    if "".join(a[i].characters for i in left) != "".join(b[j].characters for j in right):
        return []
    matches, i, j = [], left.start, right.start
    while i < left.stop or j < right.stop:
        from_i, from_j = i, j
        a_blank, b_blank = i < left.stop and not a[i].characters, j < right.stop and not b[j].characters
        if a_blank and b_blank and a[i].special != b[j].special:
            i, j = i + b[j].special, j + a[i].special
        elif a_blank or b_blank:  # whitespace, an added token, or the later bytes of a character
            i, j = i + a_blank, j + b_blank
        else:
            ahead, i = len(a[i].characters), i + 1
            while ahead:
                if ahead > 0:
                    ahead, j = ahead - len(b[j].characters), j + 1
                else:
                    ahead, i = ahead + len(a[i].characters), i + 1
        matches.append((range(from_i, i), range(from_j, j)))
    return matches
