"""Give a picture or a clip to a model's own processor, and name the tokens that come of it."""

from typing import NamedTuple

import torch
from torch import Tensor

from headscope.model.core.media import Media
from headscope.model.core.model import Model
from headscope.model.core.seen import SeenClip, SeenPicture
from headscope.model.errors import InputError, TooLongError
from headscope.model.text.tokens import Encoding, Piece


class Processed(NamedTuple):
    features: Tensor
    encoded: Encoding
    seen: SeenPicture | SeenClip
    notes: tuple[str, ...]


def process_picture(model: Model, media: Media) -> Processed:
    picture, processor = media.picture(), model.processor
    features = processor(images=picture, return_tensors="pt")["pixel_values"]
    pixels = features[0].permute(1, 2, 0)
    if processor.do_normalize:
        pixels = pixels * torch.tensor(processor.image_std) + torch.tensor(processor.image_mean)
    rows, columns = (side // model.patch for side in pixels.shape[:2])
    leading = ["[CLS]", *(f"[REG{index}]" for index in range(model.limit - rows * columns))][
        : model.limit - rows * columns
    ]
    labels = [f"r{row}c{column}" for row in range(rows) for column in range(columns)]
    seen = SeenPicture(pixels=(pixels * 255).round().clamp(0, 255).byte(), grid=(rows, columns))
    fitted = "cropped to its centre" if getattr(processor, "do_center_crop", False) else "squeezed"
    squared = abs(picture.width / picture.height - columns / rows) > 0.02
    notes = (
        f"The model sees the picture {fitted}, at {pixels.shape[1]} × {pixels.shape[0]} pixels, as shown.",
    ) * squared
    return Processed(features, _encoding([*leading, *labels], range(len(leading))), seen, notes)


def process_clip(model: Model, media: Media, truncate: bool) -> Processed:
    processor = model.processor
    rate, most = processor.sampling_rate, processor.n_samples
    samples, seconds = media.samples(rate, most), most // rate
    if len(samples) < rate // 10:
        raise InputError("The clip is shorter than a tenth of a second. Send or record a longer one.")
    if len(samples) > most and not truncate:
        raise TooLongError(
            f"The clip is longer than {seconds} s, which is all that {model.name} hears at once. "
            "Shorten it, or have it cut to fit (truncate)."
        )
    notes = (f"The clip was cut to fit: its first {seconds} s are kept.",) * (len(samples) > most)
    samples, frame = samples[:most], most // model.limit
    features = processor(samples / 32768, sampling_rate=rate, return_tensors="pt")["input_features"]
    frames = -(-len(samples) // frame)
    heard = features[0, :, : frames * features.shape[2] // model.limit]
    seen = SeenClip(
        spectrogram=((heard - heard.min()) / (heard.max() - heard.min()).clamp(min=1e-6) * 255).byte(),
        samples=torch.from_numpy(samples.copy()),
        rate=rate,
        frame_seconds=frame / rate,
        frames=frames,
    )
    labels = [f"{index * frame / rate:.2f}s" for index in range(model.limit)]
    return Processed(features, _encoding(labels, range(frames, model.limit)), seen, notes)


def _encoding(labels: list[str], special: range) -> Encoding:
    pieces, start = [], 0
    for index, label in enumerate(labels):
        pieces.append(Piece(index, label, start, start + len(label), label, index in special))
        start += len(label) + 1
    return Encoding(" ".join(labels), pieces, range(0))
