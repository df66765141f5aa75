"""Tokens as a person reads them, and the words they make."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

import regex

from headscope.model.schema import Level, Result

Origin = Literal["text", "template", "picture", "generated"]

_WORD_BOUNDARY = regex.compile(r"(?w)\b")  # Unicode's rules: "didn't" is one word, as is each ideograph
_WHITESPACE = {" ": "␣", "\n": "↵", "\r": "␍", "\t": "⇥"}
BROKEN_CHARACTER = "⟨byte⟩"


class Token(Result):
    """A token or, at word level, the tokens of one word."""

    index: int
    id: int | None
    """Null for a word of several tokens."""
    raw: str
    """As the vocabulary spells it."""
    label: str
    """As it was typed, without its leading space; whitespace is made visible."""
    start: int
    """With `end`, its place in the text as sent, in code points. Equal when it is not in that text."""
    end: int
    special: bool
    segment: int
    """1 in `text_pair`, the turn's index in a conversation, and else 0."""
    origin: Origin
    word: int
    """The index of its word."""
    gap: str
    """The whitespace to put before `label` in running text."""
    predicts: str | None = None
    """On a row that writes part of the output: that token or, at word level, that whole word."""


@dataclass(frozen=True)
class Passage:
    tokens: tuple[Token, ...]
    words: tuple[Token, ...]
    characters: tuple[str, ...]  # what each token covers of the text, with no character given twice

    def at(self, level: Level) -> tuple[Token, ...]:
        return self.tokens if level == "token" else self.words

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens if token.id is not None]

    @property
    def text(self) -> str:
        """The text as sent, put together from its tokens."""
        pairs = zip(self.tokens, self.characters, strict=True)
        return "".join(
            token.gap + characters for token, characters in pairs if token.origin == "text"
        ).strip()

    def spans(self, level: Level) -> list[range]:
        """The tokens of each token or word."""
        starts = [
            t.index
            for t in self.tokens
            if level == "token" or not t.index or t.word != self.tokens[t.index - 1].word
        ]
        return [range(*ends) for ends in pairwise([*starts, len(self.tokens)])]

    def joined(self, span: range) -> Token:
        """Neighbouring tokens as one."""
        first, *others = tokens = self.tokens[span.start : span.stop]
        if not others:
            return first
        parts = (
            " " * bool(token.gap) + (token.label if token.special else characters and visible(characters))
            for token, characters in zip(tokens, self.characters[span.start : span.stop], strict=True)
        )
        return _merge(tokens, "".join(parts).strip() or first.label)


class Piece(NamedTuple):
    """A token as the tokenizer gives it. `start` and `end` index its Encoding's text."""

    id: int
    raw: str
    start: int
    end: int
    written: str  # the token decoded on its own
    special: bool = False
    unknown: bool = False
    patch: str = ""  # its label, if it stands for a part of a picture


class Encoding(NamedTuple):
    """Consecutive tokens from one string, of which `sent` is the part that the user sent."""

    text: str
    pieces: Sequence[Piece]
    sent: range
    segment: int = 0
    generated: bool = False
    shift: int = 0  # what a chat template trimmed from the start of the text as sent


def visible(text: str) -> str:
    """No label may be empty, or hold a character that cannot be seen."""

    def show(character: str) -> str:
        if character in _WHITESPACE:
            return _WHITESPACE[character]
        unseen = character.isspace() or unicodedata.category(character) in ("Cc", "Cf", "Cs")
        return f"⟨U+{ord(character):04X}⟩" if unseen else character

    if text.isprintable() and " " not in text:
        return text or _WHITESPACE[" "]
    # A joiner between two pictographs makes one picture of them; alone it would be invisible.
    return "".join(c if c == "\u200d" and 0 < i < len(text) - 1 else show(c) for i, c in enumerate(text))


def label_of(written: str) -> str:
    """The label of a token that stands in no text, such as a candidate for the next one."""
    return visible(written.lstrip(" ") or written).replace("\ufffd", BROKEN_CHARACTER)


def read(encodings: Sequence[Encoding]) -> Passage:
    """Label the tokens and group them into words."""
    tokens: list[Token] = []
    words: list[Token] = []
    characters: list[str] = []
    for encoded in encodings:
        first, reached = len(tokens), 0
        pieces = [_tighten(piece, encoded.text) for piece in encoded.pieces]
        numbers = _word_numbers(pieces, encoded.text)
        for piece, label, gap, number in zip(
            pieces, _labels(pieces, encoded), _gaps(pieces, encoded), numbers, strict=True
        ):
            index, sent = len(tokens), encoded.sent
            start, end = (min(max(at, sent.start), sent.stop) - sent.start for at in (piece.start, piece.end))
            origin: Origin = "template" if piece.end > piece.start and start == end else "text"
            tokens.append(
                Token(
                    index=index,
                    id=piece.id,
                    raw=piece.raw,
                    label=label,
                    start=start + encoded.shift,
                    end=end + encoded.shift,
                    special=piece.special,
                    segment=encoded.segment,
                    origin="generated" if encoded.generated else "picture" if piece.patch else origin,
                    word=len(words) + number,
                    gap=gap,
                )
            )
            characters.append(piece.patch or encoded.text[max(reached, piece.start) : piece.end])
            reached = max(reached, piece.end)
        for _, group in groupby(zip(tokens[first:], pieces, strict=True), key=lambda pair: pair[0].word):
            words.append(_word(list(group), encoded))
    return Passage(tuple(tokens), tuple(words), tuple(characters))


def count_words(encoded: Encoding) -> int:
    """As `read` would group them, in a fraction of its time."""
    return len(set(_word_numbers([_tighten(piece, encoded.text) for piece in encoded.pieces], encoded.text)))


def _tighten(piece: Piece, text: str) -> Piece:
    """Tokenizers disagree on whether a span includes its leading space; here it never does."""
    covered = text[piece.start : piece.end]
    if not covered.strip():
        return piece
    if not piece.written.strip() and not piece.unknown:  # SentencePiece's lone "▁" claims the next letter
        return piece._replace(end=piece.start)
    return piece._replace(start=piece.end - len(covered.lstrip(" ")))


def _labels(pieces: Sequence[Piece], encoded: Encoding) -> list[str]:
    owners = defaultdict(list)  # several tokens own a character that the vocabulary splits into bytes
    for index, piece in enumerate(pieces):
        for at in range(piece.start, piece.end):
            owners[at].append(index)

    def label(index: int, piece: Piece) -> str:
        if piece.start == piece.end:
            return piece.raw if piece.special or piece.unknown else label_of(piece.written)
        parts = []
        for shared, run in groupby(range(piece.start, piece.end), key=lambda at: owners[at]):
            part = _shown("".join(encoded.text[at] for at in run), encoded)
            parts.append(part if len(shared) == 1 else f"{part} {shared.index(index) + 1}/{len(shared)}")
        if piece.unknown and parts != [piece.raw]:
            parts.append(piece.raw)
        return " ".join(parts)

    return [piece.patch or label(index, piece) for index, piece in enumerate(pieces)]


def _shown(text: str, encoded: Encoding) -> str:
    return visible(text).replace("\ufffd", BROKEN_CHARACTER) if encoded.generated else visible(text)


def _gaps(pieces: Sequence[Piece], encoded: Encoding) -> list[str]:
    gaps, reached, pending = [], 0, ""
    for index, piece in enumerate(pieces):
        skipped = "".join(filter(str.isspace, encoded.text[reached : piece.start]))
        added = (piece.special and piece.start == piece.end) or piece.patch
        opens = index == 0 and not encoded.generated
        gaps.append(pending + skipped or (" " if added or opens else ""))
        # A token's own line breaks show in its label, and then break the line.
        pending = " " if added else "\n" * encoded.text.count("\n", max(reached, piece.start), piece.end)
        reached = max(reached, piece.end)
    return gaps


def _word_numbers(pieces: Sequence[Piece], text: str) -> list[int]:
    boundaries = {match.start() for match in _WORD_BOUNDARY.finditer(text)}
    numbers = [0] * len(pieces)
    for index in range(1, len(pieces)):
        before, piece = pieces[index - 1], pieces[index]
        space_marker = before.start == before.end == piece.start and piece.end > piece.start
        inside = piece.start < before.end or (piece.start == before.end and piece.start not in boundaries)
        blank = piece.start == piece.end and not piece.written.strip()
        continues = (space_marker or inside) and not (
            blank or before.special or piece.special or before.patch or piece.patch
        )
        numbers[index] = numbers[index - 1] + (not continues)
    return numbers


def _word(group: Sequence[tuple[Token, Piece]], encoded: Encoding) -> Token:
    (first, opening), (_, closing) = group[0], group[-1]
    if len(group) == 1:
        return first.model_copy(update={"index": first.word})
    label = _shown(encoded.text[opening.start : closing.end], encoded)
    return _merge([token for token, _ in group], label).model_copy(update={"index": first.word})


def _merge(tokens: Sequence[Token], label: str) -> Token:
    raw = " ".join(token.raw for token in tokens)
    return tokens[0].model_copy(update={"id": None, "raw": raw, "label": label, "end": tokens[-1].end})
