import json
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from support import ROOT, caller, chromium

FLAGS = [
    "--disable-background-networking",
    "--disable-gpu",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    # No skip: without a browser these tests fail. `./run test` installs one.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=FLAGS)


@pytest.fixture(scope="module")
def api(server):
    """The server that the pages use."""
    with httpx.Client(base_url=server.url, timeout=300) as client:
        yield caller(client)


class Visit:
    """A Playwright page, with the few things that these tests keep asking of it."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def idle(self):
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        expect(self.page.locator("main")).not_to_have_attribute("aria-busy", "true", timeout=180_000)
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        return self

    def press_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        return self.idle()

    @property
    def link(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("() => location.href")).fragment))

    def plotted(self, selector="plot-figure"):
        """The last trace of a Plotly figure, with the labels of its axes."""
        return self.page.locator(f"{selector} > div").first.evaluate(
            """plot => ({...plot.data.at(-1), xLabels: Object.values(plot.layout.xaxis.labelalias ?? {}),
                         yLabels: Object.values(plot.layout.yaxis.labelalias ?? {})})"""
        )

    def serious_violations(self):
        self.page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())
        found = self.page.evaluate("() => axe.run({resultTypes: ['violations']})")["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        return [(each["id"], [node["html"][:200] for node in each["nodes"][:3]]) for each in serious]

    def overflows(self):
        return self.page.evaluate(
            "() => document.documentElement.scrollWidth > document.documentElement.clientWidth"
        )


@pytest.fixture
def visit(browser, server):
    """`visit(path, **state)` opens a page. A script error, a policy breach or another host fails the test."""
    contexts, faults = [], []

    def open_page(path="/", *, phone=False, dark=False, wait=True, url=server.url, **state):
        context = browser.new_context(
            viewport={"width": 390, "height": 844} if phone else {"width": 1440, "height": 900},
            has_touch=phone,
            is_mobile=phone,
            color_scheme="dark" if dark else "light",
            permissions=["clipboard-read", "clipboard-write"],
        )
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or faults.append(sent.url)
        )
        fields = {
            name: value if isinstance(value, str) else json.dumps(value) for name, value in state.items()
        }
        page.goto(url + path + (f"#{urlencode(fields)}" if fields else ""))
        return Visit(page).idle() if wait else Visit(page)

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
