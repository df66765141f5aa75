import asyncio
import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient

from headscope.app import engine
from headscope.app.classroom import kept_key, rooms
from headscope.app.classroom.invitation import addresses
from headscope.app.classroom.response_cache import ResponseCache
from headscope.app.http.errors import BusyError
from headscope.app.server import create_app
from headscope.app.settings import Settings
from support import serving


def steer(client, key, view, secret=None, **more):
    headers = {"Authorization": f"Bearer {secret or key['secret']}"}
    return client.put(f"/api/v1/rooms/{key['room']}", json={"view": view, **more}, headers=headers)


@contextmanager
def follow(client, key):
    with client.stream("GET", f"/api/v1/rooms/{key['room']}/views") as response:
        assert response.headers["x-accel-buffering"] == "no"
        yield map(json.loads, response.iter_lines())


def test_a_class_from_the_printed_links_to_ctrl_c(tmp_path):
    with serving("--classroom", "--host", "127.0.0.1", log=tmp_path / "log") as server:
        printed = ""
        while "steer" not in printed:
            printed += server.process.stdout.readline()
        key = re.search(r"/teach#room=(?P<room>\w+)&secret=(?P<secret>\S+)", printed).groupdict()
        assert f"{server.url}/join/{key['room']}\n" in printed
        assert "█" in printed

        with httpx.Client(base_url=server.url) as client, follow(client, key) as first:
            assert next(first) == {"view": "/learn", "waiting": True}
            assert steer(client, key, "/long", secret="a guess").status_code == 403
            assert steer(client, key, "/#text=猫").json() == {"followers": 1}
            with follow(client, key) as late:
                assert next(first) == next(late) == {"view": "/#text=猫"}
            steer(client, key, None)
            assert next(first) == {"view": None}
            server.process.send_signal(signal.SIGINT)
            assert list(first) == []
        server.process.wait()
    assert server.log.read_text() == ""


def test_a_restarted_classroom_prints_the_same_room_and_only_its_owner_can_read_the_secret(tmp_path):
    key = kept_key(tmp_path / "settings")
    assert kept_key(tmp_path / "settings") == key != kept_key(tmp_path / "another")
    assert [each.stat().st_mode & 0o77 for each in (tmp_path / "settings").iterdir()] == [0]


def test_a_newer_tab_takes_over(client):
    key = client.get("/api/v1/room-key").json()
    assert [steer(client, key, "/", tab=tab).status_code for tab in "aabab"] == [200, 200, 200, 409, 200]


def test_each_phone_has_one_answer_within_the_rooms_limit(client, monkeypatch):
    monkeypatch.setattr(rooms, "MAX_FOLLOWERS", 3)
    key, question = client.get("/api/v1/room-key").json(), {"id": "q", "choices": 3}

    def answer(phone, choice, question="q"):
        body = {"question": question, "phone": phone, "choice": choice}
        return client.put(f"/api/v1/rooms/{key['room']}/answer", json=body).status_code

    assert answer("a", 0) == 404
    assert steer(client, key, "/", question=question).json() == {"followers": 0, "answers": {}}
    assert [answer(*each) for each in (("a", 0), ("b", 2), ("a", 2), ("c", 1))] == [204] * 4
    assert [answer("d", 0), answer("a", 3), answer("a", 0, "another")] == [503, 422, 422]
    assert (steer(client, key, "/long").json(), answer("a", 0)) == ({"followers": 0}, 422)
    assert steer(client, key, "/", question=question).json()["answers"] == {"1": 1, "2": 2}
    steer(client, key, None)
    assert steer(client, key, "/", question=question).json()["answers"] == {}


def test_only_the_secret_opens_or_steers_a_room(client):
    key, other = (client.get("/api/v1/room-key").json() for _ in range(2))
    assert client.get(f"/api/v1/rooms/{key['room']}/views").json()["code"] == "no_room"
    for _ in ("before it is open", "and after"):
        assert steer(client, key, "/", other["secret"]).json()["code"] == "not_presenter"
        assert client.put(f"/api/v1/rooms/{key['room']}", json={"view": "/"}).status_code == 403
        assert steer(client, key, "/").status_code == 200
    invitation = client.get(f"/api/v1/rooms/{key['room']}/invitation").json()
    assert (invitation["link"], invitation["local_only"]) == (f"http://localhost/join/{key['room']}", True)


@pytest.mark.parametrize(
    "view", ["//elsewhere.invalid", "http://elsewhere.invalid", "/../x", "/\\x", "/#" + "x" * 70_000]
)
def test_a_view_is_a_page_of_this_server(client, view):
    assert steer(client, client.get("/api/v1/room-key").json(), view).status_code == 422


def test_limits_heartbeats_and_slow_followers(monkeypatch):
    for name, value in {"MAX_ROOMS": 1, "MAX_FOLLOWERS": 1, "HEARTBEAT": 0.01}.items():
        monkeypatch.setattr(rooms, name, value)
    first, second, all = rooms.new_key(), rooms.new_key(), rooms.Rooms()

    async def lecture():
        all.steer(first.room, first.secret, "/")
        messages = all.follow(first.room)
        assert [await anext(messages), await anext(messages)] == [{"view": "/"}, {}]
        for step in range(5):
            all.steer(first.room, first.secret, f"/#{step}")
        assert await anext(messages) == {"view": "/#4"}
        with pytest.raises(BusyError, match="full"):
            all.follow(first.room)
        with pytest.raises(BusyError, match="under way"):
            all.steer(second.room, second.secret, "/")
        await messages.aclose()
        assert all.steer(second.room, second.secret, "/").view == "/"  # an empty room gives way

    asyncio.run(lecture())


def test_the_address_is_the_one_on_the_local_network(monkeypatch):
    found = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "eth0": "10.0.0.2", "wlan0": "192.168.1.5"}
    interfaces = {
        name: [SimpleNamespace(family=socket.AF_INET, address=each)] for name, each in found.items()
    }
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: {n: SimpleNamespace(isup=n != "eth0") for n in found})
    assert addresses("0.0.0.0") == ["192.168.1.5", "172.17.0.1"]
    with TestClient(create_app(Settings(classroom=True)), base_url="http://localhost:8000") as client:
        link = client.get("/api/v1/rooms/abcdefghij/invitation").json()["link"]
    assert link == "http://192.168.1.5:8000/join/abcdefghij"


def test_a_whole_class_is_served_from_one_run(monkeypatch):
    runs, run = [], engine.run
    monkeypatch.setattr(
        engine, "run", lambda model, input, earlier: runs.append(input.text) or run(model, input, earlier)
    )
    app = create_app(Settings(classroom=True, host="127.0.0.1", queue=2))
    texts = ["the trophy was big", "the box was small"]
    with TestClient(app, base_url="http://localhost") as client, ThreadPoolExecutor(20) as students:
        for text in texts:
            body = {"model": "tiny-encoder", "text": text}
            replies = list(students.map(lambda body: client.post("/api/v1/run", json=body), [body] * 60))
            assert {" ".join(token["label"] for token in each.json()["tokens"]) for each in replies} == {text}
    assert runs == texts


def test_shared_work_stops_with_its_last_listener_and_failures_are_not_kept():
    log = []

    async def slow(scope, receive, send):
        log.append((await receive())["body"])
        await send({"type": "http.response.start", "status": 200})
        if log[-1] == b"wait":
            log.append((await receive())["type"])
        await send({"type": "http.response.body", "body": b'{"error": "busy"}'})

    async def lecture():
        cache, scope = (
            ResponseCache(slow),
            {"type": "http", "method": "POST", "path": "/", "query_string": b""},
        )

        async def ask(body, leaves):
            inbox = asyncio.Queue()
            inbox.put_nowait({"type": "http.request", "body": body})
            asking = cache(scope | {"headers": [(b"content-length", b"4")]}, inbox.get, asyncio.Queue().put)
            leaves.append(lambda: inbox.put_nowait({"type": "http.disconnect"}))
            await asking

        leaves = []
        both = asyncio.gather(ask(b"wait", leaves), ask(b"wait", leaves))
        for leave in range(2):
            await asyncio.sleep(0.02)
            assert log == [b"wait"]
            leaves[leave]()
        await both
        await ask(b"fail", [])
        await ask(b"fail", [])
        assert log == [b"wait", "http.disconnect", b"fail", b"fail"]

    asyncio.run(lecture())
