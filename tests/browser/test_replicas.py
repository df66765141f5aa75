"""deploy/nginx.conf, run for real in front of two replicas."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from support import ROOT, TROPHY, serving

TINY = {"model": "tiny-encoder", "text": TROPHY}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def nginx(folder, replicas):
    """The shipped configuration, with only its addresses and scratch folders changed."""
    port, config = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    scratch = "".join(
        f"{name}_temp_path {folder}/{name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    changes = {"listen 8080": f"listen 127.0.0.1:{port}", "http {": f"http {{ access_log off; {scratch}"}
    changes |= {
        f"{name}:8000": urlsplit(replica.url).netloc
        for name, replica in zip(("one", "two"), replicas, strict=True)
    }
    for old, new in changes.items():
        assert old in config
        config = config.replace(old, new)
    (folder / "nginx.conf").write_text(config)
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "These tests need nginx."
    options = [
        "-c",
        folder / "nginx.conf",
        "-e",
        folder / "error.log",
        "-g",
        f"daemon off; pid {folder}/nginx.pid;",
    ]
    with subprocess.Popen([program, *options]) as process:
        try:
            assert any((folder / "nginx.pid").exists() or time.sleep(0.05) for _ in range(200))
            yield f"http://127.0.0.1:{port}/headscope"
        finally:
            process.terminate()


def test_two_replicas_behind_nginx_under_a_prefix(tmp_path, visit):
    with ExitStack() as stack:
        replicas = [stack.enter_context(serving("--root-path", "/headscope")) for _ in range(2)]
        url = stack.enter_context(nginx(tmp_path, replicas))
        visitors = [
            stack.enter_context(httpx.Client(base_url=f"{url}/api/v1/", timeout=120)) for _ in range(24)
        ]
        for visitor in visitors:
            visitor.get(f"{url}/").raise_for_status()

        # A stream's first line arrives while the stream is still open, and on whichever replica holds the room.
        key = visitors[0].get("room-key").json()
        visitors[0].put(
            f"rooms/{key['room']}",
            json={"view": "/learn"},
            headers={"Authorization": f"Bearer {key['secret']}"},
        )
        for visitor in visitors:
            with visitor.stream("GET", f"rooms/{key['room']}/views") as views:
                assert json.loads(next(views.iter_lines())) == {"view": "/learn"}
        assert (
            visitors[1].get(f"rooms/{key['room']}/invitation").json()["link"] == f"{url}/join/{key['room']}"
        )

        # A text model refuses an upload that it finds (422); a replica without the upload would say 404.
        for number, visitor in enumerate(visitors):
            media = visitor.post("media", content=bytes([number]) * 2_000_000).json()["media"]
            assert visitor.post("run", json=TINY | {"media": media}).status_code == 422
        assert all('route="/media"' in httpx.get(f"{replica.url}/metrics").text for replica in replicas)
        assert not any((tmp_path / "client_body").iterdir())

        page = visit("/", url=url, **TINY, layer=1, head=1)
        expect(page.locator(".finding h2")).to_contain_text("it → trophy")
        expect(visit("/learn", url=url).get_by_role("link", name="Explorer", exact=True)).to_have_attribute(
            "href", "/headscope/"
        )
        expected = visitors[0].post("attention", json=TINY).json()
        for round in range(3):
            for number, visitor in enumerate(visitors):
                if (round, number) == (1, 5):
                    replicas[0].process.kill()
                assert visitor.post("attention", json=TINY).json() == expected
        page.get_by_label("Head", exact=True).select_option("0")
        expect(page.locator(".finding")).to_contain_text("Head 1.0")


@pytest.mark.parametrize("fault", ["restart", "busy"])
def test_an_open_page_carries_on(visit, fault):
    port = str(free_port())
    with ExitStack() as stack:
        first = stack.enter_context(serving("--port", port))
        page = visit(url=first.url, **TINY, layer=1, head=1)
        if fault == "busy":
            page.route(
                "**/attention",
                lambda route: route.fulfill(status=503, json={"detail": "Busy.", "code": "busy"}),
                times=2,
            )
        else:
            first.process.terminate()
            first.process.wait()
        page.get_by_label("Head", exact=True).select_option("0")
        if fault == "restart":
            expect(page.locator(".progress")).to_contain_text("Reconnecting")
            stack.enter_context(serving("--port", port))
        expect(page.locator(".finding")).to_contain_text("Head 1.0")
