"""A server left running: its guards, its limits, and its faults."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient
from overload import CONNECTIONS, attempts

import headscope
from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model.loading import download
from support import BERT, DISTILGPT2, GPT2, SMOL, TROPHY, metric, serving, tiny_checkpoint

NDJSON = {"Accept": "application/x-ndjson"}
ENDLESS = {"model": DISTILGPT2, "text": "cat " * 500, "max_new_tokens": 500, "kv_cache": False}


def app_with(**settings):
    return TestClient(create_app(Settings(**settings)), base_url="http://localhost")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_other_sites_cannot_drive_a_private_server(client, headers):
    assert client.post("/api/v1/media", content=b"x", headers=headers).status_code == 403
    assert (
        client.post("/api/v1/media", content=b"x", headers={"Origin": "http://localhost"}).status_code == 200
    )


@pytest.mark.parametrize("path", ["/", "/long", "/corpus", "/media", "/train", "/learn", "/teach", "/docs"])
def test_every_page_allows_only_its_own_scripts(client, path):
    policy = client.get(path).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self'; script-src 'self' 'nonce-")


def test_visitors_to_a_public_server_start_no_download(monkeypatch, load, tmp_path):
    load(BERT)
    on_disk = download.cached
    monkeypatch.setattr(download, "cached", lambda name: on_disk(name) if name == BERT else None)
    monkeypatch.setattr(download, "Download", None)
    with app_with(
        host="0.0.0.0", models=[str(tiny_checkpoint(tmp_path / "ours", "BertForMaskedLM"))]
    ) as public:
        catalogue = public.get("/api/v1/models").json()
        assert [model["name"] for model in catalogue["models"] if "tiny-" not in model["name"]] == [
            "ours",
            BERT,
        ]
        assert (catalogue["default"], catalogue["accepts_any"], str(tmp_path) in str(catalogue)) == (
            "ours",
            False,
            False,
        )
        for model, status in (
            (GPT2, 404),
            ("owner/model", 404),
            (str(tmp_path / "ours"), 404),
            ("ours", 200),
        ):
            assert public.post("/api/v1/run", json={"model": model, "text": "it"}).status_code == status
    with app_with(allow="named") as strict:
        assert strict.get("/api/v1/models").json()["default"] == "tiny-encoder"


def test_models_that_evict_each_other_while_in_use_still_answer(tmp_path):
    folders = [
        str(tiny_checkpoint(tmp_path / name, family))
        for name, family in (("a", "BertForMaskedLM"), ("b", "LlamaForCausalLM"))
    ]
    with app_with(models=folders, model_cache=160_000, trace_cache=1) as small, ThreadPoolExecutor(6) as pool:

        def ask(number):
            return small.post(
                "/api/v1/attention", json={"model": "ab"[number % 2], "text": TROPHY, "layer": 1}
            ).json()["weights"]

        answers = list(pool.map(ask, range(18)))
        assert sum(model["loaded"] for model in small.get("/api/v1/models").json()["models"]) == 1
    assert answers == answers[:2] * 9


@pytest.mark.extended
def test_an_operator_can_change_a_limit_and_python_has_none(monkeypatch):
    monkeypatch.setenv("HEADSCOPE_LIMITS", "new_tokens=600, map_cells=100")
    with app_with() as server:
        body = {"model": "tiny-encoder", "text": TROPHY}
        assert "at most 100 cells" in server.post("/api/v1/attention", json=body).json()["detail"]
        body = {"model": DISTILGPT2, "text": "a", "output_ids": [13] * 600}
        assert server.post("/api/v1/run", json=body).status_code == 200
    long = headscope.run("a " * 1100, SMOL, edits=[{"type": "scale", "layer": 29, "value": 1}] * 513)
    assert len(long.compare(long, size=8).difference) == 8
    with pytest.raises(ValueError, match="there is no limit cells"):
        Settings(limits=["cells=1"])


@pytest.mark.extended
def test_a_busy_server_says_when_to_retry_drops_abandoned_work_and_stops_cleanly(tmp_path):
    with serving("--queue", "1", log=tmp_path / "log", env={"TMPDIR": str(tmp_path)}) as server:
        run = f"{server.url}/api/v1/run"
        with httpx.stream("POST", run, json=ENDLESS, headers=NDJSON, timeout=120) as stream:
            lines = stream.iter_lines()
            next(line for line in lines if "Generating" in line)
            busy = httpx.post(run, json={"model": DISTILGPT2, "text": "A private sentence"})
            assert (busy.status_code, busy.headers["Retry-After"], busy.json()["code"]) == (503, "1", "busy")
            assert metric(server.url, "headscope_queue_running") == 1
        assert any(metric(server.url, "headscope_queue_running") == 0 or time.sleep(0.1) for _ in range(100))
        assert httpx.post(run, json={"model": DISTILGPT2, "text": "A private sentence"}).status_code == 200
        assert metric(server.url, 'headscope_request_seconds_count{route="/run",status="503"}') == 1

        with httpx.stream("POST", run, json=ENDLESS, headers=NDJSON, timeout=120) as stream:
            lines = stream.iter_lines()
            next(line for line in lines if "Generating" in line)
            server.process.terminate()
            assert "The server is stopping" in list(lines)[-1]
            assert server.process.wait(20) in (0, -signal.SIGTERM)
    assert (tmp_path / "log").read_text() == ""
    assert not any(b"private sentence" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory of another process")
@pytest.mark.extended
def test_past_each_limit_the_refusal_comes_before_the_memory_is_taken(tmp_path):
    usual_shell = ["sh", "-c", 'ulimit -S -n 1024 && exec "$@"', "sh"]
    with serving("--connections", str(CONNECTIONS), wrapper=usual_shell, log=tmp_path / "log") as server:
        for limit, request, words in attempts(server):
            response = request()
            assert response.status_code in (413, 422, 503), limit
            assert words in response.json()["detail"], limit
            assert ("Retry-After" in response.headers) == (response.status_code == 503), limit
        assert any(httpx.get(f"{server.url}/healthz").is_success or time.sleep(0.1) for _ in range(100))
    assert (tmp_path / "log").read_text() == ""
