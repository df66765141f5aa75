"""Many clients on loopback: every answer must equal its solo run, nobody may be starved, and memory is bounded."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles

import httpx
import numpy as np

from benchmarks.common import fresh_text, seconds, server, table, timed
from benchmarks.crowd import MEMORY, crowd
from tests.overload import CONNECTIONS, attempts
from tests.support import DISTILBERT, DISTILGPT2, PYTHIA, SMOL, T5, serving

REQUESTS = 10_000
CLIENTS = 60
MODEL_CACHE, TRACE_CACHE = 1.25, 0.125  # GiB; the Traces do not all fit, so they are evicted and run again
EDITS = [[], [], [{"type": "silence", "layer": 1}], [{"type": "mask", "shape": "window", "size": 2}]]
CALLS = [
    ("attention", {"layer": 1, "head": 1}, "weights"),
    ("attention", {"layer": 1, "rollout": True, "level": "word"}, "weights"),
    ("heads", {"metric": "previous_token"}, "scores"),
    ("explain", {"layer": 1, "query": 3}, "weights"),
]


def mixed(api):
    draw = random.Random(0)
    inputs = [
        {"model": model, "text": fresh_text(draw.randint(8, 32)), "edits": draw.choice(EDITS)}
        | ({"target": "Guten Tag"} if model == T5 else {})
        for model in (DISTILBERT, DISTILGPT2, T5, "tiny-encoder")
        for _ in range(50)
    ]
    questions = [(path, input | fields, field) for input in inputs for path, fields, field in CALLS]
    solo = [np.array(api(path, **body).json()[field]) for path, body, field in questions]
    outcomes, worst, sizes = Counter(), [0.0], []

    def ask(number):
        path, body, field = questions[number]
        began, response = time.perf_counter(), api.client.post(path, json=body)
        outcomes[response.status_code] += 1
        worst.append(np.abs(response.json()[field] - solo[number]).max())
        sizes.append(api.process.memory_info().rss / 2**30)
        return time.perf_counter() - began

    with ThreadPoolExecutor(CLIENTS) as clients:
        began = time.perf_counter()
        waits = list(clients.map(ask, [draw.randrange(len(questions)) for _ in range(REQUESTS)]))
    yield f"{REQUESTS:,} mixed requests from {CLIENTS} clients", seconds(time.perf_counter() - began)
    yield "Statuses", ", ".join(f"{count:,} × {status}" for status, count in outcomes.items())
    yield "Largest difference from the solo answer", f"{max(worst):.1e}"
    yield "Latency, 95th percentile", seconds(quantiles(waits, n=20)[-1])
    yield (
        "Server's memory after 2,000, 6,000 and 10,000",
        ", ".join(f"{sizes[at - 1]:.2f}" for at in (2000, 6000, REQUESTS)) + " GiB",
    )


def beside_long_jobs(api):
    def sixty():
        with ThreadPoolExecutor(CLIENTS) as clients:
            texts = [fresh_text(14) for _ in range(CLIENTS)]
            return timed(
                lambda: list(clients.map(lambda text: api("attention", model=DISTILGPT2, text=text), texts))
            )

    for model in (DISTILGPT2, SMOL, PYTHIA):
        api("run", model=model, text="Hello")
    yield "Sixty short requests, alone", seconds(sixty())
    long_jobs = {
        "an 8,000-token run": ("run", {"model": SMOL, "text": fresh_text(8000, SMOL)}),
        "a 1,000-token sweep": (
            "sweep",
            {"model": PYTHIA, "text": fresh_text(1000), "answer": "the", "rival": "a"},
        ),
        "a training run": ("train", {"steps": 5000}),
    }
    for name, (path, body) in long_jobs.items():
        with httpx.stream(
            "POST",
            f"{api.url}/api/v1/{path}",
            json=body,
            headers={"Accept": "application/x-ndjson"},
            timeout=120,
        ) as job:
            assert job.is_success, job.read()
            threading.Event().wait(2)
            yield f"Beside {name}", seconds(sixty())
        time.sleep(2)  # the abandoned job stops at its next layer


def refusals():
    with serving("--connections", str(CONNECTIONS)) as running:
        for limit, request, _ in attempts(running):
            began, response = time.perf_counter(), request()
            yield limit, response.status_code, seconds(time.perf_counter() - began)


def main():
    table(["Past the limit on", "Status", "Refused in"], refusals())
    with server("--model-cache", f"{MODEL_CACHE}GiB", "--trace-cache", f"{TRACE_CACHE}GiB") as api:
        table([f"With {MODEL_CACHE} GiB for models and {TRACE_CACHE} GiB for Traces", ""], mixed(api))
    with server() as api:
        table(["Fairness", ""], beside_long_jobs(api))
    with server("--memory", f"{MEMORY}GiB") as api:
        table([f"200 clients for five minutes, in {MEMORY} GiB", ""], crowd(api))
