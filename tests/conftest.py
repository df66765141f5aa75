import os

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from headscope.app.server import create_app
from headscope.app.settings import Settings
from support import caller, serving

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker has the real server and the other has the models in its own process, so that both fit in memory."""
    assert len({item.nodeid for item in items}) == len(items), (
        "of tests with one id, workers would run only one"
    )
    for item in items:
        has_own_host = "site" in item.fixturenames or item.path.name == "test_replicas.py"
        served = "server" in item.fixturenames and not has_own_host
        item.add_marker(pytest.mark.xdist_group("served" if served else "in_process"))


@pytest.fixture(autouse=True, scope="session")
def _own_settings_folder(tmp_path_factory):
    """A classroom's secret is kept there."""
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(scope="session")
def client():
    """The application in this process. Its models are loaded once, for all the tests."""
    with TestClient(
        create_app(Settings(model_cache="3GiB", trace_cache="1GiB")), base_url="http://localhost"
    ) as client:
        yield client


@pytest.fixture(scope="session")
def api(client):
    return caller(client)


@pytest.fixture(scope="session")
def load(client):
    """`load(name)` gives the engine's Model."""
    return lambda name: client.portal.call(client.app.state.engine.model, name)


@pytest.fixture(scope="session")
def server():
    """A real server in its own process."""
    with serving("--model-cache", "3GiB", "--trace-cache", "1GiB") as server:
        yield server
