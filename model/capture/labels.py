"""Passages from bare token strings, as other tools hand them over."""

import re
from collections.abc import Sequence

from headscope.model.text.tokenizer import Tokenizer
from headscope.model.text.tokens import Encoding, Passage, Piece, read

_SPECIAL = re.compile(r"\[(CLS|SEP|PAD|MASK)\]|</?s>|<(pad|mask|bos|eos)>|<\|\w+\|>")
_SPACE_MARKS = str.maketrans({"Ġ": " ", "▁": " ", "Ċ": "\n"})


def passage_of(tokens: Sequence[object]) -> Passage:
    """Understands "Ġthe", "▁the", " the" and "##ing"; tokens with no such marks are taken to be words."""
    raws = [str(token) for token in tokens]
    marks_spaces = any(raw.startswith(("Ġ", "▁", " ")) for raw in raws)
    ids = {raw: id for id, raw in enumerate(dict.fromkeys(raws))}
    text, pieces = "", []
    for raw in raws:
        special = bool(_SPECIAL.fullmatch(raw))
        if marks_spaces or special:
            written = "" if special else raw.translate(_SPACE_MARKS)
        else:
            written = raw[2:] if raw.startswith("##") and len(raw) > 2 else f" {raw}"
        pieces.append(Piece(ids[raw], raw, len(text), len(text) + len(written), written, special))
        text += written
    return read([Encoding(text, pieces, range(len(text)))])


def passage_of_ids(tokenizer: Tokenizer, ids: Sequence[int]) -> Passage:
    """With the labels that a run would give them."""
    text, pieces, *_ = tokenizer.generated(ids)
    pieces = [piece._replace(end=piece.start) if piece.special else piece for piece in pieces]
    return read([Encoding(text, pieces, range(len(text)))])
