"""A tokenizer for a short list of whole words, or of characters."""

import re
from collections.abc import Iterable, Sequence

from headscope.model.text.tokenizer import Tokenizer
from headscope.model.text.tokens import Encoding, Piece

PAD, UNKNOWN, START, END = range(4)
_RESERVED = ("<pad>", "<unk>", "<s>", "</s>")
_WORD = re.compile(r"\w+(?:['’]\w+)*|\S")
_CHARACTER = re.compile(r".", re.DOTALL)


class Vocabulary(Tokenizer):
    def __init__(
        self,
        words: Iterable[str],
        *,
        characters: bool = False,
        opens: bool = False,  # a start token comes before each text
        closes: bool = False,  # an end token comes after it
        asked: str | None = None,  # the word in whose place an encoder predicts another
    ) -> None:
        self.words = sorted(set(words))
        self.characters, self.opens, self.closes = characters, opens, closes
        self._tokens = [*_RESERVED, *self.words]
        self._ids = {word: id for id, word in enumerate(self.words, len(_RESERVED))}
        self._special, self._unknown = {PAD, START, END}, UNKNOWN
        self.size, self.has_chat = len(self._tokens), False
        self.mask_token, self.mask_id = asked, self._ids[asked] if asked else None

    def ids(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def framed(self, words: Iterable[str]) -> list[int]:
        """The ids of the words, with the start or end token that the model expects."""
        return [START] * self.opens + self.ids(words) + [END] * self.closes

    def raw(self, id: int) -> str:
        return self._tokens[id]

    def written(self, id: int) -> str:  # type: ignore[override]
        return self.raw(id) if self.characters else f" {self.raw(id)}"

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(map(self.written, ids))

    def plain_ids(self, text: str, *, target: bool = False) -> list[int]:
        if self.characters and len(text) == 2:
            text = text.removeprefix(" ")  # a sweep puts a space before its answer, as words need
        return [piece.id for piece in self._split(text)]

    def encode(self, text: str, pair: str | None = None) -> tuple[list[Encoding], None]:
        texts = [text] if pair is None else [text, pair]
        return [
            self._encoding(each, segment, opens=self.opens and not segment, closes=self.closes)
            for segment, each in enumerate(texts)
        ], None

    def encode_target(self, text: str) -> Encoding:
        return self._encoding(text, 0, opens=False, closes=True)

    def _encoding(self, text: str, segment: int, *, opens: bool, closes: bool) -> Encoding:
        first, last = self._piece(START, 0, 0), self._piece(END, len(text), len(text))
        return Encoding(
            text, [first] * opens + self._split(text) + [last] * closes, range(len(text)), segment
        )

    def _split(self, text: str) -> list[Piece]:
        matches = list((_CHARACTER if self.characters else _WORD).finditer(text))
        ids = self.ids(m[0] if self.characters else m[0].lower().replace("’", "'") for m in matches)
        return [self._piece(id, *match.span()) for id, match in zip(ids, matches, strict=True)]
