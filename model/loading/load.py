"""Load a checkpoint, and route its attention through Headscope if that passes the check."""

import gc
import logging
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import transformers
from torch import nn

from headscope.model.catalogue import full_name
from headscope.model.core.fingerprint import check_unchanged, fingerprint
from headscope.model.core.model import Model
from headscope.model.core.points import Site
from headscope.model.core.records import Record
from headscope.model.errors import DownloadError, HeadscopeError, UnknownModelError, UnsupportedError
from headscope.model.loading import (
    check,
    checkpoint,
    discovery,
    download,
    hooks,
    linears,
    onednn,
    vision_tower,
    windows,
)
from headscope.model.loading.adapters import CONFIG, Adapter
from headscope.model.loading.mapped import copy_weights
from headscope.model.loading.pretrained import Pretrained, frozen
from headscope.model.loading.sources import Source, name_of
from headscope.model.progress import report
from headscope.model.running.runner import Runner

log = logging.getLogger(__name__)

# The ways to a model's attention, the best first: transformers' interface with faster kernels and without,
# the product of its own weights and values, and the weights that it hands out.
Way = Literal["accelerated", "interface", "products", "weights"]
_PARTS = ("_modules", "_parameters", "_buffers", "training")
_adopted: weakref.WeakKeyDictionary[nn.Module, tuple[object, Model]] = weakref.WeakKeyDictionary()


def fetch(source: Source, *, max_bytes: int | None = None) -> checkpoint.Checkpoint:
    """A model's files, downloaded if need be."""
    with _loading(name := name_of(source)):
        base, added = source if isinstance(source, tuple) else (source, None)

        def fetched(source: str | Path) -> Path:
            return _folder(
                source, lambda config: checkpoint.Checkpoint(name, config, max_bytes=max_bytes).check()
            )

        folder, adapter = fetched(base), added and Adapter.at(name_of(added), fetched(added))
        if not adapter and (folder / CONFIG).exists() and not (folder / "config.json").exists():
            adapter = Adapter.at(name, folder)
            folder = fetched(adapter.source_of_base(name, is_local=isinstance(base, Path)))
        return checkpoint.Checkpoint(name, folder, adapter or None, max_bytes)


def loading_bytes(source: Source, *, max_bytes: int | None = None) -> int:
    """The most memory that `load` will take."""
    with _loading(name_of(source)):
        return fetch(source, max_bytes=max_bytes).loading_bytes()


def load(source: Source, *, device: str = "cpu", max_bytes: int | None = None) -> Model:
    """A string is a hub name, and only a Path is ever read as a folder. A pair is a model and an adapter."""
    saved = fetch(source, max_bytes=max_bytes)
    with _loading(saved.name):
        report("Loading the model")
        model = _instrumented(lambda: saved.stock(device), accelerate=device == "cpu")
    # A folder may be saved over. The hub's files never change, so their weights stay mapped and processes share them.
    if any(isinstance(each, Path) for each in (source if isinstance(source, tuple) else [source])):
        copy_weights(model.whole_network)
    return model


def _folder(source: str | Path, check_config: Callable[[Path], object]) -> Path:
    if isinstance(source, Path):
        return source
    if folder := download.cached(source := full_name(source)):
        with suppress(DownloadError, UnknownModelError):  # what is here may well be enough
            return download.Download(source).everything() if download.may_lack_files(folder) else folder
        return folder
    report("Downloading")
    files = download.Download(source)
    if not files.is_adapter:
        check_config(files.config())
    return files.everything()


def adopt(network: Any, tokenizer: Any = None) -> Model:
    """A model that the user has loaded. It is checked once for as long as it stays the same.

    Its float32 weights are shared, but for copies of those that a Trace's views read: W_O and the vocabulary head.
    """
    weights = fingerprint(network)
    state = (weights, _settings(network), id(tokenizer))
    if network not in _adopted or _adopted[network][0] != state:
        with _loading(type(network).__name__):
            model = _instrumented(lambda: checkpoint.from_memory(network, tokenizer), accelerate=False)
        model.projections |= {site: frozen(linear) for site, linear in model.projections.items()}
        name, original = model.name, weakref.ref(network)
        for form in model.forms:
            form.on_rerun = lambda: (
                None if (now := original()) is None else check_unchanged(name, now, weights)
            )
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


def _instrumented(stock: Callable[[], Pretrained], *, accelerate: bool) -> Pretrained:
    ways: list[Way] = ["interface", "products"]
    if accelerate and onednn.is_faster():
        ways.insert(0, "accelerated")
    while ways:
        # Each attempt starts from the stock model, so a failed one leaves nothing behind.
        if model := _attempt(stock(), ways):
            return model
        gc.collect()  # a network is full of cycles, and two must not be held at once
    last = _attempt(stock(), ["weights"])
    assert last
    return last


def _attempt(whole: Pretrained, ways: list[Way]) -> Pretrained | None:
    """Tries the first way that the model offers, and takes it off the list."""
    model = vision_tower.text_form(whole)
    try:
        with onednn.finding_gelus(model.network) as gelus:
            expected = check.reference(model)
    except check.NotAMatrixError:
        if windowed := windows.windowed(model):
            return windowed
        raise
    way = ways.pop(0)
    if way in ("accelerated", "interface") and not hooks.use_interface(whole.network, model.network):
        way = "products"
        ways.clear()
    model.has_qkv, model.has_values = way in ("accelerated", "interface"), way == "products"
    try:
        if way == "accelerated":
            onednn.accelerate(_robust_part(model, expected), gelus)
        elif way == "interface":
            linears.speed_up(model.network)
        discovery.instrument(model, expected)
        if model.editable and not check.agrees(model, _first_pass(model, expected), expected):
            return None
        discovery.find_abilities(model, expected)
    except Exception as error:
        if way == "weights":
            raise UnsupportedError(
                f"{model.name} runs by itself, but takes its inputs in a way of its own, which Headscope cannot "
                "follow. Choose another model."
            ) from error
        log.info("Instrumenting %s failed", model.name, exc_info=True)
        return None
    vision_tower.add_pictures(model, whole)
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
