"""A picture beside a text: the tokens that stand for it, and the part of it that each of them shows."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.core.seen import Picture, Regions, SeenPicture
from headscope.model.errors import InputError
from headscope.model.running.processors import labelled
from headscope.model.text.tokens import Encoding, Passage, read

SHOWN_SIDE = 768  # pixels


@dataclass(frozen=True)
class PreparedPicture:
    """What an image-text model is shown."""

    picture: Picture
    regions: Regions
    pixels: Tensor

    @classmethod
    def of(cls, model: Model, input: Input) -> Self:
        assert input.file
        image = input.file.picture()
        picture, regions = model.process(image, tiles=input.tiles), model.regions(image, tiles=input.tiles)
        image.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
        pixels = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8).view(
            image.height, image.width, 3
        )
        return cls(picture, regions, pixels)

    def named(self, encodings: list[Encoding]) -> list[Encoding]:
        """With each of the picture's tokens labelled by its place."""
        own = self.regions.token_id
        if sum(piece.id == own for each in encodings for piece in each.pieces) != len(self.regions.tokens):
            raise InputError("The text holds the token that stands for a picture. Take it out.")
        labels = iter(_labels(self.regions.tokens, "picture"))
        return [
            each._replace(
                pieces=[
                    p._replace(special=False, patch=next(labels)) if p.id == own else p for p in each.pieces
                ]
            )
            for each in encodings
        ]

    def placed(self, ids: list[int]) -> Picture:
        last = max((at for at, id in enumerate(ids) if id == self.regions.token_id), default=-1)
        return replace(self.picture, end=last + 1)

    @property
    def patches(self) -> Passage | None:
        boxes = self.regions.patches
        return read([labelled(_labels(boxes, "[CLS]"), ~boxes.any(1))]) if len(boxes) else None

    def seen(self, text: Passage) -> SeenPicture:
        boxes, (patches, tokens, *_) = torch.zeros(len(text.tokens), 4), self.regions
        boxes[[token.index for token in text.tokens if token.origin == "picture"]] = tokens
        placed = [box for box in (tokens if tokens.any() else patches).tolist() if any(box)]
        grid = len({box[1] for box in placed}), len({box[0] for box in placed})
        return SeenPicture(pixels=self.pixels, grid=grid, boxes=patches, text_boxes=boxes)

    @property
    def notes(self) -> list[str]:
        patches, tokens, _, reduced = self.regions
        boxes = torch.cat([patches, tokens])
        if not len(boxes := boxes[boxes.any(1)]):
            return ["Each of this model's picture tokens mixes the whole picture, so none has a place on it."]
        notes = {
            "The model sees only the middle of the picture.": boxes[:, :2].amin(0).max() > 0.01,
            "Tokens like r0c0 stand for tiles, and those like R0C0 for the whole picture.": is_coarse(
                tokens
            ).any(),
            "The picture was reduced to {} × {} pixels. With tiles it keeps its size.".format(
                *reduced or (0, 0)
            ): reduced,
        }
        return [note for note, applies in notes.items() if applies]


def is_coarse(boxes: Tensor) -> Tensor:
    """True for the tokens of the whole picture that come with those of its tiles."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return areas > 1.7 * areas[areas > 0].quantile(0.4) if areas.any() else areas > 0


def _labels(boxes: Tensor, otherwise: str) -> list[str]:
    labels, placed, coarse = [otherwise] * len(boxes), boxes.any(1), is_coarse(boxes)
    for form, chosen in (("r{}c{}", placed & ~coarse), ("R{}C{}", coarse)):
        rows, columns = (boxes[chosen, side].unique(return_inverse=True)[1].tolist() for side in (1, 0))
        for index, row, column in zip(chosen.nonzero()[:, 0].tolist(), rows, columns, strict=True):
            labels[index] = form.format(row, column)
    return labels
