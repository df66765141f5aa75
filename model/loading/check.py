"""The check at load: the tap must reproduce the model's own eager attention, or it is not used."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from headscope.model.core.records import DotProduct, Record
from headscope.model.core.tap import Site, current
from headscope.model.loading import onednn
from headscope.model.loading.model import Size
from headscope.model.loading.pretrained import Pretrained
from headscope.model.schema import Kind

_PROBE = "A short text, read twice, shows whether both ways of reading it agree."
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Reference:
    """What the stock model computes for a short input."""

    source: Tensor
    target: Tensor | None
    weights: dict[Kind, list[Tensor]]

    @property
    def tokens(self) -> int:
        return next(iter(self.weights.values()))[0].shape[1]

    @property
    def kinds(self) -> dict[Kind, Size]:
        return {kind: Size(layers=len(layers), heads=len(layers[0])) for kind, layers in self.weights.items()}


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
        layers = model.network(**inputs, output_attentions=True).attentions
        stacks = {"encoder" if layers[0].triu(1).any() else "decoder": layers}
    weights = {kind: [layer[0].cpu() for layer in layers] for kind, layers in stacks.items()}
    first = next(iter(weights.values()))
    length = source.shape[1] if model.reads == "text" else first[0].shape[1]
    if any(layer.shape[1:] != (length, length) for layer in first):
        raise ValueError("its attention is not a matrix over the tokens")
    return Reference(source.cpu(), target, weights)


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


def agrees(model: Pretrained, expected: Reference) -> bool:
    """Run the model as it is now set up, noting each layer's W_O on the way."""
    records: dict[Site, Record] = {}
    with _finding_projections(model):
        ids, memory = expected.source, None
        if expected.target is not None:
            tap = model.tap("encoder")
            ids, memory = expected.target, model.encode(ids, tap)
            records |= tap.records
        tap = model.tap()
        model.forward(ids, tap, at=[], memory=memory)
        records |= tap.records

    sites = {
        Site(kind, index): layer
        for kind, layers in expected.weights.items()
        for index, layer in enumerate(layers)
    }
    if records.keys() != sites.keys():
        return False
    tolerance = TOLERANCE
    for site, record in records.items():
        rows = torch.arange(sites[site].shape[1])
        if isinstance(record, DotProduct):
            # Where scores reach 100,000, as Pythia's do, float32 itself is only good to 0.01.
            largest = float(record.steps(None, rows).scores.abs().max())
            tolerance = max(tolerance, 4 * torch.finfo(torch.float32).eps * largest)
        if not torch.allclose(record.weights(None, rows), sites[site], rtol=0, atol=tolerance):
            return False
    return True


@contextmanager
def _finding_projections(model: Pretrained) -> Iterator[None]:
    """W_O is the linear layer that is handed a layer's joined heads."""

    def note(linear: nn.Module, args: tuple[Any, ...]) -> None:
        if (tap := current.get()) is None or not tap.records:
            return
        site, record = next(reversed(tap.records.items()))
        if isinstance(record, DotProduct) and site not in model.projections:
            joined, given = record.output().transpose(0, 1).flatten(), args[0].flatten().cpu()
            if joined.shape == given.shape and torch.allclose(joined, given, rtol=1e-2, atol=1e-2):
                model.projections[site] = linear

    linears = [module for module in model.network.modules() if isinstance(module, onednn.LINEAR)]
    handles = [linear.register_forward_pre_hook(note) for linear in linears]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()
