"""Give a picture or a clip to a model's own processor, and name the tokens that come of it."""

from math import prod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from headscope.model.core.media import Media
from headscope.model.core.model import Model
from headscope.model.core.seen import SeenClip, SeenPicture, grid_boxes
from headscope.model.errors import InputError, TooLongError
from headscope.model.text.tokens import Encoding, Piece

CLIP_SECONDS = 30  # for a model that would take any length


class Processed(NamedTuple):
    features: Tensor
    encoded: Encoding
    seen: SeenPicture | SeenClip
    notes: tuple[str, ...]


def process_picture(model: Model, media: Media) -> Processed:
    picture, processor, layout = media.picture(), model.processor, model.layout
    features = processor(images=picture, return_tensors="pt")["pixel_values"]
    pixels = features[0].permute(1, 2, 0)
    if getattr(processor, "do_normalize", False):
        pixels = pixels * torch.tensor(processor.image_std) + torch.tensor(processor.image_mean)
    rows, columns = (side // layout.patch for side in pixels.shape[:2])
    pixels = pixels[: rows * layout.patch, : columns * layout.patch]  # no patch holds what is left over
    labels, first = layout.labels(*pixels.shape[:2]), len(layout.leading)
    boxes = F.pad(grid_boxes(rows, columns), (0, 0, first, len(layout.trailing)))
    seen = SeenPicture(pixels=(pixels * 255).round().clamp(0, 255).byte(), grid=(rows, columns), boxes=boxes)
    fitted = "cropped to its centre" if getattr(processor, "do_center_crop", False) else "squeezed"
    squared = abs(picture.width / picture.height - columns / rows) > (0.02 if rows == columns else 2 / rows)
    notes = (
        f"The model sees the picture {fitted}, at {pixels.shape[1]} × {pixels.shape[0]} pixels, as shown.",
    ) * squared
    return Processed(features, labelled(labels, ~boxes.any(1)), seen, notes)


def process_clip(model: Model, media: Media, truncate: bool) -> Processed:
    processor, convolutions = model.processor, model.layout.convolutions
    rate = processor.sampling_rate
    most = CLIP_SECONDS * rate if convolutions else processor.n_samples
    samples, seconds = media.samples(rate, most), most // rate
    if len(samples) < rate // 10:
        raise InputError("The clip is shorter than a tenth of a second. Send or record a longer one.")
    if len(samples) > most and not truncate:
        raise TooLongError(
            f"The clip is longer than {seconds} s, which is all that {model.name} hears at once. "
            "Shorten it, or have it cut to fit (truncate)."
        )
    notes = (f"The clip was cut to fit: its first {seconds} s are kept.",) * (len(samples) > most)
    samples = samples[:most]
    given = processor(samples / 32768, sampling_rate=rate, return_tensors="pt")
    if convolutions:  # the model hears the samples themselves, so the spectrogram is only for the eye
        features, frame = given["input_values"], prod(stride for _, stride in convolutions)
        tokens = frames = model.layout.frames(len(samples))
        spectrum = torch.stft(
            features[0], 320, frame // 2, window=torch.hann_window(320), return_complex=True
        )
        heard = spectrum.abs()[:80, : 2 * frames].clamp(min=1e-2).log()
    else:
        features, frame, tokens = given["input_features"], most // model.limit, model.limit
        frames = -(-len(samples) // frame)
        heard = features[0, :, : frames * features.shape[2] // tokens]
    seen = SeenClip(
        spectrogram=((heard - heard.min()) / (heard.max() - heard.min()).clamp(min=1e-6) * 255).byte(),
        samples=torch.from_numpy(samples.copy()),
        rate=rate,
        frame_seconds=frame / rate,
        frames=frames,
    )
    labels = [f"{index * frame / rate:.2f}s" for index in range(tokens)]
    return Processed(features, labelled(labels, torch.arange(tokens) >= frames), seen, notes)


def labelled(labels: list[str], special: Tensor) -> Encoding:
    pieces, start = [], 0
    for index, (label, is_special) in enumerate(zip(labels, special.tolist(), strict=True)):
        pieces.append(Piece(index, label, start, start + len(label), label, is_special))
        start += len(label) + 1
    return Encoding(" ".join(labels), pieces, range(0))
