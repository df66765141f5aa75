"""Downloads, against a small hub of our own on loopback."""

import hashlib
import json
import shutil
import subprocess
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from support import serving, tiny_checkpoint

pytestmark = pytest.mark.extended

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.split("?")[0]
        if hub.state == "lost":
            return None
        if "/tiny/" not in path + "/":
            return self.answer(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if "/tree/" in path:
            files = [
                {"type": "file", "path": f.name, "size": f.stat().st_size, "oid": COMMIT}
                for f in hub.folder.iterdir()
            ]
            return self.answer(200, json.dumps(files).encode(), {})
        time.sleep(0.3 * (self.command == "GET"))  # long enough for progress to be worth a line
        hub.asked.add(name := path.split("/")[-1])
        body = (hub.folder / name).read_bytes()
        self.answer(200, body, {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(body).hexdigest()}"'})
        if hub.state == "breaking" and name == "model.safetensors" and self.command == "GET":
            hub.state = "lost"
        return None

    do_HEAD = do_GET  # noqa: N815

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:20_000] if self.server.state == "breaking" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.folder, hub.state, hub.asked = tiny_checkpoint(tmp_path / "hub", "BertForMaskedLM"), "up", set()
        (hub.folder / "modeling_own.py").write_text("raise SystemExit")
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.shutdown()


def using(hub, folder):
    return {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(folder / "home"),
        "HF_HUB_CACHE": str(folder / "cache"),
    }


def test_a_full_disk_is_named_and_the_next_try_works_once_there_is_room(hub, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    # A real file system of 256 kB, seen only by the server.
    script = 'mount -t tmpfs -o size=256k none "$0" && head -c 200k /dev/zero > "$0/ballast" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(disk)]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], check=False).returncode:
        pytest.skip("this system does not let a user mount a file system of their own")
    with serving(env=using(hub, disk), wrapper=wrapper, log=tmp_path / "log") as server:
        run = partial(httpx.post, f"{server.url}/api/v1/run", timeout=120)
        full = run(json={"model": "owner/tiny", "text": "it"})
        assert (full.status_code, "No space left on device" in full.json()["detail"]) == (503, True)
        assert run(json={"model": "tiny-encoder", "text": "it"}).status_code == 200
        Path(f"/proc/{server.process.pid}/root{disk}/ballast").unlink()
        assert run(json={"model": "owner/tiny", "text": "it"}).status_code == 200


def test_a_mistyped_name_a_lost_hub_and_a_broken_download_each_say_so_and_the_next_try_works(hub, tmp_path):
    with serving(env=using(hub, tmp_path), log=tmp_path / "log") as server:

        def run(model, **headers):
            return httpx.post(
                f"{server.url}/api/v1/run",
                json={"model": model, "text": "it was big"},
                headers=headers,
                timeout=120,
            )

        mistyped = run("bert-base-uncasd")
        assert (
            mistyped.status_code,
            "Did you mean google-bert/bert-base-uncased?" in mistyped.json()["detail"],
        ) == (404, True)
        for hub.state in ("lost", "breaking"):
            failed = run("owner/tiny")
            assert (failed.status_code, "Check the network" in failed.json()["detail"]) == (503, True)

        hub.state = "up"
        *progress, last = map(json.loads, run("owner/tiny", Accept="application/x-ndjson").iter_lines())
        assert [token["label"] for token in last["result"]["tokens"]] == [
            "[CLS]",
            "it",
            "was",
            "big",
            "[SEP]",
        ]
        assert any(
            line["progress"]["stage"] == "Downloading" and line["progress"]["done"] for line in progress
        )
    assert "owner/tiny model.safetensors" in (tmp_path / "log").read_text()
    assert "modeling_own.py" not in hub.asked
