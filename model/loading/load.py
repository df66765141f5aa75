"""Load a checkpoint, tap it, and keep the tap only if it passes the check."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from headscope.model.core.tap import Site
from headscope.model.errors import HeadscopeError, UnsupportedError
from headscope.model.loading import check, checkpoint, download, hooks, onednn, schemes
from headscope.model.loading.catalogue import full_name
from headscope.model.loading.mapped import releaser
from headscope.model.loading.model import Model
from headscope.model.loading.pretrained import Pretrained
from headscope.model.progress import report

log = logging.getLogger(__name__)

FINISHED_WEIGHTS_BYTES = 1 << 30  # an untapped model keeps every weight, so its texts must be shorter


def load(source: str | Path, *, device: str = "cpu", max_bytes: int | None = None) -> Model:
    """A string is a hub name, and only a Path is ever read as a folder."""
    name = source.resolve().name if isinstance(source, Path) else full_name(source)
    with _loading(name):
        folder = source if isinstance(source, Path) else download.cached(name)
        if folder is None:
            report("Downloading")
            files = download.Download(name)
            checkpoint.admit(name, files.config(), max_bytes)
            folder = files.everything()
        report("Loading the model")
        checkpoint.admit(name, folder, max_bytes)
        model = _tapped(lambda: checkpoint.from_folder(name, folder, device), accelerate=device == "cpu")
        if model.task in ("next_token", "masked_word"):
            one_token = model.forward(torch.tensor([[model.start_id]]), model.tap(keep=False), at=[])
            model.predicts_late = one_token.hidden is not None
    release = releaser()
    for parameter in model.network.parameters():  # the map closes when no tensor points into it
        if not parameter.is_mkldnn:
            mapped, parameter.data = parameter.data, parameter.data.clone()
            release(mapped)
    return model


def adopt(network: Any, tokenizer: Any = None) -> Model:
    """A model that the user has loaded. Its weights are shared, so they are neither copied nor repacked."""
    with _loading(type(network).__name__):
        return _tapped(lambda: checkpoint.from_memory(network, tokenizer), accelerate=False)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Quietly, since what transformers reports while loading is checked here, and with any failure explained."""
    verbosity, bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except HeadscopeError:
        raise
    except Exception as error:  # a checkpoint can be wrong in more ways than transformers has exceptions
        log.info("Loading %s failed", name, exc_info=True)
        cause = str(error).strip().split("\n")[0].rstrip(".")
        raise UnsupportedError(
            f"{name} could not be loaded: {cause}. If its files are damaged, "
            "delete them and try again; otherwise choose another model."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        if bars:
            transformers.logging.enable_progress_bar()


def _tapped(stock: Callable[[], Pretrained], *, accelerate: bool) -> Pretrained:
    # Each attempt starts from the stock model, so a failed one leaves nothing behind.
    for accelerated in (accelerate, False):
        model = stock()
        accelerated = accelerated and onednn.is_faster()
        with onednn.finding_gelus(model.network) as gelus:
            expected = check.reference(model)
        try:
            model.network.set_attn_implementation(hooks.IMPLEMENTATION)
            if model.network.config._attn_implementation != hooks.IMPLEMENTATION:
                break
            if accelerated:
                onednn.accelerate(_robust_part(model, expected), gelus)
            _instrument(model, expected)
            if check.agrees(model, expected):
                _find_schemes(model, expected)
                return model
        except Exception:
            log.info("Tapping %s failed", model.name, exc_info=True)
        if not accelerated:
            break

    model = stock()
    model.tapped = False
    _instrument(model, expected)
    _find_schemes(model, expected)
    if model.reads == "text":
        heads = sum(size.layers * size.heads for size in model.kinds.values())
        model.limit = min(model.limit, int((FINISHED_WEIGHTS_BYTES / 4 / heads) ** 0.5))
    return model


def _robust_part(model: Pretrained, expected: check.Reference) -> Any:
    """Where faster kernels' rounding does not show: in a sensitive model, the last quarter of the blocks."""
    if not model.sensitive:
        return model.network
    layers = next(iter(expected.kinds.values())).layers
    return hooks.blocks_of(model.network, layers)[layers * 3 // 4 :]


def _instrument(model: Pretrained, expected: check.Reference) -> None:
    network, model.kinds = model.network, expected.kinds
    if model.reads != "text":  # every picture and clip makes as many tokens as the probe did
        model.limit = expected.tokens
    model.watch_head()
    hooks.watch_positions(
        network,
        network.config.hidden_size
        if model.reads == "image"
        else network.get_input_embeddings().weight.shape[1],
    )
    if model.tapped and model.architecture == "seq2seq":
        hooks.make_resumable(network.get_encoder(), model.kinds["encoder"].layers)
        hooks.make_resumable(network.get_decoder(), model.kinds["decoder"].layers)
    elif model.tapped:
        hooks.make_resumable(network, next(iter(model.kinds.values())).layers)


def _find_schemes(model: Pretrained, expected: check.Reference) -> None:
    if model.reads != "text" or model.architecture == "seq2seq":
        return
    ((kind, size),) = model.kinds.items()
    blocks = {Site(kind, i): block for i, block in enumerate(hooks.blocks_of(model.network, size.layers))}
    with schemes.finding_rotations(blocks) as rotations:
        model.forward(expected.source, model.tap(keep=False), at=[])
    model.rotations = rotations if blocks else None
    if not (model.tapped or rotations):
        model.slopes = schemes.alibi_slopes(model, expected.source[0].tolist())
