"""Cut a document into sentences or paragraphs."""

import itertools
from collections.abc import Iterable
from typing import Literal, NamedTuple

import regex
import sentencex

Unit = Literal["sentence", "paragraph"]

_PARAGRAPH_BREAK = regex.compile(r"\n[^\S\n]*+\n\s*+")
_LINE_BREAK = regex.compile(r"\n\s*+")
_ITEM = regex.compile(r"\s*+(?:[-*•#>|]+|\d{1,3}[.)])\s")  # opens a list item, a heading or a table's row
_CLOSED = regex.compile(r"""[.!?…。！？]["'”’)\]]{0,2}\s*+$""")
_SENTENCE_END = regex.compile(r"""[.!?…]["'”’)\]]{0,2}(?:\s|$)|[。！？]""")


class Span(NamedTuple):
    start: int
    end: int


def tidy(document: str) -> str:
    """Normalise line endings and spaces, so that the model reads the same text however a file was saved."""
    return (
        document.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").strip()
    )


def split(document: str, unit: Unit) -> list[Span]:
    whole = Span(0, len(document))
    if unit == "paragraph":
        return _between(
            _PARAGRAPH_BREAK if _PARAGRAPH_BREAK.search(document) else _LINE_BREAK, document, whole
        )
    paragraphs = _between(_PARAGRAPH_BREAK, document, whole)
    lines = (line for paragraph in paragraphs for line in _unwrapped(document, paragraph))
    return [sentence for line in lines for sentence in _sentences(document, line)]


def _between(gap: regex.Pattern[str], document: str, span: Span) -> list[Span]:
    ends = [span.start, *(end for match in gap.finditer(document, *span) for end in match.span()), span.end]
    return _trimmed(document, map(Span, ends[::2], ends[1::2], strict=False))


def _trimmed(document: str, spans: Iterable[Span]) -> list[Span]:
    texts = ((span, document[slice(*span)]) for span in spans)
    return [
        Span(end - len(text.lstrip()), start + len(text.rstrip()))
        for (start, end), text in texts
        if text.strip()
    ]


def _unwrapped(document: str, paragraph: Span) -> list[Span]:
    """Lines are joined where a sentence runs on through them. Lines that end no sentence are a list."""
    lines = _between(_LINE_BREAK, document, paragraph)
    joined, reaches_an_end = [lines[-1]], False
    for line, following in reversed(list(itertools.pairwise(lines))):
        text, after = document[slice(*line)], document[slice(*following)]
        reaches_an_end = reaches_an_end or bool(_SENTENCE_END.search(after))
        listed = _ITEM.match(after) or (_ITEM.match(text) and not after[0].islower())
        apart = listed or text.endswith(":") or _is_heading(text, after)
        if not apart and (reaches_an_end or after[0].islower()):
            joined[-1] = Span(line.start, joined[-1].end)
        else:
            joined.append(line)
            reaches_an_end = False
    return joined[::-1]


def _is_heading(line: str, following: str) -> bool:
    """A wrapped line is about as long as the next one; a heading stops well short."""
    return following[0].isupper() and 2 * len(line) < len(following) and not _CLOSED.search(line)


def _sentences(document: str, line: Span) -> list[Span]:
    item = _ITEM.match(document, *line)
    start = item.end() if item else line.start
    found = sentencex.get_sentence_boundaries("en", document[start : line.end].replace("\n", " "))
    ends = [line.start, *(start + each["start_index"] for each in found[1:]), line.end]
    return _trimmed(document, itertools.starmap(Span, itertools.pairwise(ends)))


def without(document: str, span: Span) -> str:
    """Remove a passage. Of the whitespace before and after it, the one with more line breaks is kept."""
    before, after = document[: span.start], document[span.end :]
    gaps = (before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())])
    return (before.rstrip() + max(gaps, key=lambda gap: gap.count("\n")) + after.lstrip()).strip()


def separator(document: str, spans: list[Span]) -> str:
    """What most often stands between passages, for joining them in another order."""
    gaps = [document[one.end : other.start] for one, other in itertools.pairwise(spans)]
    return max(sorted(set(gaps)), key=gaps.count, default=" ")
