"""Every feature on a small input and on one ten times larger, through each interface that has it."""

import io
import itertools
import json
import subprocess
import tempfile
import time
import wave
from functools import partial
from pathlib import Path
from statistics import median

from PIL import Image

import headscope
from benchmarks.common import PROSE, browser_page, fresh_text, go_to, seconds, server, table, timed
from headscope.model.core.media import Media
from tests.support import BERT, DISTILGPT2, HEADSCOPE, PYTHIA, ROBERTA, ROOT, SENTIMENT, SMOL, SMOLVLM

SIZES = (50, 500)
_serial = itertools.count()  # makes each picture and clip new to the caches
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


def photo(side):
    with Image.open(ROOT / "static/samples/cat.jpg") as cat:
        cat.resize((side * 4 // 3, side + next(_serial))).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def turns(pairs):
    return [{"role": role, "content": fresh_text(20)} for _ in range(pairs) for role in ("user", "assistant")]


def speech(times):
    samples = Media.of((ROOT / "static/samples/speech.mp3").read_bytes()).samples(16_000, 10**6)
    with wave.open(file := io.BytesIO(), "wb") as clip:
        clip.setparams((1, 2, 16_000, 0, "NONE", ""))
        clip.writeframes(samples[: 46_000 + next(_serial)].tobytes() * times)
    return file.getvalue()


class Interfaces:
    """Seconds for one job, given as the fields of its REST call. The command line's include its start."""

    def __init__(self, api, page, folder):
        self.api, self.page, self.folder = api, page, folder

    def rest(self, path, body):
        return timed(partial(self.api, path, **self._uploaded(body)))

    def by_link(self, path, body):
        self._open(path)
        return go_to(self.page, **self._uploaded(body))

    def by_form(self, path, fields, button, until="main[aria-busy=false]"):
        self._open(path)
        for label, value in fields.items():
            self.page.get_by_label(label, exact=True).fill(str(value))
        began = time.perf_counter()
        self.page.get_by_role("button", name=button, exact=True).click()
        self.page.wait_for_selector(until, timeout=600_000)
        return time.perf_counter() - began

    def command(self, *arguments):
        line = [HEADSCOPE, *map(str, arguments)]
        return timed(partial(subprocess.run, line, check=True, capture_output=True, cwd=self.folder))

    def file(self, text):
        (self.folder / "input.txt").write_text(text)
        return "input.txt"

    def _open(self, path):
        self.page.goto("about:blank")
        self.page.goto(self.api.url + path)
        self.page.wait_for_selector("main[aria-busy=false]", timeout=600_000)

    def _uploaded(self, body):
        if "media" not in body:
            return body
        return body | self.api.client.post("media", content=body["media"]).json()


def jobs(on):
    """Each with its two sizes, its input at a size, and its way through REST, page, Python and command line."""
    run, python = partial(on.rest, "run"), lambda body: timed(partial(headscope.run, **body))
    media = (run, lambda body: on.by_link("/media", body | {"tab": "picture"}), python, None)
    sentences = [each for each in PROSE.split(". ") if len(each) < 400]
    answers = ("--answer", "the", "--rival", "a")
    yield (
        "Sweep, 15 → 150 tokens",
        (15, 150),
        lambda size: {"model": DISTILGPT2, "text": fresh_text(size), "answer": "the", "rival": "a"},
        partial(on.rest, "sweep"),
        lambda body: on.by_link("/", body | {"tab": "test"}),
        lambda body: timed(lambda: headscope.run(body["text"], DISTILGPT2).sweep("the", "a")),
        lambda body: on.command("sweep", body["text"], "-m", DISTILGPT2, *answers),
    )
    yield (
        "Why, 30 → 300 tokens",
        (30, 300),
        lambda size: {"model": SENTIMENT, "text": fresh_text(size, SENTIMENT)},
        partial(on.rest, "attribute"),
        lambda body: on.by_link("/", body | {"tab": "why"}),
        lambda body: timed(lambda: headscope.run(**body).attribute()),
        lambda body: on.command("why", body["text"], "-m", SENTIMENT),
    )
    yield (
        "Contributions, 50 → 500 tokens",
        SIZES,
        lambda size: {"model": DISTILGPT2, "text": fresh_text(size)},
        partial(on.rest, "contributions"),
        lambda body: on.by_link("/", body | {"tab": "model"}),
        lambda body: timed(lambda: headscope.run(**body).contributions()),
        lambda body: on.command(
            "call", "contributions", *(f"{name}={value}" for name, value in body.items())
        ),
    )
    yield (
        "A chat's reply of 8 tokens, after 4 → 40 turns",
        (2, 20),
        lambda size: {
            "model": SMOL,
            "messages": turns(size),
            "text": "Go on.",
            "chat": True,
            "max_new_tokens": 8,
        },
        *(run, partial(on.by_link, "/"), python),
        lambda body: on.command(
            "show",
            "Go on.",
            "-m",
            SMOL,
            "--messages",
            on.file(json.dumps(body["messages"])),
            "--max-new-tokens",
            8,
        ),
    )
    window = [{"type": "mask", "shape": "window", "size": 4}]
    yield (
        "Edit of every layer, 50 → 500 tokens",
        SIZES,
        lambda size: {"model": ROBERTA, "text": fresh_text(size), "edits": window},
        *(run, partial(on.by_link, "/"), python, None),
    )
    yield (
        "Generation, 10 → 100 tokens",
        (10, 100),
        lambda size: {"model": PYTHIA, "text": fresh_text(9), "max_new_tokens": size},
        *(run, partial(on.by_link, "/"), python),
        lambda body: on.command(
            "show", body["text"], "-m", PYTHIA, "--max-new-tokens", body["max_new_tokens"]
        ),
    )
    question = {"question": "What is this about? It is about", "answer": "Python", "fact": 1}
    yield (
        "Long prompt, 150 → 1,500 tokens",
        (150, 1500),
        lambda size: question | {"text": fresh_text(size)},
        *(
            partial(on.rest, "long/read"),
            lambda body: on.by_link("/long", body | {"paint": "attention"}),
            None,
            None,
        ),
    )
    yield (
        "Scan, 50 → 500 sentences",
        SIZES,
        lambda size: {"model": BERT, "text": "\n".join(sentences[:size])},
        partial(on.rest, "scan"),
        lambda body: on.by_form("/corpus", {"Corpus, one text a line or a table": body["text"]}, "Scan"),
        lambda body: timed(headscope.scan, body["text"].splitlines(), BERT),
        lambda body: on.command("scan", on.file(body["text"])),
    )
    yield (
        "Training, 100 → 1,000 steps",
        (100, 1000),
        lambda size: {"steps": size},
        partial(on.rest, "train"),
        lambda body: on.by_form("/train", {"Steps": body["steps"]}, "Train", "[role=status]:text-is('Done')"),
        None,
        lambda body: on.command("train", "reverse", f"steps={body['steps']}"),
    )
    yield (
        "A lesson's worked example, 6 → 60 wide",
        (6, 60),
        lambda size: dict.fromkeys("qkv", [[0.5] * size] * size),
        *(partial(on.rest, "worked/dot-product"), None, None, None),
    )
    clip, picture = "openai/whisper-tiny", "facebook/dinov2-small"
    heard = {"tab": "clip", "kind": "cross", "layer": 3, "head": 2, "combine": "", "rollout": False}
    yield (
        "Clip, 3 → 29 s",
        (1, 10),
        lambda size: {"model": clip, "media": speech(size)},
        *(run, lambda body: on.by_link("/media", body | heard), python, None),
    )
    yield (
        "Picture, 1.2 → 12 megapixels",
        (950, 3000),
        lambda size: {"model": picture, "media": photo(size)},
        *media,
    )
    yield (
        "A question on such a picture",
        (950, 3000),
        lambda size: {"model": SMOLVLM, "media": photo(size), "text": "What is this?", "max_new_tokens": 8},
        *media,
    )
    yield (
        "One head of a new text, 50 → 500 tokens",
        SIZES,
        lambda size: {"model": ROBERTA, "text": fresh_text(size, ROBERTA)},
        *(partial(on.rest, "attention"), partial(on.by_link, "/"), python),
        lambda body: on.command("show", body["text"], "-m", ROBERTA),
    )


def through_each(on):
    for name, (small, large), make, *ways in jobs(on):
        # The first of the three loads the model.
        yield name, *(pair(way and [way(make(size)) for size in (small, small, large)][1:]) for way in ways)


def main():
    with server() as api, browser_page() as page, tempfile.TemporaryDirectory() as folder:
        table(["RoBERTa, 50 → 500 tokens", "REST", "Page", "Python"], views(api, page))
        on = Interfaces(api, page, Path(folder))
        table(["Job", "REST", "Page", "Python", "Command line"], through_each(on))
