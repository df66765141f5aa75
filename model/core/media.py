"""A picture or a clip as it was sent, and its decoding: Pillow for pictures, FFmpeg (PyAV) for sound."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from headscope.model.errors import InputError, missing_extra

if TYPE_CHECKING:
    from PIL.Image import Image

_PICTURES = ["JPEG", "PNG", "WEBP", "GIF", "BMP"]
# Named one by one, since some of FFmpeg's other formats are playlists, which would make it fetch URLs.
_CLIPS = {"format_whitelist": "wav,mp3,mov,matroska,ogg,flac,aac", "protocol_whitelist": "none"}


@dataclass(frozen=True)
class Media:
    id: str
    data: bytes = field(repr=False)

    @classmethod
    def of(cls, data: bytes) -> Self:
        if not data:
            raise InputError("The file is empty. Choose another.")
        return cls(hashlib.sha256(data).hexdigest()[:32], data)

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def picture_size(self) -> tuple[int, int]:
        """From the header alone."""
        with self._opened() as image:
            return image.size

    def picture(self) -> Image:
        """Upright, in RGB, and on white where it is transparent."""
        from PIL import Image, ImageOps

        with self._opened() as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
                image = image.convert("I").point(lambda value: value / 256)
            if not image.has_transparency_data:
                return image.convert("RGB")
            return Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            ).convert("RGB")

    @contextmanager
    def _opened(self) -> Iterator[Image]:
        from PIL import Image

        if is_heic := self.data[4:8] == b"ftyp":
            try:
                from pillow_heif import register_heif_opener
            except ImportError:
                raise missing_extra("A HEIC picture", "heic") from None
            register_heif_opener()
        try:
            yield Image.open(io.BytesIO(self.data), formats=["HEIF"] if is_heic else _PICTURES)
        except Image.DecompressionBombError, Image.DecompressionBombWarning:
            raise InputError("The picture has too many megapixels to decode. Send a smaller copy.") from None
        except OSError, ValueError, SyntaxError, EOFError, RuntimeError:
            raise InputError(
                "The file is not a whole picture. Send a JPEG, PNG, WebP or HEIC file."
            ) from None

    def samples(self, rate: int, most: int) -> np.ndarray:
        """Mono and 16-bit, at `rate`. Decoding stops a little after `most` samples, however long the file is."""
        try:
            import av
        except ImportError:
            raise missing_extra("A sound clip", "sound") from None

        resampler, parts, count = av.AudioResampler("s16", "mono", rate), [np.zeros(0, np.int16)], 0
        try:
            with av.open(io.BytesIO(self.data), "r", container_options=_CLIPS) as clip:
                for frame in clip.decode(audio=0):
                    parts += [each.to_ndarray()[0] for each in resampler.resample(frame)]
                    if (count := count + frame.samples * rate // frame.sample_rate) > most + rate:
                        break
                parts += [each.to_ndarray()[0] for each in resampler.resample(None)]
        except av.FFmpegError, IndexError, ValueError:
            raise InputError("The file is not a sound clip. Send a WAV, MP3, M4A or WebM file.") from None
        return np.concatenate(parts)
