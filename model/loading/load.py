"""Load a checkpoint, and route its attention through Headscope if that passes the check."""

import logging
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from torch import nn

from headscope.model.catalogue import full_name
from headscope.model.core.fingerprint import check_unchanged, fingerprint
from headscope.model.core.model import Model
from headscope.model.core.points import Site
from headscope.model.core.records import Record
from headscope.model.errors import HeadscopeError, UnsupportedError
from headscope.model.loading import check, checkpoint, discovery, download, hooks, onednn
from headscope.model.loading.mapped import releaser
from headscope.model.loading.pretrained import Pretrained, frozen
from headscope.model.progress import report
from headscope.model.running.runner import Runner

log = logging.getLogger(__name__)

_PARTS = ("_modules", "_parameters", "_buffers", "training")
_adopted: weakref.WeakKeyDictionary[nn.Module, tuple[object, Model]] = weakref.WeakKeyDictionary()


def load(source: str | Path, *, device: str = "cpu", max_bytes: int | None = None) -> Model:
    """A string is a hub name, and only a Path is ever read as a folder."""
    name = source.resolve().name if isinstance(source, Path) else full_name(source)
    with _loading(name):
        folder = source if isinstance(source, Path) else download.cached(name)
        if folder is None:
            report("Downloading")
            files = download.Download(name)
            checkpoint.check_loadable(name, files.config(), max_bytes)
            folder = files.everything()
        report("Loading the model")
        checkpoint.check_loadable(name, folder, max_bytes)
        model = _tapped(lambda: checkpoint.from_folder(name, folder, device), accelerate=device == "cpu")
    release = releaser()
    for parameter in model.network.parameters():  # the map closes when no tensor points into it
        if not parameter.is_mkldnn:
            mapped, parameter.data = parameter.data, parameter.data.clone()
            release(mapped)
    return model


def adopt(network: Any, tokenizer: Any = None) -> Model:
    """A model that the user has loaded. It is checked once for as long as it stays the same.

    Its float32 weights are shared, but for copies of those that a Trace's views read: W_O and the vocabulary head.
    """
    weights = fingerprint(network)
    state = (weights, _settings(network), id(tokenizer))
    if network not in _adopted or _adopted[network][0] != state:
        with _loading(type(network).__name__):
            model = _tapped(lambda: checkpoint.from_memory(network, tokenizer), accelerate=False)
        model.projections = {site: frozen(linear) for site, linear in model.projections.items()}
        name, original = model.name, weakref.ref(network)
        model.on_rerun = lambda: None if (now := original()) is None else check_unchanged(name, now, weights)
        _adopted[network] = state, model
    return _adopted[network][1]


def _settings(network: nn.Module) -> str:
    """What else changes a model's output, such as which adapter is on."""
    values = (
        value for module in network.modules() for name, value in vars(module).items() if name not in _PARTS
    )
    return repr([value for value in values if isinstance(value, bool | int | float | str | list | dict)])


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
            discovery.instrument(model, expected)
            if check.agrees(model, _first_pass(model, expected), expected):
                discovery.find_abilities(model, expected)
                return model
        except Exception:
            log.info("Tapping %s failed", model.name, exc_info=True)
        if not accelerated:
            break

    model = stock()
    model.has_qkv = False
    discovery.instrument(model, expected)
    discovery.find_abilities(model, expected)
    return model


def _robust_part(model: Pretrained, expected: check.Reference) -> Any:
    """Where faster kernels' rounding does not show: in a sensitive model, the last quarter of the blocks."""
    if not model.sensitive:
        return model.network
    blocks = discovery.blocks_of(model, expected, next(iter(expected.weights)))
    return blocks[len(blocks) * 3 // 4 :]


def _first_pass(model: Pretrained, expected: check.Reference) -> dict[Site, Record]:
    """It places each attention module, and finds each layer's W_O."""
    records: dict[Site, Record] = {}
    with discovery.finding_projections(model, records):
        Runner(model).run(
            expected.batch, observer=lambda site, record: records.update({site: record.kept().item(0)})
        )
    return records
