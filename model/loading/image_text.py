"""Models that read a picture beside their text: as tokens among its own, as LLaVA does, or in a second tower, as CLIP.

Such a model is loaded as a text model. Its `with_pictures` is the same network with the vision tower as its
encoder. The tower runs once, and each later pass is handed its output.
"""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from headscope.model.core.inputs import Input
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Hook, Pass, Point, Site, until_stopped
from headscope.model.core.seen import Picture, Regions
from headscope.model.loading import check, hooks, regions
from headscope.model.loading.pretrained import Pretrained

MOST_PIXELS = 672 * 672  # for a processor that keeps a picture as large as it is
_SPLITTING = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
QUESTION = "What is this?"
# Decides what a call of the tower does. It is given the tower's own work, and need not do it.
_at_tower: ContextVar[Callable[[Callable[[], Any]], Any]] = ContextVar(
    "at_tower", default=lambda work: work()
)


@dataclass(eq=False, kw_only=True)
class ImageText(Pretrained):
    text_only: Model
    tiled: ImageText | None = None  # without the tower's heads, as it then reads each tile by itself
    tower_output: list[Any] = field(default_factory=list)  # how that output is built from its tensors

    def __post_init__(self) -> None:
        self._regions = lru_cache(maxsize=16)(self._traced)

    @property
    def forms(self) -> list[Any]:
        return [self, *filter(None, [self.tiled])]

    def given(self, input: Input) -> Model:
        usual: Any = self.text_only.with_pictures
        return ((input.tiles and usual.tiled) or usual) if input.media else self.text_only

    def process(self, image: Image, *, tiles: bool) -> Picture:
        return self._processed(image.resize(self._reduced(image.size, tiles)), tiles)

    def regions(self, image: Image, *, tiles: bool) -> Regions:
        return self._regions(image.size, tiles)

    def see(self, batch: Batch, run: Pass | None, picture: Picture) -> Picture:
        def encode(stop: Callable[[Any], None], work: Callable[[], Any]) -> None:
            with hooks.during(run):
                stop(work())

        output = until_stopped(
            lambda stop: self.call_with_tower(partial(encode, stop), batch.source, picture)
        )
        encoded, structure = tree_flatten(output)
        self.tower_output[:] = [structure]
        return replace(picture, encoded=tuple(None if each is None else each.cpu() for each in encoded))

    def inputs_of(self, batch: Batch, run: Pass, memory: Any, cache: Any) -> dict[str, Any]:
        inputs = super().inputs_of(batch, run, None, cache)
        if self.picture_id is None:
            inputs = {"input_ids": batch.source}
        if memory is None:
            return inputs
        if run.offset:  # the picture is in the cache
            shift = (
                {"position_ids": inputs["position_ids"] + memory.shift} if "position_ids" in inputs else {}
            )
            return inputs | shift
        copies = len(batch.source) if self.picture_id is not None else 1
        encoded = [
            None if each is None else _tiled(each.to(self.network.device), copies) for each in memory.encoded
        ]
        inputs["at_tower"] = lambda _: tree_unflatten(encoded, self.tower_output[0])
        return inputs | _picture_inputs(memory, batch.source, copies)

    def call(self, module: nn.Module, run: Pass, **inputs: Any) -> Any:
        token = _at_tower.set(inputs.pop("at_tower", _at_tower.get()))
        try:
            return super().call(module, run, **inputs)
        finally:
            _at_tower.reset(token)

    def call_with_tower(
        self, at_tower: Callable[[Callable[[], Any]], Any], ids: Tensor, picture: Picture
    ) -> Any:
        """A call of the whole network, in which `at_tower` stands in for the vision tower."""
        inputs, token = {"input_ids": ids[:1]} | _picture_inputs(picture, ids[:1], 1), _at_tower.set(at_tower)
        try:
            return self.network(**{name: each.to(self.network.device) for name, each in inputs.items()})
        finally:
            _at_tower.reset(token)

    def _processed(self, image: Image, tiles: bool) -> Picture:
        processor = self.processor
        options = {name: tiles for name in _SPLITTING if hasattr(processor.image_processor, name)}
        if self.picture_id is None:
            return Picture(dict(processor.image_processor(image, return_tensors="pt")), {}, "", "")
        with self.tokenizer.lock:
            given = processor(
                images=image,
                text=processor.image_token,
                return_text_replacement_offsets=True,
                return_tensors="pt",
                **options,
            )
        (place,), ids = given.pop("text_replacement_offsets")[0], given.pop("input_ids")
        given.pop("attention_mask", None)
        marks = {
            name: ids[given.pop(name) == 1].unique() for name in list(given) if name.endswith("type_ids")
        }
        picture = Picture(dict(given), marks, place["text"], place["replacement"])
        if place_tokens := getattr(self.network.base_model, "get_rope_index", None):
            inputs = {"input_ids": ids} | _picture_inputs(picture, ids, 1)
            wanted = inspect.signature(place_tokens).parameters
            return replace(
                picture, shift=int(place_tokens(**{n: x for n, x in inputs.items() if n in wanted})[1])
            )
        return picture

    def _reduced(self, size: tuple[int, int], tiles: bool) -> tuple[int, int]:
        """A processor that keeps a photograph's size would make tens of thousands of tokens of it."""
        keeps_size = hasattr(self.processor.image_processor, "merge_size") and not tiles
        scale = min(1, (MOST_PIXELS / size[0] / size[1]) ** 0.5) if keeps_size else 1
        return round(size[0] * scale), round(size[1] * scale)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _traced(self, original: tuple[int, int], tiles: bool) -> Regions:
        size = self._reduced(original, tiles)
        places = regions.coordinates(lambda grey: self._processed(grey, tiles).inputs["pixel_values"], size)
        picture = self._processed(check.stripes().resize(size), tiles)
        pixels = picture.inputs["pixel_values"].requires_grad_()
        ids = torch.tensor([self.tokenizer.plain_ids(picture.expansion or QUESTION)])
        tower = _WithoutBlocks("encoder", lambda *_: Site("encoder", 0))

        def encode(work: Callable[[], Any]) -> Any:
            with tower.active():
                return work()

        def embed(stop: Hook) -> None:
            with Pass("decoder", self.locate, hooks={Point("embedding", None, "decoder"): stop}).active():
                self.call_with_tower(encode, ids, picture)

        embedded = until_stopped(embed)[0]
        is_own = ids[0] == (-1 if self.picture_id is None else self.picture_id)
        patches = tower.embedded[0].flatten(0, -2) if "encoder" in self.kinds else embedded[:0]
        return Regions(
            patches=regions.boxes_of(patches, pixels, places),
            tokens=regions.boxes_of(embedded[is_own], pixels, places),
            token_id=self.picture_id,
            reduced=None if size == original else size,
        )


@dataclass(eq=False)
class _WithoutBlocks(Pass):
    """Nothing then mixes the patches, but for what merges them on purpose."""

    embedded: list[Tensor] = field(default_factory=list)

    def block(self, layer: int, run: Callable[[Tensor], Any], hidden: Tensor) -> Any:
        self.embedded.append(hidden)
        return hidden


def _tiled(values: Tensor, copies: int) -> Tensor:
    return values.repeat(copies, *[1] * (values.ndim - 1)) if copies > 1 else values


def _picture_inputs(picture: Picture, ids: Tensor, copies: int) -> dict[str, Tensor]:
    marks = {name: torch.isin(ids, marked).long() for name, marked in picture.marks.items()}
    return {name: _tiled(each, copies) for name, each in picture.inputs.items()} | marks


def watch_tower(tower: nn.Module) -> None:
    """So that a pass can stop after it, or be handed its output in place of running it."""
    forward = tower.forward
    tower.forward = lambda *args, **kwargs: _at_tower.get()(partial(forward, *args, **kwargs))
