"""Cut an input into the sources that an outcome may rest on."""

from bisect import bisect_left
from itertools import groupby
from typing import Literal, NamedTuple

from headscope.model.attribution.outcome import Outcome
from headscope.model.core.seen import SeenClip, SeenPicture
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.running.pictures import is_coarse
from headscope.model.text.passages import Span, split
from headscope.model.text.tokens import Token

Unit = Literal["token", "word", "sentence", "paragraph", "turn", "patch", "sound"]

UNITS: dict[str, tuple[Unit, ...]] = {
    "text": ("word", "token", "sentence", "paragraph", "turn"),
    "image_text": ("patch", "word", "token", "sentence", "paragraph", "turn"),
    "image": ("patch",),
    "audio": ("sound",),
}
PASSAGES = ("sentence", "paragraph", "turn")
MOST_WORDS = 80  # a longer text is cut into sentences by default
SOUND_SECONDS = 0.2


class Part(NamedTuple):
    label: str
    tokens: tuple[int, ...]
    start: float | None = None  # in characters or seconds
    end: float | None = None
    segment: int = 0
    box: tuple[float, float, float, float] | None = None


def parts_of(
    trace: Trace, outcome: Outcome, unit: Unit | None, within: Span | None
) -> tuple[Unit, list[Part]]:
    offered = UNITS[trace.info.reads]
    if unit not in (None, *offered):
        raise InputError(
            f"The input of {trace.info.name} has no {unit} units. Choose {' or '.join(offered)}."
        )
    if isinstance(trace.seen, SeenPicture) and unit in (None, "patch"):
        if parts := _patches(trace, trace.seen):
            return "patch", parts
        if unit:
            raise InputError(f"The picture tokens of {trace.info.name} have no places. Choose words.")
    if isinstance(trace.seen, SeenClip):
        return "sound", _stretches(trace.seen)
    tokens = [token for token in trace.source.tokens if _can_be_deleted(trace, outcome, token, within)]
    if unit is None and len(trace.input.turns) > 2:
        unit = "turn"
    if unit is None and len({token.word for token in tokens}) > MOST_WORDS:
        sentences = _passages(trace, outcome, tokens, "sentence", within)
        if len(sentences) > 2:
            return "sentence", sentences
    unit = unit or "word"
    parts = (
        _passages(trace, outcome, tokens, unit, within)
        if unit in ("sentence", "paragraph", "turn")
        else _words(trace, tokens, unit)
    )
    if not parts or sum(len(part.tokens) for part in parts) == len(parts[0].tokens) == _text_tokens(trace):
        way_out = "Choose words." if unit in PASSAGES and parts else "Use a longer text."
        raise InputError(
            f"There is {'only one' if parts else 'no'} {unit} that the answer could rest on. {way_out}"
        )
    return unit, parts


def _text_tokens(trace: Trace) -> int:
    return sum(token.origin == "text" and not token.special for token in trace.source.tokens)


def _can_be_deleted(trace: Trace, outcome: Outcome, token: Token, within: Span | None) -> bool:
    """The outcome's own tokens stay, and a decoder cannot have read what comes after it."""
    if token.origin != "text" or token.special or (within and not within.start <= token.start < within.end):
        return False
    if trace.info.task == "tags":
        return token.word != trace.source.tokens[outcome.rows[0]].word
    if trace.info.task in ("masked_word", "answer_span"):
        return not outcome.rows[0] <= token.index <= outcome.rows[-1]
    return trace.info.task != "next_token" or token.index <= outcome.rows[-1]


def _words(trace: Trace, tokens: list[Token], unit: Unit) -> list[Part]:
    parts = []
    for _, group in groupby(tokens, lambda token: token.word if unit == "word" else token.index):
        indices = tuple(token.index for token in group)
        whole = trace.source.joined(range(indices[0], indices[-1] + 1))
        if any(trace.source.characters[index].strip() for index in indices) or unit == "token":
            parts.append(Part(whole.label, indices, whole.start, whole.end, whole.segment))
    return parts


def _passages(
    trace: Trace,
    outcome: Outcome,
    tokens: list[Token],
    unit: Literal["sentence", "paragraph", "turn"],
    within: Span | None,
) -> list[Part]:
    parts = []
    for segment, group in groupby(tokens, lambda token: token.segment):
        own, text = list(group), trace.texts[segment]
        starts, (first, last) = [token.start for token in own], within or (0, len(text))
        last = min(last, own[-1].end)
        for start, end in [(0, last - first)] if unit == "turn" else split(text[first:last], unit):
            start, end = first + start, first + end
            inside = own[bisect_left(starts, start) : bisect_left(starts, end)]
            parts.append(Part(text[start:end], tuple(token.index for token in inside), start, end, segment))
    if trace.info.task != "next_token":
        return parts
    # The passage that the answer completes is its question. Without it there would be nothing to answer.
    return [part for part in parts if outcome.rows[0] not in part.tokens] or parts


def _patches(trace: Trace, seen: SeenPicture) -> list[Part]:
    """The picture's tokens in the text, where it has some, and else the encoder's."""
    in_text = trace.picture and trace.picture.end and seen.text_boxes is not None
    tokens = trace.keys("decoder" if in_text else "encoder").tokens
    boxes = seen.text_boxes if in_text else seen.boxes_of(len(tokens))
    assert boxes is not None
    chosen = (boxes.any(1) & ~is_coarse(boxes)).tolist()
    return [
        Part(token.label, (token.index,), box=tuple(box))
        for token, box, is_chosen in zip(tokens, boxes.tolist(), chosen, strict=True)
        if is_chosen
    ]


def _stretches(clip: SeenClip) -> list[Part]:
    size, parts = round(SOUND_SECONDS / clip.frame_seconds), []
    for first in range(0, clip.frames, size):
        frames = range(first, min(first + size, clip.frames))
        start, end = (round(frame * clip.frame_seconds, 3) for frame in (frames.start, frames.stop))
        parts.append(Part(f"{start:.1f}–{end:.1f} s", tuple(frames), start, end))
    return parts
