"""Find a model's points by its structure and by watching it run, with no list of families."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from headscope.model.core.model import Batch, StackSize
from headscope.model.core.points import Site
from headscope.model.core.records import DotProduct, Editable, Record
from headscope.model.core.structure import feed_forward_of, is_linear
from headscope.model.loading import hooks, rotations
from headscope.model.loading.check import Reference, rounding_of
from headscope.model.loading.description import takes
from headscope.model.loading.heads import fills_masks
from headscope.model.loading.pretrained import Pretrained
from headscope.model.running.runner import Run, Runner
from headscope.model.schema import Kind


def blocks_of(model: Pretrained, expected: Reference, kind: Kind) -> nn.ModuleList:
    """The list that holds one block for each layer. It is empty where layers share a block, as ALBERT's do."""
    network, wanted = model.network, len(expected.weights[kind])
    if (
        model.reads == "text"
        and takes(network, "pixel_values", "input_features")
        and expected.batch.target is None
    ):
        network = network.get_decoder()  # and not a tower
    elif expected.batch.target is not None:
        network = network.get_encoder() if kind == "encoder" else network.get_decoder()
    lists = (each for each in network.modules() if isinstance(each, nn.ModuleList))
    return next((each for each in lists if sum(map(attends, each)) == wanted), nn.ModuleList())


def attends(block: nn.Module) -> bool:
    return any("Attention" in type(module).__name__ for module in block.modules())


def instrument(model: Pretrained, expected: Reference) -> None:
    """Number the layers as the checkpoint does, and attach the hooks that report to a Pass."""
    network = model.network
    blocks = {kind: blocks_of(model, expected, kind) for kind in expected.weights}
    model.kinds = {kind: _size(blocks[kind], layers) for kind, layers in expected.weights.items()}
    if model.task == "next_token" and model.architecture == "encoder":
        _cannot_write(model)
    if model.reads != "text":  # every picture and clip makes as many tokens as the probe did
        model.limit = len(next(iter(expected.weights.values()))[0][0])
    model.watch_head()
    hooks.watch_positions(network, _widths(network))
    if not model.editable:
        return
    # A decoder's block attends to itself and then to the encoder.
    sites = (Site(kind, layer) for kind, size in model.kinds.items() for layer in size.attending())
    model.unplaced = sorted(
        sites, key=lambda site: (site.kind != "encoder", site.layer, site.kind == "cross")
    )
    for kind in blocks.keys() - {"cross"}:
        watch_blocks(blocks[kind])
    model.last_blocks = list(blocks[model.last_stack])


def watch_blocks(blocks: nn.ModuleList) -> None:
    for layer, block in enumerate(blocks):
        if (feed_forward := feed_forward_of(block)) is not None:
            hooks.watch_feed_forward(feed_forward, layer)
        hooks.watch_block(block, layer)


def _size(blocks: nn.ModuleList, weights: list[Tensor]) -> StackSize:
    counts, attending = [len(layer) for layer in weights], list(map(attends, blocks)) or [True] * len(weights)
    each = iter(counts)
    return StackSize(
        layers=len(attending),
        heads=max(counts),
        without_attention=tuple(layer for layer, has in enumerate(attending) if not has),
        heads_by_layer=tuple(next(each) if has else max(counts) for has in attending)
        * (len(set(counts)) > 1),
    )


def _cannot_write(model: Pretrained) -> None:
    """A model that reads in both directions has seen the next token, so its head does not predict that."""
    if model.tokenizer.mask_token and fills_masks(model.network):
        model.task, model.mask_token = "masked_word", model.tokenizer.mask_token
    else:
        model.task = "none"
        model.notes += ("This model reads in both directions, so its head for the next token is not read.",)


def _widths(network: Any) -> set[int]:
    """Those that a table of positions may have: of the stream, or of the tokens' own embeddings."""
    configs = [each.config for each in network.modules() if hasattr(each, "config")]
    return {
        getattr(each, name, 0) for each in configs for name in ("hidden_size", "embedding_size", "d_model")
    }


@contextmanager
def finding_projections(model: Pretrained, records: dict[Site, Record]) -> Iterator[None]:
    """W_O is the linear layer that is handed a layer's joined heads. `records` fills as the pass goes on."""

    def note(linear: nn.Module, args: tuple[Any, ...]) -> None:
        site, record = next(reversed(records.items()), (None, None))
        if site and isinstance(record, Editable) and site not in model.projections:
            joined, given = record.output().transpose(0, 1).flatten(), args[0].flatten().cpu()
            if joined.shape == given.shape and torch.allclose(joined, given, rtol=1e-2, atol=1e-2):
                model.projections[site] = linear

    with ExitStack() as handles:
        for linear in filter(is_linear, model.network.modules()):
            handles.enter_context(linear.register_forward_pre_hook(note))
        yield


def find_abilities(model: Pretrained, expected: Reference) -> None:
    """What can be known only by running it: its positions, and which shortcuts leave its numbers the same."""
    runner, batch, stack = Runner(model), expected.batch, model.last_stack
    only_text = model.reads == "text" and batch.target is None
    blocks = list(blocks_of(model, expected, stack)) if only_text else []
    with rotations.finding_rotations(blocks) as used:
        whole = runner.run(batch, record=True)
    model.rotations = used if blocks else None
    model.predicts_late = model.task in ("next_token", "masked_word") and whole.hidden is not None
    vectors = (each for each in whole.records.values() if isinstance(each, DotProduct))
    model.token_bytes = sum(x[0, :, 0].nbytes for each in vectors for x in (each.q, each.k, each.v))
    model.batches = model.has_qkv and not model.sensitive
    model.biased = any(isinstance(each, DotProduct) and each.bias for each in whole.records.values())
    if not only_text:
        return
    ids, last = batch.source[0].tolist(), next(reversed(whole.records))
    if not (used or "table" in whole.positions[stack]):
        model.slopes = _alibi_slopes(runner, ids[len(ids) // 2])
    tolerance = max(1e-3, rounding_of(whole.records.values()))

    def padded() -> bool:
        both = runner.run(Batch.of([ids[:3] + ids, ids], model.padding_id), record=True)
        own = torch.arange(len(ids))
        found, wanted = both.records[last].item(1, own, own), whole.records[last].item(0)
        classes = model.task not in ("class", "score") or _close(both.logits, whole.logits, tolerance, row=1)
        return classes and _close(found.weights(None, own), wanted.weights(None, own), tolerance, row=0)

    def last_step_agrees(cache: Any) -> bool:
        runner.run(Batch.of([ids[:2]]), cache=model.new_cache())  # upsets a model that keeps state in itself
        step = runner.run(Batch.of([ids[-1:]]), cache=cache, offset=len(ids) - 1)
        assert whole.hidden is not None
        return _close(step.hidden, whole.hidden[:, -1:], tolerance, row=0)

    def cached() -> bool:
        runner.run(Batch.of([ids[:-1]]), cache=(cache := model.new_cache()))
        return last_step_agrees(cache)

    def continued() -> bool:
        layers = [each for each in whole.records.values() if isinstance(each, DotProduct) and not each.bias]
        cache = model.cache_from([(each.k[:, :, :-1], each.v[:, :, :-1]) for each in layers])
        return len(layers) == model.kinds[stack].layers and last_step_agrees(cache)

    outputs: list[Any] = []

    def resumed() -> bool:
        """Later blocks may need more from earlier ones than their output, such as keys that they share."""
        first = runner.run(batch, resumable=True)
        outputs.extend(first.block_outputs[stack])
        both = runner.run(batch.repeated(2), resume=(first, last), record=True)
        own = torch.arange(len(ids))
        found, wanted = (each.records[last].weights(None, own) for each in (both, whole))
        return _close(found, wanted, tolerance, row=1)

    def resumed_from_one() -> bool:
        """Some models mix the outputs of all their blocks."""
        known = Run(block_outputs={stack: [outputs[-2]] * (len(outputs) - 1)})
        again = runner.run(batch, resume=(known, Site(stack, len(outputs) - 1)))
        found, wanted = (each.logits if each.hidden is None else each.hidden for each in (again, whole))
        return wanted is None or not wanted.numel() or _close(found, wanted, tolerance, row=0)

    model.batches = model.batches and holds(padded)
    model.resumes = model.editable and holds(resumed)
    if (
        model.resumes
        and outputs
        and all(isinstance(each, Tensor) and each.shape == outputs[0].shape for each in outputs)
    ):
        model.stream_bytes = outputs[0].nbytes // len(ids) * holds(resumed_from_one)
    model.caches = model.task == "next_token" and holds(cached)
    model.continues = model.caches and holds(continued)


def holds(check: Callable[[], bool]) -> bool:
    try:
        return bool(check())
    except Exception:  # the model has no such shortcut
        return False


def _close(found: Tensor | None, wanted: Tensor | None, tolerance: float, *, row: int) -> bool:
    assert found is not None
    assert wanted is not None
    return bool((found[row] - wanted[0]).abs().max() <= tolerance * wanted[0].abs().max())


def _alibi_slopes(runner: Runner, id: int) -> dict[int, list[float]]:
    """On one token repeated every key is the same, so only a bias can make a row's weights differ."""
    slopes = {}
    for site, record in runner.run(Batch.of([[id] * 6]), record=True).records.items():
        steps = record.item(0).weights(None, torch.tensor([5]))[:, 0].log().diff()
        if steps.min() > 1e-5 and torch.allclose(steps, steps[:, :1], rtol=0.02, atol=1e-5):
            slopes[site.layer] = steps.mean(1).tolist()
    return slopes
