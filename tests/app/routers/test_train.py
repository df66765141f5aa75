import json
import time
from contextlib import ExitStack

import httpx
import numpy as np
import psutil
import pytest

from headscope.app.stores.trained import TrainedModels
from headscope.model.errors import UnknownModelError
from support import MARKUP, TROPHY, UNICODE

NDJSON = {"Accept": "application/x-ndjson"}


def test_a_frame_shows_the_model_that_it_names(api):
    run = api("train", task="reverse", length=4, steps=120)
    first, middle, last = run["frames"][0], run["frames"][10], run["frames"][-1]
    assert (first["step"], last["step"], run["model"]) == (0, 120, last["model"])
    assert first["accuracy"] < 0.05 < 0.9 < last["accuracy"]
    assert [length for length, _ in last["by_length"]] == [2, 3, 4]
    assert last["maps"]["decoder"]["weights"][0][0][0][1] is None
    for frame in (middle, last):
        served = api(
            "attention", model=frame["model"], text="a b c d", target="d c b a", kind="cross", head=1
        )
        np.testing.assert_allclose(frame["maps"]["cross"]["weights"][0][1], served["weights"], atol=1e-3)


def test_a_download_loads_again_under_the_same_name(api, client):
    text = f"{MARKUP} {UNICODE} " * 12
    model = api("train", task="text", text=text, steps=2, layers=1, width=16)["model"]
    file = client.get(f"/api/v1/trained/{model}").content
    client.app.state.engine.trained = TrainedModels()  # as after a restart
    assert "train it again" in api("run", 404, model=model, text="x")["detail"]
    assert client.put("/api/v1/trained", content=file).json()["name"] == model
    run = api("run", model=model, text="x<b 猫Z", max_new_tokens=2)
    assert [token["label"] for token in run["tokens"][:7]] == ["<s>", "x", "<", "b", "␣", "猫", "Z <unk>"]
    assert client.put("/api/v1/trained", content=b"hello").status_code == 422


def test_an_rnn_without_attention_says_what_its_map_is(api):
    model = api("train", network="rnn", attention="none", length=3, steps=1)["model"]
    assert "no attention" in api("run", model=model, text="a b")["notes"][0]
    map = api("attention", model=model, text="a b", target="b a")
    assert map["weights"] == [[0, 0, 1]] * 3
    assert map["mask"] == [[False, False, True]] * 3


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"steps": 5001}, "5,000"),
        ({"width": 50}, "multiple of 4"),
        ({"width": 128, "layers": 8}, "limit is 1,000,000"),
        ({"width": 128, "layers": 2, "length": 32, "steps": 5000}, "at most"),
        ({"task": "pronoun", "network": "rnn"}, "Choose a transformer"),
        ({"task": "text", "text": "short"}, "at least 400"),
        ({"task": "text", "text": "".join(map(chr, range(500)))}, "different characters"),
    ],
)
def test_limits_are_stated(api, recipe, message):
    assert message in api("train", 422, **recipe)["detail"]


def test_checkpoints_do_not_push_out_a_model_in_use():
    store = TrainedModels(budget=100)
    used = store.put(b"used")
    store.get(used)
    names = [store.put(bytes([number]) * 40) for number in range(5)]
    assert store.get(used) == b"used"
    with pytest.raises(UnknownModelError):
        store.get(names[0])


@pytest.mark.extended
def test_training_holds_up_nobody_and_ends_with_its_connection(server):
    def cpu_share():
        return psutil.Process(server.process.pid).cpu_percent(0.5)

    with httpx.Client(base_url=f"{server.url}/api/v1", timeout=60) as http, ExitStack() as open_runs:
        # More runs than there are workers, each far longer than this test.
        recipe = {"network": "rnn", "length": 32, "steps": 5000}

        def start():
            return open_runs.enter_context(http.stream("POST", "/train", json=recipe, headers=NDJSON))

        lines = start().iter_lines()
        assert any(json.loads(line)["progress"]["partial"] for line in lines)
        assert [start().status_code for _ in range(3)] == [200] * 3
        assert cpu_share() > 15
        run = http.post("/run", json={"model": "tiny-encoder", "text": TROPHY}, timeout=10).json()
        assert run["prediction"]["text"] == "trophy"
    deadline = time.monotonic() + 15
    while cpu_share() > 5:
        assert time.monotonic() < deadline, "training went on"
