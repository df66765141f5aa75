import os

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from headscope.app.server import create_app
from headscope.app.settings import Settings
from support import serving

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def client():
    """The application in this process. Its models are loaded once, for all the tests."""
    with TestClient(create_app(Settings(model_cache="5GiB")), base_url="http://localhost") as client:
        yield client


@pytest.fixture(scope="session")
def api(client):
    """`api("run", text=…)` gives the JSON of a call, which must answer with `status`."""

    def call(path, status=200, **body):
        response = client.post(f"/api/v1/{path}", json=body)
        assert response.status_code == status, response.text[:500]
        return response.json()

    return call


@pytest.fixture(scope="session")
def load(client):
    """`load(name)` gives the engine's Model."""
    return lambda name: client.portal.call(client.app.state.engine.model, name)


@pytest.fixture(scope="session")
def server():
    """A real server in its own process."""
    with serving("--model-cache", "5GiB") as server:
        yield server
