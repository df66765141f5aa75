"""The check at load: Headscope's attention must reproduce the model's own eager attention, or it is not used."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import torch
from PIL import Image
from torch import Tensor

from headscope.model.core.model import Batch, ModelInfo
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct, Record
from headscope.model.errors import UnsupportedError
from headscope.model.loading.description import takes
from headscope.model.loading.pretrained import Pretrained
from headscope.model.schema import Kind

_PROBE = "A short text, read twice, shows whether both ways of reading it agree."
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Reference:
    """What the stock model computes for a short input."""

    batch: Batch
    weights: dict[Kind, list[Tensor]]  # of the layers that have attention


class NotAMatrixError(UnsupportedError):
    pass


@torch.inference_mode()
def reference(model: Pretrained) -> Reference:
    """Refuses, with the cause, a model whose attention cannot be drawn over its tokens."""
    source, network = probe(model).to(model.network.device), model.network
    inputs, target = model.source_of(Batch(source)), None
    if network.config.is_encoder_decoder and takes(network, "decoder_input_ids"):
        if model.classifies:
            target = source.roll(1, 1).cpu()
        else:
            inputs["decoder_input_ids"] = (target := torch.tensor([_ids(model)[:-2]])).to(source.device)
    try:
        output = network(
            **inputs, **{"use_cache": False} if target is not None else {}, output_attentions=True
        )
    except Exception as error:
        alone = {"text": "a text", "image": "a picture"}.get(model.reads, "sound")
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise UnsupportedError(
            f"{model.name} does not hand out its attention for {alone} alone. It says: {cause}. Choose another model."
        ) from error
    names: dict[Kind, str] = {kind: f"{kind}_attentions" for kind in get_args(Kind)}
    stacks = {
        kind: [each for each in getattr(output, name, None) or () if each is not None]
        for kind, name in (names if target is not None else {"encoder": "attentions"}).items()
    }
    if not all(stacks.values()):
        has_some = any("Attention" in type(module).__name__ for module in network.modules())
        cause = "does not hand out its attention weights" if has_some else "has no attention"
        raise UnsupportedError(f"{model.name} {cause}, so there is nothing to draw. Choose another model.")
    length = _tokens_in(model, source)
    written = length if target is None else target.shape[1]
    shapes = {"encoder": (length, length), "decoder": (written, written), "cross": (written, length)}
    for kind, layers in stacks.items():
        if not all(
            isinstance(each, Tensor) and (len(each), each.shape[2:]) == (1, shapes[kind]) for each in layers
        ):
            raise NotAMatrixError(
                f"The attention of {model.name} is not a matrix over its tokens: some layers attend within blocks, "
                "or to pooled or added positions. Choose another model."
            )
    weights: dict[Any, list[Tensor]] = {
        kind: [layer[0].cpu() for layer in layers] for kind, layers in stacks.items()
    }
    if (
        target is None
        and model.reads == "text"
        and not any(each.triu(1).any() for each in weights["encoder"])
    ):
        weights = {"decoder": weights["encoder"]}
    return Reference(Batch(source.cpu(), target=target), weights)


def _tokens_in(model: Pretrained, source: Tensor) -> int:
    if model.reads == "text":
        return source.shape[1]
    if model.reads == "image":
        return len(model.layout.labels(*source.shape[-2:]))
    return model.layout.frames(source.shape[1]) if model.layout.convolutions else source.shape[-1] // 2


def _ids(model: Pretrained) -> list[int]:
    return [piece.id for piece in model.tokenizer.encode(_PROBE)[0][0].pieces][: model.limit or None]


def _waves() -> Tensor:
    return torch.arange(3 * 64 * 64).div(50).square().sin()  # a rising tone


def stripes() -> Image.Image:
    return Image.fromarray((_waves() * 127 + 128).byte().view(64, 64, 3).numpy())


def probe(model: Pretrained) -> Tensor:
    if model.reads == "text":
        return torch.tensor([_ids(model)])
    if model.reads == "image":
        given = model.processor(images=stripes(), return_tensors="pt")
    else:
        given = model.processor(
            _waves().numpy(), sampling_rate=model.processor.sampling_rate, return_tensors="pt"
        )
    features: Tensor = given[model.network.main_input_name]
    return features


def agrees(model: ModelInfo, records: Mapping[Site, Record], expected: Reference) -> bool:
    wanted = {
        Site(kind, layer): weights
        for kind, layers in expected.weights.items()
        for layer, weights in zip(model.kinds[kind].attending(), layers, strict=True)
    }
    tolerance = TOLERANCE
    for site, record in records.items():
        tolerance = max(tolerance, rounding_of([record]))
        weights = record.weights(None, torch.arange(wanted[site].shape[1]))
        if not torch.allclose(weights, wanted[site], rtol=0, atol=tolerance):
            return False
    return records.keys() == wanted.keys()


def rounding_of(records: Iterable[Record]) -> float:
    """Where scores reach 100,000, as Pythia's do, float32 itself is only good to 0.01."""
    layers = (each for each in records if isinstance(each, DotProduct))
    scores = (each.steps(None, torch.arange(each.q.shape[-2])).scores for each in layers)
    return 4 * torch.finfo(torch.float32).eps * max((float(each.abs().max()) for each in scores), default=0)
