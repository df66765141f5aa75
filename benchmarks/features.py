"""Every feature on a small input and on one ten times larger, through REST and the page."""

import io
import subprocess
import tempfile
import wave
from pathlib import Path
from statistics import median

from PIL import Image

import headscope
from benchmarks.common import PROSE, browser_page, fresh_text, go_to, seconds, server, table, timed
from headscope.model.media.files import Media
from tests.support import DISTILGPT2, HEADSCOPE, ROBERTA, ROOT

SIZES = (50, 500)
VIEWS = {  # REST call and fields, page state, Python call
    "Overview": ("overview", {}, None, None),
    "Word level": ("attention", {"level": "word"}, {"level": "word"}, lambda t: t.attention(5, level="word")),
    "Mean of a layer": (
        "attention",
        {"combine": "mean"},
        {"combine": "mean"},
        lambda t: t.attention(5, combine="mean"),
    ),
    "Value weighting": (
        "attention",
        {"weighting": "value"},
        {"weighting": "value"},
        lambda t: t.attention(5, weighting="value"),
    ),
    "Rollout": (
        "attention",
        {"layer": 8, "rollout": True},
        {"rollout": True},
        lambda t: t.attention(8, rollout=True),
    ),
    "Roles": ("heads", {"metric": "entropy"}, {"role": "entropy"}, lambda t: t.heads(metric="entropy")),
    "Arithmetic": ("explain", {"query": 9}, {"tab": "arithmetic"}, lambda t: t.explain(5, 1, 9)),
    "Positions": ("positions", {}, {"tab": "positions"}, lambda t: t.positions()),
    "Lines": (None, {}, {"tab": "lines"}, None),
    "Compare": (
        "compare",
        {"other": {"layer": 2}, "query": 9},
        {"tab": "compare", "other_text": ""},
        lambda t: t.compare(t, query=9),
    ),
    "CSV export": ("attention", {"format": "csv"}, None, None),
    "Figure": (None, {}, None, lambda t: t.figure(5, 1)),
}
PLAIN = {
    "level": "token",
    "combine": "",
    "weighting": "attention",
    "rollout": False,
    "role": "",
    "tab": "heatmap",
}


def pair(times):
    return " → ".join(map(seconds, times)) if times else "–"


def views(api, page):
    texts = [fresh_text(size, ROBERTA) for size in SIZES]
    traces = [headscope.run(text, ROBERTA) for text in texts]
    page.goto(f"{api.url}/#model={ROBERTA}&text=Hello")
    page.wait_for_selector("main[aria-busy=false]", timeout=600_000)

    def in_page(text, state):
        go_to(page, text=text, **PLAIN)
        return go_to(
            page, **state | ({"other_text": text.replace(" ", " big ", 1)} if "other_text" in state else {})
        )

    for name, (path, fields, state, call) in VIEWS.items():
        rest = path and [
            median(
                timed(lambda t=text, p=path, f=fields: api(p, model=ROBERTA, text=t, **f)) for _ in range(3)
            )
            for text in texts
        ]
        python = call and [median(timed(call, trace) for _ in range(3)) for trace in traces]
        yield name, pair(rest), pair(state and [in_page(text, state) for text in texts]), pair(python)
    with tempfile.TemporaryDirectory() as folder:
        yield (
            "Saved HTML",
            "–",
            "–",
            pair([timed(trace.save_html, Path(folder) / "a.html") for trace in traces]),
        )


def jobs(api):
    def rest(path, bodies):
        api(
            path, **bodies[0] | ({"text": bodies[0]["text"] + " ."} if "text" in bodies[0] else {})
        )  # loads the model
        return pair([timed(lambda body=body: api(path, **body)) for body in bodies])

    def command(*arguments):
        return timed(
            lambda: subprocess.run([HEADSCOPE, *map(str, arguments)], check=True, capture_output=True)
        )

    def photo(side):
        with Image.open(ROOT / "static/samples/cat.jpg") as cat:
            cat.resize((side * 4 // 3, side)).save(file := io.BytesIO(), "JPEG")
        return {
            "model": "dinov2-small",
            "media": api.client.post("media", content=file.getvalue()).json()["media"],
        }

    def speech(times):
        samples = Media.of((ROOT / "static/samples/speech.mp3").read_bytes()).samples(16_000, 10**6)
        with wave.open(file := io.BytesIO(), "wb") as clip:
            clip.setparams((1, 2, 16_000, 0, "NONE", ""))
            clip.writeframes(samples[:46_000].tobytes() * times)
        return {
            "model": "whisper-tiny",
            "media": api.client.post("media", content=file.getvalue()).json()["media"],
        }

    contest = {"model": DISTILGPT2, "answer": "the", "rival": "a"}
    yield (
        "Sweep, 15 → 150 tokens",
        rest("sweep", [contest | {"text": fresh_text(size)} for size in (15, 150)]),
    )
    edit = {"model": ROBERTA, "edits": [{"type": "mask", "shape": "window", "size": 4}]}
    yield (
        "Edit of every layer, 50 → 500 tokens",
        rest("run", [edit | {"text": fresh_text(size)} for size in SIZES]),
    )
    yield (
        "Generation, 10 → 100 tokens",
        rest("run", [{"model": "pythia-70m", "text": fresh_text(9), "max_new_tokens": n} for n in (10, 100)]),
    )
    question = {"question": "What is this about? It is about", "answer": "Python", "fact": 1}
    yield (
        "Long prompt, 150 → 1,500 tokens",
        rest("long/read", [question | {"text": fresh_text(n)} for n in (150, 1500)]),
    )
    sentences = [each for each in PROSE.split(". ") if len(each) < 400]
    corpora = ["\n".join(sentences[:count]) for count in (50, 500)]
    yield (
        "Scan, 50 → 500 sentences",
        rest("scan", [{"model": DISTILGPT2, "text": corpus} for corpus in corpora]),
    )
    yield "Training, 100 → 1,000 steps", rest("train", [{"steps": steps} for steps in (100, 1000)])
    matrices = [dict.fromkeys("qkv", [[0.5] * size] * size) for size in (6, 60)]
    yield "A lesson's worked example, 6 → 60 wide", rest("worked/dot-product", matrices)
    api("run", model="whisper-tiny", media="speech")
    yield "Clip, 3 → 29 s", pair([timed(lambda body: api("run", **body), speech(times)) for times in (1, 10)])
    api("run", **photo(300))
    yield (
        "Picture, 1.2 → 12 megapixels",
        pair([timed(lambda body: api("run", **body), photo(side)) for side in (950, 3000)]),
    )
    yield (
        "`headscope show`, 50 → 500 tokens",
        pair([command("show", fresh_text(size, ROBERTA), "-m", ROBERTA) for size in SIZES]),
    )


def main():
    with server() as api:
        with browser_page() as page:
            table(["RoBERTa, 50 → 500 tokens", "REST", "Page", "Python"], views(api, page))
        table(["Job", "Time"], jobs(api))
