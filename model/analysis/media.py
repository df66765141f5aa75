"""What a model was given of a picture or a clip, and when each word of a transcript was said."""

import numpy as np
import torch
import torch.nn.functional as F

from headscope.model.analysis.maps import View, heads_of
from headscope.model.analysis.registry import analysis
from headscope.model.core.seen import SeenClip, SeenPicture
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.schema import Result

SMOOTHING = 7  # frames


class TimedWord(Result):
    label: str
    row: int
    """Its index in `output_words`."""
    start: float
    """Seconds."""
    end: float


class WordTimes(Result):
    words: list[TimedWord]


@analysis(
    "seen",
    example={"model": "google/vit-base-patch16-224", "media": "cat", "text": "", "format": "safetensors"},
)
def seen(trace: Trace) -> SeenPicture | SeenClip:
    """The picture or the spectrogram as the model received it."""
    if trace.seen is None:
        raise InputError("This run read a text. Give media, and a model for pictures or sound.")
    if isinstance(trace.seen, SeenPicture):
        return trace.seen.model_copy(
            update={"boxes": trace.seen.boxes_of(len(trace.source.tokens))}, deep=True
        )
    return trace.seen.model_copy(deep=True)


@analysis("times", example={"model": "openai/whisper-tiny", "media": "speech", "text": ""})
def word_times(trace: Trace) -> WordTimes:
    """When each word of a transcript was said, read from the alignment heads as Whisper's authors do."""
    seen, rows = trace.seen, trace.rows
    if not (isinstance(seen, SeenClip) and rows):
        raise InputError("Words are timed in a sound clip. Give media, and a speech model such as Whisper.")
    # A step that writes punctuation already listens to the next word, so it is given no time of its own.
    spoken = [
        (word, span)
        for word, span in zip(rows.words, rows.spans("word"), strict=True)
        if not word.special and any(map(str.isalnum, word.predicts or ""))
    ]
    if not spoken:
        return WordTimes(words=[])
    # The steps before the first word and after the last take the silence there.
    around = [row for row in (spoken[0][1].start - 1, spoken[-1][1].stop) if 0 <= row < len(rows.tokens)]
    order = sorted([*around, *(row for _, span in spoken for row in span)])
    steps = torch.tensor(order)
    heads = heads_of(trace.info, "cross", View(combine="alignment"))
    weights = torch.cat([trace.record("cross", layer).weights(head, steps) for layer, head in heads])
    weights = F.normalize(weights[..., : seen.frames], p=1, dim=-1)
    spread, mean = torch.std_mean(weights, 1, keepdim=True, correction=0)
    standard = F.pad((weights - mean) / spread.clamp(min=1e-12), [SMOOTHING // 2] * 2, "replicate")
    evidence = standard.unfold(-1, SMOOTHING, 1).median(-1).values.mean(0)
    times = [round(frame * seen.frame_seconds, 3) for frame in (*_onsets(evidence.numpy()), seen.frames)]
    return WordTimes(
        words=[
            TimedWord(
                label=word.predicts or "",
                row=word.index,
                start=times[order.index(span.start)],
                end=times[order.index(span[-1]) + 1],
            )
            for word, span in spoken
        ]
    )


def _onsets(evidence: np.ndarray) -> list[int]:
    """Dynamic time warping: the frame at which each step begins on the best path that never goes back."""
    reached, entries = np.where(np.arange(evidence.shape[1]), -np.inf, 0.0), []
    for step, row in enumerate(evidence.astype(float)):
        diagonal = np.concatenate([[-np.inf], reached[:-1]]) if step else reached
        sums = row.cumsum()
        gain = np.maximum(reached, diagonal) - (sums - row)  # of entering this row at each frame
        best = np.maximum.accumulate(gain)
        entries.append(
            (np.maximum.accumulate(np.where(gain == best, np.arange(len(row)), 0)), diagonal > reached)
        )
        reached = best + sums
    onsets, frame = [], evidence.shape[1] - 1
    for entered, diagonally in reversed(entries):
        onsets.append(frame := int(entered[frame]))
        frame -= int(diagonally[frame])
    return onsets[::-1]
