"""New text to painted picture with all of GPT-2's heads available: Headscope against the other viewers."""

import json
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Error

from benchmarks.common import (
    GPT2,
    HERE,
    PAINTED,
    browser_page,
    fresh_text,
    peers,
    seconds,
    server,
    table,
    until_drawn,
)

ROUNDS = {13: 15, 64: 11, 256: 7, 512: 5, 1024: 5}
DRAWN = {"Inspectus": "rect.cell", "BertViz": "svg line", "CircuitsVis": "canvas"}
SCRIPTS = {
    "require": "requirejs/require.js",
    "d3": "d3/dist/d3.min.js",
    "jquery": "jquery/dist/jquery.min.js",
}
PATIENCE = 60  # seconds


class Headscope:
    def __init__(self, page, url):
        self.page, self._requests = page, []
        page.goto(f"{url}/#model={GPT2}&text=Hello")
        page.wait_for_selector("main[aria-busy=false]", timeout=600_000)
        page.on("requestfinished", lambda request: self._requests.append(request))

    def draw(self, text):
        self._requests.clear()
        # The event does not bubble, or the page would follow the typing and run before the clock starts.
        enter = "(field, value) => Object.assign(field, {value}).dispatchEvent(new Event('input'))"
        self.page.locator("textarea").first.evaluate(enter, text)
        wait_until_idle(self.page)
        return until_drawn(self.page, 'document.querySelector("textarea").form.requestSubmit()')

    def type_words(self, text):
        """Seconds from the space after each word to its picture."""
        self.draw((words := text.split())[0])
        for count in range(2, len(words) + 1):
            wait_until_idle(self.page)
            value = json.dumps(" ".join(words[:count]) + " ")
            field = f'Object.assign(document.querySelector("textarea"), {{value: {value}}})'
            space = 'new InputEvent("input", {data: " ", bubbles: true})'
            yield until_drawn(self.page, f"{field}.dispatchEvent({space})")
            assert self.page.locator(".sentence").inner_text().endswith(words[count - 1])

    def bytes_sent(self):
        return sum(request.sizes()["responseBodySize"] for request in self._requests)

    def change_head(self, head):
        wait_until_idle(self.page)
        menu = 'document.querySelectorAll(".stage select")[1]'
        return until_drawn(
            self.page, f"Object.assign({menu}, {{selectedIndex: {head}}}).dispatchEvent(new Event('change'))"
        )

    def put_away(self):
        wait_until_idle(self.page)


class Peer:
    """Its output goes into a frame of a page that is open already, as a notebook shows it."""

    def __init__(self, page, ask, name, folder):
        self.page, self._ask, self._name, self._file = page, ask, name, folder / f"{name}.html"
        page.set_default_timeout(PATIENCE * 1000)
        for script, path in SCRIPTS.items():
            page.route(
                f"https://*/**/{script}.min.js",
                lambda route, _, path=path: route.fulfill(path=HERE / ".peers/node_modules" / path),
            )
        (folder / "host.html").write_text("<iframe width=1400 height=860></iframe>")
        page.goto((folder / "host.html").as_uri())

    def draw(self, text):
        wait_until_idle(self.page)
        began = time.perf_counter()
        self._ask("page", self._name, text, str(self._file))
        self._show(self._file.as_uri())
        self.page.frames[1].wait_for_function(f"document.querySelector('{DRAWN[self._name]}')")
        self.page.frames[1].evaluate(PAINTED)
        return time.perf_counter() - began

    def bytes_sent(self):
        return self._file.stat().st_size

    def change_head(self, head):
        """Inspectus's."""
        wait_until_idle(self.page)
        return self.page.frames[1].evaluate(f"""async () => {{
            const began = performance.now();
            document.querySelectorAll(".dimension-values")[1].querySelectorAll(".value")[{head}].click();
            await {PAINTED};
            return (performance.now() - began) / 1000;
        }}""")

    def put_away(self):
        """Its garbage is collected now, and not during another's turn."""
        self._show("about:blank")
        self.page.request_gc()
        wait_until_idle(self.page)

    def _show(self, address):
        self.page.evaluate(f"""() => new Promise((done, fail) => {{
            Object.assign(document.querySelector("iframe"), {{src: {json.dumps(address)}, onload: () => done()}});
            setTimeout(fail, {PATIENCE * 1000});
        }})""")


def wait_until_idle(page):
    """Until the machine is idle again, so that nobody pays for clearing up after another."""
    for _ in range(50):
        psutil.cpu_percent()
        page.wait_for_timeout(200)
        if psutil.cpu_percent() < 8:
            return


def race(viewers):
    """The viewers take turns on the same texts. Returns times to draw, times to change head, and bytes."""
    draws, changes, sizes = defaultdict(list), {}, {}
    for viewer in viewers.values():
        viewer.draw(fresh_text(8))
        viewer.put_away()
    for tokens, rounds in ROUNDS.items():
        for turn in range(rounds):
            text = fresh_text(tokens)
            for name, viewer in list(viewers.items()):
                if sum(draws[name, tokens]) > (35 if name == "Inspectus" else 8) and name != "Headscope":
                    continue
                try:
                    draws[name, tokens].append(viewer.draw(text))
                except Error:
                    draws[name, tokens].append(float("inf"))
                    viewers.pop(name).page.close()
                    continue
                if turn == 1 and (name == "Headscope" or (name, tokens) == ("Inspectus", 256)):
                    sizes[name, tokens] = viewer.bytes_sent()
                    changes[name, tokens] = median(viewer.change_head(head) for head in range(9))
                viewer.put_away()
        for name in list(viewers):
            if median(draws[name, tokens]) > 6:  # the next length would take minutes and gigabytes
                viewers.pop(name).page.close()
    return {key: median(times) for key, times in draws.items()}, changes, sizes


def just_started(page):
    """The first text of each length on a new server, whose model has read only the page's opening text."""
    with server() as api:
        viewer, times = Headscope(page, api.url), {}
        for tokens in ROUNDS:
            viewer.put_away()
            times[tokens] = viewer.draw(fresh_text(tokens))
    return times


def main():
    with server() as api, browser_page() as page, peers() as ask, tempfile.TemporaryDirectory() as folder:
        api.fill_cache()
        new_page = partial(page.context.browser.new_page, viewport=page.viewport_size)
        others = {name: Peer(new_page(), ask, name, Path(folder)) for name in DRAWN}
        draws, changes, sizes = race({"Headscope": (own := Headscope(page, api.url)), **others})
        typing = median(own.type_words(fresh_text(30)))
        draws |= {("Just started", tokens): time for tokens, time in just_started(new_page()).items()}

    def cell(name, tokens):
        taken = draws.get((name, tokens))
        return "not run" if taken is None else seconds(taken) if taken < PATIENCE else f"over {PATIENCE} s"

    def lead(tokens, name="Headscope"):
        times = [draws[peer, tokens] for peer in DRAWN if draws.get((peer, tokens), PATIENCE) < PATIENCE]
        return f"{min(times) / draws[name, tokens]:.1f}×" if times else "–"

    rows = [[name, *(cell(name, tokens) for tokens in ROUNDS)] for name in ("Headscope", *DRAWN)]
    rows.append(["Lead over the fastest", *map(lead, ROUNDS)])
    rows.append(
        ["The same, just after the server starts", *(lead(tokens, "Just started") for tokens in ROUNDS)]
    )
    rows.append(["Headscope, changing head", *(seconds(changes["Headscope", tokens]) for tokens in ROUNDS)])
    table(["Tokens", *ROUNDS], rows)
    table(["Typing", ""], [["From each word of a sentence to its picture", seconds(typing)]])
    (our_bytes, their_bytes), (ours, theirs) = (
        (each["Headscope", 256], each["Inspectus", 256]) for each in (sizes, changes)
    )
    megabytes = (f"{size / 1e6:.3g} MB" for size in (our_bytes, their_bytes))
    table(
        ["At 256 tokens", "Headscope", "Inspectus", "Ratio"],
        [
            ["Bytes to the picture", *megabytes, f"{their_bytes / our_bytes:.0f}×"],
            ["Changing head", seconds(ours), seconds(theirs), f"{theirs / ours:.1f}×"],
        ],
    )
