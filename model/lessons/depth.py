"""The built-in transformer's activations after each sublayer, and its gradients at each block."""

from random import Random
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.builtin.batches import batch_of
from headscope.model.builtin.recipe import Recipe
from headscope.model.builtin.tasks import make_task
from headscope.model.builtin.training import BATCH, initialise
from headscope.model.builtin.transformer import Attention, Block, Residual, Transformer
from headscope.model.catalogue import TROPHY
from headscope.model.core.inputs import Input
from headscope.model.errors import UnsupportedError
from headscope.model.module_hooks import first_calls
from headscope.model.residual.anatomy import network_of
from headscope.model.running.run import run
from headscope.model.schema import Index, Matrix, Request, Result

Part = Literal["embedding", "position", "norm", "attention", "residual", "inner", "feed_forward"]
_PARTS: dict[type[nn.Module], Part] = {
    nn.LayerNorm: "norm",
    Attention: "attention",
    nn.ReLU: "inner",
    nn.Sequential: "feed_forward",
}


class Stage(Result):
    part: Part
    block: int | None
    values: Matrix
    """What that part puts out, `[token][dimension]`."""


class Flow(Result):
    tokens: list[str]
    stages: list[Stage]


class DepthProblem(Request):
    layers: int = Field(12, ge=2, le=32)
    norm: Literal["before", "after", "off"] = "before"
    residuals: bool = True
    seed: Index = 0


class Gradients(Result):
    gradients: list[float]
    """The length of the loss's gradient at each block's input, the first block first."""


@analysis("worked/flow", example={"model": "tiny-encoder", "text": TROPHY})
def flow(request: Input, session: Session) -> Flow:
    """A text's vectors after each part of each block of a built-in model."""
    network = network_of(model := session.model(request.model))
    if not isinstance(network, Transformer) or model.architecture == "seq2seq":
        raise UnsupportedError(
            f"Only a built-in encoder or decoder can be followed, and {model.name} is neither. Choose tiny-encoder."
        )
    with first_calls(network) as calls:
        trace = run(model, request.only_input().replace(max_new_tokens=None))
    blocks = [call for call in calls if isinstance(call.module, Block)]
    owners = {part: index for index, block in enumerate(blocks) for part in block.module.modules()}
    embedding = next(
        call for call in calls if call.module is network.get_submodule(f"{model.architecture}.embed")
    )
    stages = [
        Stage(part="embedding", block=None, values=embedding.output[0]),
        Stage(part="position", block=None, values=blocks[0].input[0]),
    ]
    after_sums = {each.after for each in network.modules() if isinstance(each, Residual) and each.residual}
    for module, given, output in calls:
        if module in after_sums:
            stages.append(Stage(part="residual", block=owners[module], values=given[0]))
        if part := _PARTS.get(type(module)):
            stages.append(Stage(part=part, block=owners.get(module), values=output[0]))
    return Flow(tokens=[token.label for token in trace.source.tokens], stages=stages)


@analysis("worked/gradients", example={"layers": 12, "residuals": False})
@torch.enable_grad()
def gradients(request: DepthProblem) -> Gradients:
    """How much gradient reaches each block of an untrained encoder, on a batch of the pronoun task."""
    recipe = Recipe(task="pronoun", norm=request.norm, residuals=request.residuals)
    task, random = make_task(recipe), Random(request.seed)
    deep = recipe.model_copy(update={"layers": request.layers})  # deeper than may be trained
    network = Transformer(deep, "encoder", task.vocabulary.size, task.longest)
    initialise(network, torch.Generator().manual_seed(request.seed))
    network.double()  # the faintest gradients are too small for float32

    inputs: list[Tensor] = []
    for block in network.encoder.blocks:
        block.register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    batch = batch_of([task.draw(random, False) for _ in range(BATCH)], task.vocabulary)
    loss = batch.loss(batch.logits(network))
    return Gradients(gradients=[float(each.norm()) for each in torch.autograd.grad(loss, inputs)])
