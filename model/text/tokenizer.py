"""A Hugging Face tokenizer behind the few calls that the engine needs."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from typing import Any

from headscope.model.errors import UnsupportedError
from headscope.model.text.chat import ChatTemplate, Turn
from headscope.model.text.tokens import Encoding, Piece


class Tokenizer:
    def __init__(self, backend: Any, processor: Any = None) -> None:
        """An image-text model's chat template comes with its `processor`."""
        self._backend, self.chat = backend, ChatTemplate(backend, processor)
        self.lock = threading.RLock()  # tokenizing a target switches some tokenizers' state
        added = backend.added_tokens_decoder
        self._special = {*backend.all_special_ids, *(id for id, token in added.items() if token.special)}
        # GPT-2 knows every byte, and names its end token as the unknown one only because one is required.
        self._unknown = None if backend.unk_token_id == backend.eos_token_id else backend.unk_token_id
        # Decoding drops a leading space, so tokens are decoded after this one and it is cut off again.
        self._anchor: list[int] = backend("a", add_special_tokens=False)["input_ids"]
        self._anchor_length = len(self._decode(self._anchor))
        self.written = lru_cache(maxsize=20_000)(lambda id: self.decode([id]))
        self.size: int = len(backend)
        self.mask_id: int | None = backend.mask_token_id
        self.mask_token: str | None = None if self.mask_id is None else self.raw(self.mask_id)
        self.has_chat = self.chat.exists

    def raw(self, id: int) -> str:
        return str(self._backend.convert_ids_to_tokens(id) or f"⟨{id}⟩")

    def decode(self, ids: Sequence[int]) -> str:
        """The text that these tokens add to a text."""
        return self._decode([*self._anchor, *(id for id in ids if id < self.size)])[self._anchor_length :]

    def plain_ids(self, text: str, *, target: bool = False) -> list[int]:
        with self.lock:
            given = {"text_target" if target else "text": text}
            return list(self._backend(**given, add_special_tokens=False, verbose=False)["input_ids"])

    def opening(self, text: str, tokens: int) -> str:
        """The text or, if it is far longer than `tokens`, a start that is longer too and quick to tokenize."""
        length = 60_000
        while length < len(text) and len(self.plain_ids(text[:length])) <= tokens:
            length *= 2
        return text[:length]

    def is_special(self, id: int) -> bool:
        return id in self._special and id != self._unknown

    def is_unknown(self, id: int) -> bool:
        return id == self._unknown

    @contextmanager
    def reading(self, language: str | None) -> Iterator[None]:
        """For a tokenizer that marks a text with its language."""
        if not language:
            yield
            return
        with self.lock:
            usual, self._backend.src_lang = self._backend.src_lang, language
            try:
                yield
            finally:
                self._backend.src_lang = usual

    def encode(self, text: str, pair: str | None = None) -> tuple[list[Encoding], list[int] | None]:
        """The tokens of a text or a pair, and the segment ids if the model reads them."""
        encoding = self._call(text=text, text_pair=pair)
        return self._encodings(encoding, [text] if pair is None else [text, pair]), encoding.get(
            "token_type_ids"
        )

    def encode_target(self, text: str) -> Encoding:
        if hasattr(self._backend, "src_lang"):  # the run itself opens with the language
            return self.given([*self.plain_ids(text, target=False), self._backend.eos_token_id])
        return self._encodings(self._call(text_target=text), [text])[0]

    def encode_chat(self, turns: Sequence[Turn], picture: tuple[str, str] | None = None) -> list[Encoding]:
        """A conversation inside the whole of the model's chat template, as one Encoding for each turn."""
        prompt, places = self.chat.render(turns, picture)
        encoding = self._call(text=prompt, add_special_tokens=self.chat.lacks_start(prompt))
        pieces, starts = self._encodings(encoding, [prompt])[0].pieces, [sent.start for sent, _ in places]
        encodings: list[Encoding] = []
        for turn, group in groupby(pieces, lambda piece: max(0, bisect_left(starts, piece.end) - 1)):
            own, (sent, shift) = list(group), places[turn]
            first = min(own[0].start, sent.start) if encodings else 0
            moved = [piece._replace(start=piece.start - first, end=piece.end - first) for piece in own]
            text, sent = prompt[first : own[-1].end], range(sent.start - first, sent.stop - first)
            encodings.append(Encoding(text, moved, sent, turn, shift=shift))
        return encodings

    def given(self, ids: Sequence[int]) -> Encoding:
        """Tokens that the user gave by their ids, placed in their own decoded text."""
        encoded = self.generated(ids)
        return encoded._replace(sent=range(len(encoded.text)), generated=False)

    def added(self, id: int) -> Encoding:
        """A special token that stands in no text, such as a decoder's start token."""
        return Encoding("", [Piece(id, self.raw(id), 0, 0, self.written(id), special=True)], range(0))

    def generated(self, ids: Sequence[int], *, shift: int = 0) -> Encoding:
        """Tokens that the model wrote, placed in their own decoded text."""
        text, waiting, pieces = "", [], []
        for index, id in enumerate(ids):
            waiting.append(id)
            written = self.decode(waiting)
            if written.endswith("\ufffd") and len(waiting) < 4 and index < len(ids) - 1:
                continue  # a character is still in pieces
            pieces += [self._piece(each, len(text), len(text) + len(written)) for each in waiting]
            text, waiting = text + written, []
        return Encoding(text, pieces, range(0), generated=True, shift=shift)

    def _decode(self, ids: Sequence[int]) -> str:
        return str(self._backend.decode(ids, clean_up_tokenization_spaces=False))

    def _call(self, **arguments: Any) -> Any:
        with self.lock:
            return self._backend(
                **arguments,
                return_offsets_mapping=self._backend.is_fast,
                return_special_tokens_mask=True,
                verbose=False,
            )

    def _piece(self, id: int, start: int, end: int) -> Piece:
        return Piece(id, self.raw(id), start, end, self.written(id), self.is_special(id), self.is_unknown(id))

    def _encodings(self, encoding: Any, texts: list[str]) -> list[Encoding]:
        ids = encoding["input_ids"]
        if self._backend.is_fast:
            owners, spans = encoding.sequence_ids(), encoding["offset_mapping"]
        elif len(texts) == 1:
            owners = [None if added else 0 for added in encoding["special_tokens_mask"]]
            spans = self._search(ids, owners, texts[0])
        else:
            raise UnsupportedError("This model's tokenizer cannot place a pair. Send one text.")
        # A separator belongs to the segment that it closes, and sits where the last token ended.
        placed, segment, reached = [], 0, 0
        for id, owner, (start, end) in zip(ids, owners, spans, strict=True):
            if owner is None:
                piece = self._piece(id, reached, reached)._replace(special=True)
            else:
                piece, segment, reached = self._piece(id, start, end), owner, end
            placed.append((segment, piece))
        return [
            Encoding(texts[segment], [piece for _, piece in group], range(len(texts[segment])), segment)
            for segment, group in groupby(placed, key=lambda pair: pair[0])
        ] or [Encoding(texts[0], [], range(len(texts[0])))]

    def _search(self, ids: list[int], owners: list[int | None], text: str) -> list[tuple[int, int]]:
        """Tokenizers written in Python, such as Marian's, give no offsets: look each token up in turn."""
        spans, reached = [], 0
        for id, owner in zip(ids, owners, strict=True):
            written = "" if owner is None else self.written(id).strip()
            found = text.find(written, reached, reached + len(written) + 16) if written else -1
            if owner is not None and not written:  # a space marker stands where the next word begins
                found = len(text) - len(text[reached:].lstrip())
            spans.append((reached, reached) if found < 0 else (found, found + len(written)))
            reached = spans[-1][1]
        return spans


class NoText(Tokenizer):
    """For a model without a tokenizer. Its tokens are labelled with their ids."""

    def __init__(self, size: int = 0) -> None:
        self.size, self.mask_id, self.mask_token, self.has_chat = size, None, None, False
        self.written = lru_cache(lambda id: str(id))

    def plain_ids(self, text: str, *, target: bool = False) -> list[int]:
        raise UnsupportedError(
            f"Without a tokenizer “{text.strip()}” cannot be looked up. Give its id, or tokenizer=."
        )
