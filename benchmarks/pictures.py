"""New text to painted picture with all of GPT-2's heads available: Headscope against the other viewers."""

import json
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Error

from benchmarks.common import (
    GPT2,
    HERE,
    PAINTED,
    browser_page,
    fresh_text,
    go_to,
    peers,
    seconds,
    server,
    table,
    until_drawn,
)

LENGTHS = (13, 64, 256, 512, 1024)
DRAWN = {"Inspectus": "rect.cell", "BertViz": "svg line", "CircuitsVis": "canvas"}
SHOW = """(src) => new Promise((done, fail) => {
    Object.assign(document.querySelector("iframe"), {src, onload: () => done()});
    setTimeout(fail, 60_000);
})"""
PATIENCE = 60  # seconds
SCRIPTS = {
    "require": "requirejs/require.js",
    "d3": "d3/dist/d3.min.js",
    "jquery": "jquery/dist/jquery.min.js",
}


def ours():
    """For each length: seconds to the picture, its bytes, and seconds to change head."""
    results = {}
    with server() as api, browser_page() as page:
        page.goto(f"{api.url}/#model={GPT2}&text=Hello")
        page.wait_for_selector("main[aria-busy=false]", timeout=600_000)
        type_in = """const box = document.querySelector("textarea"); box.value = {};
                     box.dispatchEvent(new Event("input")); await 0; box.form.requestSubmit()"""
        sizes = []
        page.on("requestfinished", sizes.append)
        for tokens in LENGTHS:
            times = []
            for _ in range(6 if tokens < 1024 else 4):
                sizes.clear()
                times.append(until_drawn(page, type_in.format(json.dumps(fresh_text(tokens)))))
            page.wait_for_timeout(100)
            sent = sum(request.sizes()["responseBodySize"] for request in sizes)
            results[tokens] = (
                median(times[1:]),
                sent,
                median(go_to(page, layer=5, head=head) for head in range(7)),
            )
            go_to(page, layer=8, head=10)
    return results


def theirs(ask, viewer, file):
    results = {}
    with browser_page() as page:
        page.set_default_timeout(PATIENCE * 1000)
        for name, path in SCRIPTS.items():
            page.route(
                f"https://*/**/{name}.min.js",
                lambda route, _, path=path: route.fulfill(path=HERE / ".peers/node_modules" / path),
            )

        def draw():
            """Into a frame of a page that is open already, as a notebook shows it."""
            page.evaluate(SHOW, file.as_uri())
            page.frames[1].wait_for_function(f"document.querySelector('{DRAWN[viewer]}')")
            page.frames[1].evaluate(PAINTED)

        file.with_name("host.html").write_text("<iframe width=1400 height=860></iframe>")
        page.goto(file.with_name("host.html").as_uri())
        ask("page", viewer, fresh_text(8), str(file))
        for tokens in LENGTHS:
            times = []
            try:
                while len(times) < 5 and sum(times) < 8:
                    page.evaluate(SHOW, "about:blank")
                    began = time.perf_counter()
                    size = ask("page", viewer, fresh_text(tokens), str(file))
                    draw()
                    times.append(time.perf_counter() - began)
            except Error:
                results[tokens] = None
                break
            results[tokens] = (
                median(times),
                size,
                change_head(page.frames[1]) if viewer == "Inspectus" and tokens == 256 else None,
            )
            if times[-1] > PATIENCE / 6:  # the next length would take minutes and gigabytes
                break
    return results


def change_head(page):
    click = """async (head) => {
        const began = performance.now();
        document.querySelectorAll(".dimension-values")[1].querySelectorAll(".value")[head].click();
        await %s;
        return (performance.now() - began) / 1000;
    }"""
    return median(page.evaluate(click % PAINTED, head) for head in range(3))


def main():
    own = ours()
    with peers() as ask, tempfile.TemporaryDirectory() as folder:
        others = {viewer: theirs(ask, viewer, Path(folder) / "page.html") for viewer in DRAWN}

    def cell(results, tokens):
        return (
            "not run"
            if tokens not in results
            else seconds(results[tokens][0])
            if results[tokens]
            else "failed or over 60 s"
        )

    def lead(tokens):
        times = [results[tokens][0] for results in others.values() if results.get(tokens)]
        return f"{min(times) / own[tokens][0]:.1f}×" if times else "–"

    rows = [
        [name, *(cell(results, tokens) for tokens in LENGTHS)]
        for name, results in ({"Headscope": own} | others).items()
    ]
    rows.append(["Lead over the fastest", *map(lead, LENGTHS)])
    rows.append(["Headscope, changing head", *(seconds(own[tokens][2]) for tokens in LENGTHS)])
    table(["Tokens", *LENGTHS], rows)
    (_, our_bytes, our_change), (_, their_bytes, their_change) = own[256], others["Inspectus"][256]
    table(
        ["At 256 tokens", "Headscope", "Inspectus", "Ratio"],
        [
            [
                "Bytes to the picture",
                f"{our_bytes / 1e3:.0f} kB",
                f"{their_bytes / 1e6:.1f} MB",
                f"{their_bytes / our_bytes:.0f}×",
            ],
            [
                "Changing head",
                seconds(our_change),
                seconds(their_change),
                f"{their_change / our_change:.1f}×",
            ],
        ],
    )
