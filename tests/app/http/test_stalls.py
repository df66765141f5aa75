"""A client or a download that stalls holds neither memory nor the server."""

import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from support import metric, serving

LARGE_ANSWER = json.dumps({"width": 1024, "positions": list(range(512))})  # 5 MB
HELD = 'headscope_memory_bytes{use="replies"}'


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    log = tmp_path_factory.mktemp("stalls") / "log"
    with serving("--limit", "stalled_seconds=1", log=log) as server:
        httpx.get(f"{server.url}/healthz", timeout=60)
        yield server
    assert log.read_text() == ""


def connected(server, start=""):
    connection, url = socket.socket(), httpx.URL(server.url)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(20)
    connection.connect((url.host, url.port))
    connection.sendall(start.encode())
    return connection


def post(path, length, *headers):
    lines = [f"POST /api/v1/{path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *headers]
    return "\r\n".join([*lines, "Content-Type: application/json", "", ""])


def rest_of(connection):
    """Until the server closes it."""
    with connection.makefile("rb") as file:
        return file.read()


def soon(condition):
    return any(condition() or time.sleep(0.05) for _ in range(400))


@pytest.mark.parametrize("accept", ["application/json", "application/x-ndjson"])
def test_a_reply_is_counted_until_its_reader_is_dropped(impatient, accept):
    request = post("worked/sinusoids", len(LARGE_ANSWER), f"Accept: {accept}") + LARGE_ANSWER
    with connected(impatient, request) as reader:
        assert soon(lambda: metric(impatient.url, HELD) > 5e6)
        assert soon(lambda: metric(impatient.url, HELD) < 1e5)
        assert len(rest_of(reader)) < 5e6


def test_a_sender_that_stops_or_trickles_gets_a_408(impatient):
    with connected(impatient, post("media", 10**6)) as stopped:
        with connected(impatient, post("media", 10**6)) as trickling:
            trickling.settimeout(0.2)
            for _ in range(100):
                trickling.sendall(b"x")
                try:
                    assert trickling.recv(12) == b"HTTP/1.1 408"
                    break
                except TimeoutError:
                    continue
            else:
                pytest.fail("a byte at a time kept the request open")
        assert b"stopped arriving" in rest_of(stopped)


@pytest.mark.parametrize("start", ["", "POST /api/v1/run HTTP/1.1\r\nHost: loc"])
def test_a_connection_without_a_whole_request_is_closed(impatient, start):
    with connected(impatient, start) as connection:
        assert rest_of(connection) == b""


def test_an_idle_connection_outlasts_the_five_seconds_for_which_clients_keep_one(server):
    with connected(server) as connection:
        for pause in (0, 5.5):
            time.sleep(pause)
            connection.sendall(b"HEAD /static/js/shell.js HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")


@pytest.mark.extended
def test_sigterm_ends_a_stalled_download_and_a_stalled_upload_with_a_503(tmp_path):
    asked, over = threading.Event(), threading.Event()

    class StalledHub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.set()
            over.wait()

    with ThreadingHTTPServer(("127.0.0.1", 0), StalledHub) as hub, ThreadPoolExecutor(2) as pool:
        pool.submit(hub.serve_forever)
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        try:
            with serving(env=env, log=tmp_path / "log") as server:
                body = {"model": "owner/model", "text": "it"}
                download = pool.submit(httpx.post, f"{server.url}/api/v1/run", json=body, timeout=120)
                assert asked.wait(100)
                with connected(server, post("media", 9, "Expect: 100-continue")) as upload:
                    assert upload.recv(100).startswith(b"HTTP/1.1 100")
                    server.process.terminate()
                    answer = download.result()
                    assert (answer.status_code, answer.headers.get("Retry-After")) == (503, "1")
                    assert rest_of(upload).startswith(b"HTTP/1.1 503")
                assert server.process.wait(20) in (0, -signal.SIGTERM)
        finally:
            over.set()
            hub.shutdown()
    assert (tmp_path / "log").read_text() == ""
