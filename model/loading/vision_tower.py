"""Give a loaded text model the form in which it reads pictures too, and check that form against the stock model."""

import logging
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from headscope.model.core.model import Batch, StackSize
from headscope.model.core.points import Pass, Site
from headscope.model.core.records import DotProduct, Record
from headscope.model.core.seen import Picture
from headscope.model.errors import UnsupportedError
from headscope.model.loading import check, discovery, hooks
from headscope.model.loading.description import is_two_towers, takes
from headscope.model.loading.image_text import QUESTION, ImageText, watch_tower
from headscope.model.loading.pretrained import Pretrained
from headscope.model.running.runner import Runner
from headscope.model.text.chat import Turn

log = logging.getLogger(__name__)


def text_form(whole: Pretrained) -> Pretrained:
    """The model as it reads a text alone."""
    if not is_two_towers(whole.network):
        return whole
    return replace(whole, network=whole.network.text_model, task="none", classes=())


def add_pictures(model: Pretrained, whole: Pretrained) -> None:
    """Give the model its `with_pictures`, or else the reason why it has none."""
    network = whole.network
    if model.reads == "text" and takes(network, "input_features", "input_values"):
        model.notes += ("This model can also hear sound, which Headscope does not give it.",)
    if model.reads != "text" or not takes(network, "pixel_values"):
        return
    try:
        with torch.no_grad():
            model.with_pictures = _with_pictures(model, whole)
        return
    except UnsupportedError as error:
        cause = str(error)
    except Exception:
        log.info("Giving %s a picture failed", model.name, exc_info=True)
        cause = "its vision tower or its processor works in a way of its own"
    model.notes += (f"Headscope can give this model only text, because {cause}.",)


def _with_pictures(model: Pretrained, whole: Pretrained) -> ImageText:
    network, two_towers = whole.network, is_two_towers(whole.network)
    tower = network.get_encoder(modality="image")
    if cause := _obstacle(model, whole, tower):
        raise UnsupportedError(cause)
    form = model.as_form(
        ImageText,
        text_only=model,
        network=network,
        reads="image_text",
        task=whole.task,
        classes=("Similarity",) * two_towers,
        batches=False,
        picture_id=None if two_towers else network.config.image_token_id,
    )
    watch_tower(tower)

    picture, ids = _probe(form)
    with hooks.during(None):
        output = form.call_with_tower(lambda work: work(), ids, picture)
    expected = output.logits_per_text if two_towers else output.logits[:, -1:]
    lists = (each for each in tower.modules() if isinstance(each, nn.ModuleList))
    blocks = max(lists, key=lambda each: sum(map(discovery.attends, each)), default=nn.ModuleList())
    discovery.watch_blocks(blocks)
    picture, size, sites = _tower_as_encoder(form, Batch(ids), picture, len(blocks))
    found = Runner(form, picture=picture).run(Batch(ids), at=[ids.shape[1] - 1], record=True)
    if found.logits is None or (found.logits - expected.cpu()).abs().max() > 1e-3 * expected.abs().max():
        raise UnsupportedError("its answer to a picture could not be reproduced")
    if any(record.mask.stop[-2] == record.mask.keys for record in found.records.values()):
        raise UnsupportedError("it reads a prompt with a picture in both directions")
    twice = partial(Runner(form, picture=picture).run, Batch(ids).repeated(2), at=[ids.shape[1] - 1])
    form.shares_picture = discovery.holds(lambda: torch.allclose(twice().logits, found.logits, atol=1e-3))  # type: ignore[arg-type]
    if size:
        form = replace(form, kinds=model.kinds | {"encoder": size}, tiled=None if two_towers else form)
        form.sites |= sites
    form.regions(check.stripes(), tiles=False)
    return form


def _obstacle(model: Pretrained, whole: Pretrained, tower: nn.Module) -> str | None:
    causes = {
        "it has no saved processor": whole.processor is None,
        "it computes its attention in a way of its own": not model.has_qkv,
        "its text is not read by a causal decoder": model.architecture != "decoder",
        "it has no vision tower": tower is whole.network,
        "it has no chat template that says where a picture goes": not (
            model.has_chat or is_two_towers(whole.network)
        ),
    }
    return next((cause for cause, holds in causes.items() if holds), None)


def _probe(model: ImageText) -> tuple[Picture, Tensor]:
    """A picture, and the tokens of a question about it."""
    picture, tokenizer = model.process(check.stripes(), tiles=False), model.tokenizer
    if model.picture_id is None:
        return picture, torch.tensor([[piece.id for piece in tokenizer.encode(QUESTION)[0][0].pieces]])
    (encoded,) = tokenizer.encode_chat([Turn("user", QUESTION)], (picture.placeholder, picture.expansion))
    ids = torch.tensor([[piece.id for piece in encoded.pieces]])
    if tokenizer.plain_ids(picture.expansion).count(model.picture_id) != int((ids == model.picture_id).sum()):
        raise UnsupportedError("its chat template does not say where a picture goes")
    return picture, ids


def _tower_as_encoder(
    model: ImageText, batch: Batch, picture: Picture, layers: int
) -> tuple[Picture, StackSize | None, dict[Hashable, list[Site]]]:
    """The tower is an encoder if each of its blocks attends once, over all the patches of one tile."""
    modules: list[Hashable] = []
    shapes: set[tuple[int, ...]] = set()

    def locate(module: Hashable, _call: int) -> Site:
        modules.append(module)
        return Site("encoder", len(modules) - 1)

    def note(_site: Site, record: Record) -> None:
        assert isinstance(record, DotProduct)
        shapes.add((*record.q.shape[:3], record.mask.keys))

    picture = model.see(batch, Pass("encoder", locate, observer=note), picture)
    (tiles, heads, queries, keys), *others = shapes or [(0, 0, 0, 0)]
    is_encoder = tiles == 1 and queries == keys and not others and len(modules) == len(set(modules)) == layers
    sites = {module: [Site("encoder", layer)] for layer, module in enumerate(modules)}
    return picture, StackSize(layers=layers, heads=heads) if is_encoder else None, sites
