"""What earlier releases wrote still opens. tests/browser/test_stored_pages.py has what opens in a page."""

import json
import shutil

import numpy as np
import pytest

import headscope
from headscope.app.classroom.invitation import kept_key
from headscope.app.publishing import publish
from headscope.app.publishing.views import read_views
from support import ROOT

STORED = ROOT / "tests/stored"
FIRST = STORED / "0.1.0"


def stored(name):
    return json.loads((FIRST / name).read_text("utf-8"))


def test_a_trained_model_keeps_its_name_and_its_weights(client, api):
    file, then = FIRST / "trained.safetensors", stored("trained.json")
    request = then["request"]
    assert client.put("/api/v1/trained", content=file.read_bytes()).json()["name"] == request["model"]
    np.testing.assert_allclose(api("attention", **request)["weights"], then["weights"], atol=1e-5)
    weights = headscope.run(request["text"], file).attention(0, 1, kind="cross")
    np.testing.assert_allclose(weights, then["weights"], atol=1e-5)


@pytest.mark.parametrize("then", stored("exercises.json"), ids=lambda each: each["kind"])
def test_a_seed_gives_the_same_numbers_and_answers(api, then):
    now = api("exercise", kind=then["kind"], seed=then["seed"])
    assert [grid["values"] for grid in now["given"]] == then["given"]
    assert [step["id"] for step in now["steps"]] == list(then["answers"])
    for step, answer in zip(now["steps"], then["answers"].values(), strict=True):
        same = step["answer"] == answer if isinstance(answer, str) else np.allclose(step["answer"], answer)
        assert same, step["id"]


def test_a_classrooms_secret_gives_the_same_room(tmp_path):
    shutil.copy(STORED / "classroom-1.secret", tmp_path)
    assert kept_key(tmp_path).room == "ixyox424od"


def test_saved_views_are_published_over_an_earlier_site(tmp_path, monkeypatch):
    async def record(site, visits):
        """Computing the answers takes a minute, and tests/browser/test_figures.py does it."""
        (site.folder / "answers").mkdir()

    monkeypatch.setattr(publish, "_record", record)
    site = shutil.copytree(STORED / "site-1", tmp_path / "site")
    (site / "answers").mkdir()
    for name in ("answers/old.bin", "CNAME"):
        (site / name).touch()
    views = read_views(FIRST / "views.json")
    publish.publish(site, ["class-1"], views, [2])
    assert [
        view.title in (site / "index.html").read_text("utf-8").replace("&#39;", "'") for view in views
    ] == [True, True]
    assert ((site / "CNAME").exists(), list((site / "answers").iterdir())) == (True, [])
    assert [each.name for each in tmp_path.iterdir()] == ["site"]
