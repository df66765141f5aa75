"""Cut a document into sentences or paragraphs."""

import itertools
from typing import Literal, NamedTuple

import regex

Unit = Literal["sentence", "paragraph"]

_PARAGRAPH_BREAK = regex.compile(r"\n[^\S\n]*+\n\s*+")
_LINE_BREAK = regex.compile(r"\n\s*+")
_SENTENCE_BREAK = regex.compile(
    r"""
    (?<=[.!?…]["'”’)\]]{0,2}) (?<!\b(?:Mrs?|Ms|Dr|Prof|St|No|Fig|vs|\p{Lu})\.) (?<!(?:^|\n)\d{1,3}\.) \s++ (?!\p{Ll})
    | (?<=[。！？]) \s*+
    | \n[^\S\n]*+\n\s*+
    | \n[^\S\n]*+ (?!\p{Ll})  # a line that starts in lower case was only wrapped
    """,
    regex.VERBOSE,
)


class Span(NamedTuple):
    start: int
    end: int


def tidy(document: str) -> str:
    """However a file was saved, the model reads the same text."""
    return (
        document.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").strip()
    )


def split(document: str, unit: Unit) -> list[Span]:
    paragraphs = _PARAGRAPH_BREAK if _PARAGRAPH_BREAK.search(document) else _LINE_BREAK
    breaks = [
        match.span() for match in (_SENTENCE_BREAK if unit == "sentence" else paragraphs).finditer(document)
    ]
    starts, ends = [0, *(end for _, end in breaks)], [*(start for start, _ in breaks), len(document)]
    spans = (
        Span(start, start + len(document[start:end].rstrip()))
        for start, end in zip(starts, ends, strict=True)
    )
    return [span for span in spans if span.end > span.start]


def without(document: str, span: Span) -> str:
    """Of the two gaps around the passage, the one that breaks the text more is kept."""
    before, after = document[: span.start], document[span.end :]
    gaps = (before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())])
    return (before.rstrip() + max(gaps, key=lambda gap: gap.count("\n")) + after.lstrip()).strip()


def separator(document: str, spans: list[Span]) -> str:
    """What most often stands between passages, for joining them in another order."""
    gaps = [document[one.end : other.start] for one, other in itertools.pairwise(spans)]
    return max(sorted(set(gaps)), key=gaps.count, default=" ")
