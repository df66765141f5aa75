"""Delete a part of a picture by covering it in grey, or a stretch of sound by silencing it."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from headscope.model.attribution.sources import Part
from headscope.model.core.seen import Picture, SeenPicture
from headscope.model.core.trace import Trace

GREY = (128, 128, 128)


def covered_features(trace: Trace, features: Tensor, parts: Sequence[Part]) -> Tensor:
    """For a model that reads only a picture or a clip: what its processor put out, without those parts."""
    seen, covered = trace.seen, features.clone()
    silence = float(features.min()) if features.ndim > 1 else 0  # of a spectrogram, or of samples
    for part in parts:
        if isinstance(seen, SeenPicture):
            left, top, right, bottom = _in_pixels(part, seen.pixels.shape[1], len(seen.pixels))
            covered[:, top:bottom, left:right] = 0  # the mean colour, once it is normalized
        else:
            size = round(features.shape[-1] / len(trace.source.tokens))
            covered[..., part.tokens[0] * size : (part.tokens[-1] + 1) * size] = silence
    return covered


def covered_picture(trace: Trace, parts: Sequence[Part]) -> Picture:
    """For an image-text model: the picture itself is covered, and then goes through the processor again."""
    assert trace.input.file
    assert trace.picture
    image = trace.input.file.picture()
    for part in parts:
        image.paste(GREY, _in_pixels(part, *image.size))
    return replace(trace.model.process(image, tiles=trace.input.tiles), end=trace.picture.end)


def _in_pixels(part: Part, width: int, height: int) -> tuple[int, int, int, int]:
    left, top, right, bottom = part.box or (0, 0, 0, 0)
    return round(left * width), round(top * height), round(right * width), round(bottom * height)
