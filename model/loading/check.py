"""The check at load: Headscope's attention must reproduce the model's own eager attention, or it is not used."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from headscope.model.core.model import Batch, ModelInfo
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct, Record
from headscope.model.loading.pretrained import Pretrained
from headscope.model.schema import Kind

_PROBE = "A short text, read twice, shows whether both ways of reading it agree."
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Reference:
    """What the stock model computes for a short input."""

    batch: Batch
    weights: dict[Kind, list[Tensor]]  # of the layers that have attention


@torch.inference_mode()
def reference(model: Pretrained) -> Reference:
    source = _probe(model).to(model.network.device)
    inputs, target = {model.network.main_input_name: source}, None
    stacks: dict[Kind, Any]
    if model.network.config.is_encoder_decoder:
        target = torch.tensor([_ids(model)[:-2]])
        output = model.network(**inputs, decoder_input_ids=target.to(source.device), output_attentions=True)
        stacks = {
            "encoder": output.encoder_attentions,
            "decoder": output.decoder_attentions,
            "cross": output.cross_attentions,
        }
    else:
        attentions = model.network(**inputs, output_attentions=True).attentions
        layers = [layer for layer in attentions if layer is not None]
        stacks = {"encoder" if layers[0].triu(1).any() else "decoder": layers}
    weights = {kind: [layer[0].cpu() for layer in layers] for kind, layers in stacks.items()}
    first = next(iter(weights.values()))
    length = source.shape[1] if model.reads == "text" else first[0].shape[1]
    if any(layer.shape[1:] != (length, length) for layer in first):
        raise ValueError("its attention is not a matrix over the tokens")
    return Reference(Batch(source.cpu(), target=target), weights)


def _ids(model: Pretrained) -> list[int]:
    return [piece.id for piece in model.tokenizer.encode(_PROBE)[0][0].pieces][: model.limit or None]


def _probe(model: Pretrained) -> Tensor:
    if model.reads == "text":
        return torch.tensor([_ids(model)])
    waves = torch.arange(3 * 64 * 64).div(50).square().sin()  # a rising tone, or a picture of stripes
    if model.reads == "image":
        given = model.processor(
            images=(waves * 127 + 128).byte().view(64, 64, 3).numpy(), return_tensors="pt"
        )
    else:
        given = model.processor(
            waves.numpy(), sampling_rate=model.processor.sampling_rate, return_tensors="pt"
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
