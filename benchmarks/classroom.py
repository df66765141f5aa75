"""A class on loopback: what a first visit downloads, and how soon 300 followers have the lecturer's change.

A real browser joins first. The followers are plain connections
that hear the change and then repeat the calls which that browser made to draw it.
"""

import asyncio
import gzip
import json
import time
from statistics import quantiles
from urllib.parse import urlencode, urlsplit

import httpx
from playwright.sync_api import sync_playwright

from headscope.app.classroom.course import lessons
from tests.support import TROPHY, chromium, metric, serving

FOLLOWERS, CHANGES = 300, 10


class Connection:
    """Just enough HTTP. A full client would spend more of the shared processors than the server does."""

    async def open(self, port):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def chunks(self, method, path, body="", accept="*/*"):
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAccept: {accept}\r\n"
        head += "Content-Type: application/json\r\nAccept-Encoding: gzip\r\n" if body else ""
        self.writer.write(f"{head}Content-Length: {len(body.encode())}\r\n\r\n{body}".encode())
        status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        assert " 200 " in status, status
        if length := dict(line.split(": ", 1) for line in lines).get("content-length"):
            yield await self.reader.readexactly(int(length))
            return
        while size := int(await self.reader.readline(), 16):
            yield (await self.reader.readexactly(size + 2))[:-2]
        await self.reader.readline()


def first_visit(browser, url, room):
    """From the join link, with an empty cache: the bytes received, headers included, and the calls made."""
    page, requests = browser.new_page(viewport={"width": 390, "height": 844}), []
    page.on("request", lambda request: request.method == "POST" and requests.append(request))
    network, sizes = page.context.new_cdp_session(page), []
    network.send("Network.enable")
    network.on("Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"]))
    page.goto(f"{url}/join/{room}")
    page.wait_for_selector("main[aria-busy=false]", timeout=180_000)
    page.wait_for_timeout(300)
    calls = [(urlsplit(each.url).path, each.post_data, each.headers["accept"]) for each in requests]
    page.close()
    return sum(sizes), calls


async def lecture(port, room, show, calls):
    """For each change and follower, the seconds until it was heard and until its data had come."""
    arrivals, texts = asyncio.Queue(), {}

    async def follower():
        async for line in (await Connection().open(port)).chunks("GET", f"/api/v1/rooms/{room}/views"):
            if not (message := json.loads(line)):
                continue
            heard = time.perf_counter()
            if text := texts.get(message["view"]):
                connection = await Connection().open(port)
                for path, body, accept in calls:
                    chunks = [
                        each
                        async for each in connection.chunks("POST", path, body.replace(TROPHY, text), accept)
                    ]
                    reply = b"".join(chunks)
                    assert b'{"error"' not in (gzip.decompress(reply) if reply[:2] == b"\x1f\x8b" else reply)
                connection.writer.close()
            arrivals.put_nowait((heard, time.perf_counter()))

    async def everyone():
        return [await asyncio.wait_for(arrivals.get(), 60) for _ in range(FOLLOWERS)]

    async with asyncio.TaskGroup() as group:
        followers, delays = [group.create_task(follower()) for _ in range(FOLLOWERS)], []
        await everyone()
        for change in range(CHANGES):
            text = f"{TROPHY} {change}"
            texts[view := explorer_view(text)] = text
            began = time.perf_counter()
            await asyncio.to_thread(show, view)
            delays += [[moment - began for moment in each] for each in await everyone()]
            await asyncio.sleep(0.5)
        for each in followers:
            each.cancel()
    return delays


async def answering(url, key):
    """Seconds from the first of 300 answers, sent at once, until the lecturer's call counts all of them."""
    path, asking = f"/api/v1/rooms/{key['room']}", {"view": "/learn", "question": {"id": "q", "choices": 3}}

    async def answer(phone):
        body = json.dumps({"question": "q", "phone": str(phone), "choice": phone % 3})
        connection = await Connection().open(urlsplit(url).port)
        head = f"PUT {path}/answer HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        connection.writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        assert b" 204 " in await connection.reader.readline()
        connection.writer.close()

    async with httpx.AsyncClient(
        base_url=url, headers={"Authorization": f"Bearer {key['secret']}"}
    ) as lecturer:
        await lecturer.put(path, json=asking)
        began, phones = time.perf_counter(), asyncio.gather(*map(answer, range(FOLLOWERS)))
        while sum((await lecturer.put(path, json=asking)).json()["answers"].values()) < FOLLOWERS:
            await asyncio.sleep(0.4)  # as the lecturer's page does
        await phones
        return time.perf_counter() - began


def explorer_view(text):
    return f"/#{urlencode({'text': text})}"


def measure(url):
    client = httpx.Client(base_url=f"{url}/api/v1")
    key = client.get("room-key").json()

    def show(view):
        secret = {"Authorization": f"Bearer {key['secret']}"}
        client.put(f"rooms/{key['room']}", json={"view": view}, headers=secret).raise_for_status()

    views = {f"lesson {each.number}": f"/learn/{name}" for name, each in lessons().items()}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium(), args=["--disable-background-networking"]
        )
        for name, view in (views | {"the explorer": explorer_view(TROPHY)}).items():
            show(view)
            size, calls = first_visit(browser, url, key["room"])
            print(f"First visit to {name}: {size / 1000:.0f} kB")
    return lambda: asyncio.run(lecture(urlsplit(url).port, key["room"], show, calls))


def model_runs(url):
    return int(metric(url, 'headscope_cache_lookups_total{cache="traces",outcome="miss"}'))


def main():
    with serving("--classroom", "--host", "127.0.0.1") as server:
        follow = measure(server.url)
        before = model_runs(server.url)
        delays = follow()
        runs = model_runs(server.url) - before
        counted = asyncio.run(answering(server.url, httpx.get(f"{server.url}/api/v1/room-key").json()))
    print(f"{FOLLOWERS} answers at once are all counted after {counted:.2f} s")
    print(f"{FOLLOWERS} followers, {CHANGES} new sentences on BERT, {runs} model runs")
    for name, seconds in zip(("heard", "all its data received"), zip(*delays, strict=True), strict=True):
        cuts = quantiles(seconds, n=100)
        print(
            f"Change {name}: median {cuts[49]:.3f} s, 95th percentile {cuts[94]:.3f} s, slowest {max(seconds):.3f} s"
        )
