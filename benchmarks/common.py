import itertools
import json
import os
import pydoc_data.topics
import re
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import httpx
import psutil
import transformers
from playwright.sync_api import sync_playwright

from tests.support import chromium, serving

HERE = Path(__file__).parent
GPT2 = "openai-community/gpt2"

# Python's own reference manual: real prose that is on every machine, and that nothing here was tuned on.
PROSE = " ".join(re.findall(r"[A-Za-z]+[.,]?(?=\s)", " ".join(pydoc_data.topics.topics.values())))
_starts = itertools.count()

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@cache
def tokenizer(model):
    return transformers.AutoTokenizer.from_pretrained(model)


def fresh_text(tokens, model=GPT2):
    """A text of that many tokens that no cache has seen."""
    start = PROSE.index(" ", next(_starts) * 97 % 150_000) + 1
    words, own = PROSE[start : start + 9 * tokens + 40], tokenizer(model)
    spans = own(words, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    return words[: spans[tokens - own.num_special_tokens_to_add() - 1][1]]


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def side_by_side(works, make_input, repeats):
    """Medians of several contestants, who take turns on the same inputs after one to warm up."""
    times = [[] for _ in works]
    for _ in range(repeats + 1):
        given = make_input()
        for own, work in zip(times, works, strict=True):
            time.sleep(0.05)  # the last contestant's threads spin for a while after they finish
            own.append(timed(work, given))
    return [statistics.median(own[1:]) for own in times]


def seconds(value):
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s" if value > 10 else f"{value:.2f} s"


def table(header, rows):
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


class Api:
    def __init__(self, server):
        self.url, self.process = server.url, psutil.Process(server.process.pid)
        self.client = httpx.Client(base_url=f"{server.url}/api/v1/", timeout=900, limits=httpx.Limits())

    def __call__(self, path, **body):
        response = self.client.post(path, json=body)
        assert response.is_success, response.text
        return response

    def fill_cache(self):
        """As on a server in use, whose new Traces take the memory of old ones. Returns a run's time until then."""
        self("run", model=GPT2, text="Hello")
        texts = [fresh_text(256) for _ in range(80)]
        return statistics.median(timed(partial(self, "attention", model=GPT2, text=text)) for text in texts)

    def peak_gib(self):
        """Linux keeps the peak; elsewhere this is the present size."""
        status = Path(f"/proc/{self.process.pid}/status")
        peak = status.exists() and re.search(r"VmHWM:\s+(\d+)", status.read_text())
        return (int(peak[1]) * 1024 if peak else self.process.memory_info().rss) / 2**30


@contextmanager
def server(*options):
    with serving(*options) as running:
        api = Api(running)
        with api.client:
            yield api


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium(), args=["--disable-background-networking"]
        )
        yield browser.new_page(viewport={"width": 1440, "height": 900})


PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def until_drawn(page, action):
    """Seconds in the browser from a script's action until the page is no longer busy and has painted."""
    return page.evaluate(f"""async () => {{
        const [began, main] = [performance.now(), document.querySelector("main")];
        {action};
        await new Promise((done) => setTimeout(done));
        while (main.ariaBusy === "true")
            await new Promise((done) => new MutationObserver((_, watch) => done(watch.disconnect()))
                .observe(main, {{attributeFilter: ["aria-busy"]}}));
        await {PAINTED};
        if (document.querySelector("[role=alert]")) throw new Error(document.querySelector("[role=alert]").innerText);
        return (performance.now() - began) / 1000;
    }}""")


def go_to(page, **changes):
    fields = json.dumps(
        {name: value if isinstance(value, str) else json.dumps(value) for name, value in changes.items()}
    )
    present = "Object.fromEntries(new URLSearchParams(location.hash.slice(1)))"
    return until_drawn(page, f"location.hash = new URLSearchParams({{...{present}, ...{fields}}})")


@contextmanager
def peers(*, older_lens=False):
    """`ask(job, …)` runs a job of peer.py in the peers' own environment, which is installed on first use."""
    home = HERE / ".peers"
    if not (home / "node_modules").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "-r", HERE / "peers.txt"], check=True)
        # What BertViz fetches from a CDN. Its jQuery 2.0.0 is not on npm; 2.1.0 is the nearest.
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", home, "requirejs@2.3.6", "d3@5.7.0", "jquery@2.1.0"],
            check=True,
        )
    if not (older := home / "older").exists():  # auto-circuit cannot import today's TransformerLens
        packages = ["transformer-lens==2.18.0", "better-abc", "fancy-einsum"]
        subprocess.run(
            [home / "bin/pip", "install", "--quiet", "--no-deps", "--target", older, *packages], check=True
        )
    env = os.environ | ({"PYTHONPATH": str(older)} if older_lens else {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([home / "bin/python", HERE / "peer.py"], text=True, env=env, **pipes) as process:

        def ask(*job):
            print(json.dumps(job), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask
