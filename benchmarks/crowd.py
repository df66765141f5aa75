"""Two hundred clients on loopback, each sending heavy work that no cache has seen, and one who types a sentence."""

import io
import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

import httpx
from PIL import Image

from benchmarks.common import PROSE, seconds
from headscope.model.examples.templates import Template, shipped
from tests.overload import VIT
from tests.support import DISTILGPT2

CLIENTS, SECONDS, MEMORY = 200, 300, 4  # GiB
PATIENCE = 900  # seconds, after which a request counts as lost
WORDS = PROSE.split()
_numbers = itertools.count()


def text_of(words):
    number = next(_numbers)
    return " ".join([str(number), *WORDS[(start := number * 37 % 20_000) : start + words]])


def picture(side, format):
    """A JPEG is noisy, so that its file is large too. A PNG is smooth, so that it may be sent at all."""
    grey = (
        Image.effect_noise((side, side), 20)
        if format == "JPEG"
        else Image.linear_gradient("L").resize((side, side))
    )
    grey.convert("RGB").save(file := io.BytesIO(), format)
    return file.getvalue()


def long_text(client, _pictures):
    return client.post("attention", json={"model": DISTILGPT2, "text": text_of(850), "truncate": True})


def attribution(client, _pictures):
    return client.post("attribute", json={"model": DISTILGPT2, "text": text_of(250)})


def indirect_objects(count):
    template = Template.parse(shipped("indirect-objects"), "").replace(count=count, seed=next(_numbers))
    return [each.model_dump(exclude_none=True) for each in template.examples()]


def circuit(client, _pictures):
    return client.post("circuit", json={"model": DISTILGPT2, "examples": indirect_objects(8)})


def large_picture(client, pictures):
    """Bytes after a picture's end make it another file."""
    upload = client.post("media", content=random.choice(pictures) + b"%d" % next(_numbers))
    return client.post("attention", json={"model": VIT, **upload.json()}) if upload.is_success else upload


KINDS = [long_text, attribution, circuit, large_picture]


def crowd(api, duration=SECONDS):
    pictures = [picture(8000, "PNG"), picture(5000, "JPEG")]
    api("run", model=DISTILGPT2, text="Hello")
    api("run", model=VIT, media="cat")
    answers, refusals, short, over = [], Counter(), [], threading.Event()

    def connected():
        return httpx.Client(base_url=api.client.base_url, timeout=PATIENCE, verify=False)

    def keep_asking(number):
        with connected() as client:
            for kind in itertools.islice(itertools.cycle(KINDS), number, None):
                if over.is_set():
                    return
                response = kind(client, pictures)
                if response.is_success:
                    answers.append((time.perf_counter(), kind))
                else:
                    wait = response.headers.get("Retry-After")
                    refusals[f"{response.status_code} {'with Retry-After' if wait else response.text}"] += 1
                    time.sleep(float(wait or 1))

    with ThreadPoolExecutor(CLIENTS) as pool, connected() as client:
        began, clients = time.perf_counter(), [pool.submit(keep_asking, each) for each in range(CLIENTS)]
        try:
            while (asked := time.perf_counter()) < began + duration:
                client.post("attention", json={"model": DISTILGPT2, "text": text_of(10)}).raise_for_status()
                short.append(time.perf_counter() - asked)
                time.sleep(0.5)
        finally:
            over.set()
        for each in clients:
            each.result()

    times, kinds = zip(*answers, strict=True)
    yield "Server's peak", f"{api.peak_gib():.2f} GiB ({api.peak_gib() / MEMORY:.2f}× the budget)"
    yield "Answers", ", ".join(f"{kinds.count(kind)} {kind.__name__.replace('_', ' ')}s" for kind in KINDS)
    yield "Refusals", ", ".join(f"{count:,} × {how}" for how, count in refusals.items()) or "none"
    yield (
        "Longest time without an answer",
        seconds(max(b - a for a, b in itertools.pairwise([began, *times]))),
    )
    yield "From the last request to the last answer", seconds(times[-1] - began - duration)
    yield (
        f"One sentence, {len(short)} times: median and 95th percentile",
        f"{seconds(median(short))}, {seconds(quantiles(short, n=20)[-1])}",
    )
