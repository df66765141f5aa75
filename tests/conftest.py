import copy
import gc
import os
import weakref
from unittest.mock import patch

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings
from references import stock

from headscope.app.http.memory import release_free_memory
from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model import recent
from headscope.model.catalogue import CATALOGUE
from headscope.model.errors import UnsupportedError
from headscope.model.loading import load as loading
from support import BERT, GPT2, SMOLVLM, T5, caller, serving

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


QUICK_MODELS = (BERT, GPT2, T5)  # 1.2 GB together


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of a real server run apart from those that keep models in their own process, to halve the memory."""
    for item in items:
        if "server" in item.fixturenames or item.path.parent.name == "browser":
            item.add_marker(pytest.mark.extended)
            item.add_marker(pytest.mark.served)


@pytest.fixture(autouse=True, scope="session")
def _shared_networks(request):
    """The application and the Python interface each keep their models. Here they share the networks behind them."""
    load, in_use, is_quick = (
        loading.load,
        weakref.WeakValueDictionary(),
        "not extended" in request.config.option.markexpr,
    )

    def shared(source, **options):
        if not any(source == entry.name for entry in CATALOGUE):
            return load(source, **options)
        if (model := in_use.get(source)) is None or model.nbytes > (options.get("max_bytes") or model.nbytes):
            model = in_use[source] = load(source, **options)
        own = copy.copy(model)  # a server lowers its limit
        own.shared = model
        return own

    def folder(source, *more, find=loading._folder):
        is_other = any(source == entry.name for entry in CATALOGUE) and source not in QUICK_MODELS
        if is_quick and is_other:
            raise UnsupportedError(f"The quick tests do not download {source}. Mark this one as extended.")
        return find(source, *more)

    with patch.multiple(loading, load=shared, _folder=folder):
        yield


def give_memory_back():
    stock.cache_clear()
    recent._load.cache_clear()
    gc.collect()
    release_free_memory()


@pytest.fixture(autouse=True, scope="module")
def _memory_is_given_back():
    yield
    give_memory_back()


@pytest.fixture(autouse=True, scope="session")
def _own_settings_folder(tmp_path_factory):
    """A classroom's secret is kept there."""
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(scope="session")
def client():
    """The application in this process. Its models are loaded once, for all the tests."""
    settings = Settings(model_cache="2GiB", trace_cache="128MiB")  # with less, SmolVLM would stay in 16 bits
    with TestClient(create_app(settings), base_url="http://localhost") as client:
        yield client


@pytest.fixture(scope="session")
def api(client):
    return caller(client)


@pytest.fixture(scope="session")
def load(client):
    """`load(name)` gives the engine's Model. SmolVLM and its stock copy take 2 GB, so it is held alone."""
    engine = client.app.state.engine

    def load(name):
        if (name == SMOLVLM) != (SMOLVLM in engine.models):
            engine.models.evict(engine.models.nbytes)
            give_memory_back()
        return client.portal.call(engine.model, name)

    return load


@pytest.fixture(scope="session")
def server():
    """A real server in its own process."""
    with serving("--model-cache", "1.5GiB", "--trace-cache", "256MiB") as server:
        yield server
