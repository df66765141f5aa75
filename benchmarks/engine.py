"""Headscope's engine against stock transformers, and its sweep against TransformerLens."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from unittest.mock import patch

import httpx
import numpy as np
import torch
from transformers import AutoModel, AutoModelForCausalLM

import headscope
from benchmarks.common import (
    GPT2,
    PROSE,
    fresh_text,
    peers,
    seconds,
    server,
    side_by_side,
    table,
    timed,
    tokenizer,
)
from headscope.model.core.inputs import Input
from headscope.model.loading import onednn
from headscope.model.loading.load import load
from headscope.model.running.run import run
from tests.support import BERT, HEADSCOPE, MARY, MARY_TWICE, MODERNBERT, serving


def ids(text, model=GPT2):
    return tokenizer(model)(text, return_tensors="pt").input_ids


def new_text(api, model, lengths):
    """The stock passes leave out the language-model head, as the quickest way to the weights would."""
    eager, fused = (AutoModel.from_pretrained(model, attn_implementation=each) for each in ("eager", "sdpa"))
    for tokens in lengths:
        stock, plain, rest, python = side_by_side(
            [
                lambda text: eager(ids(text, model), output_attentions=True),
                lambda text: fused(ids(text, model)),
                lambda text: api("attention", model=model, text=text, layer=5, head=1),
                lambda text: headscope.run(text, model).attention(5, 1),
            ],
            lambda tokens=tokens: fresh_text(tokens, model),
            21 if tokens < 256 else 9 if tokens < 512 else 5,
        )
        ours = (f"{seconds(each)} ({stock / each:.1f}×)" for each in (rest, python))
        yield model.split("/")[1], tokens, seconds(stock), seconds(plain), *ours


def jobs(api):
    eager = AutoModel.from_pretrained(GPT2, attn_implementation="eager")
    with ThreadPoolExecutor(60) as students:
        yield (
            "Sixty sentences at once, against a stock loop",
            side_by_side(
                [
                    lambda texts: list(
                        students.map(lambda text: api("attention", model=GPT2, text=text), texts)
                    ),
                    lambda texts: [eager(ids(text), output_attentions=True) for text in texts],
                ],
                lambda: [fresh_text(10 + number % 11) for number in range(60)],
                3,
            ),
        )
    writer = AutoModelForCausalLM.from_pretrained(GPT2)
    yield (
        "64 new tokens with capture, against stock `generate` without",
        side_by_side(
            [
                lambda text: api("run", model=GPT2, text=text, max_new_tokens=64),
                lambda text: writer.generate(ids(text), max_new_tokens=64, do_sample=False),
            ],
            lambda: fresh_text(16),
            3,
        ),
    )
    bert = AutoModel.from_pretrained(BERT, attn_implementation="eager")
    sentences = [each for each in PROSE.split(". ") if len(each) < 400][:500]
    yield (
        "Scanning 500 sentences, against an eager loop that measures nothing",
        side_by_side(
            [
                lambda texts: headscope.scan(texts, BERT),
                lambda texts: [bert(ids(text, BERT), output_attentions=True) and None for text in texts],
            ],
            lambda: sentences,
            1,
        ),
    )
    with peers() as ask:
        ask("warm")
        effects = []
        body = {
            "model": GPT2,
            "text": MARY,
            "corrupted_text": MARY_TWICE,
            "answer": " Mary",
            "rival": " John",
        }
        theirs = timed(lambda: effects.append(ask("patch", MARY, MARY_TWICE, " Mary", " John")))
    own = median(
        timed(lambda: effects.append(api("sweep", method="patch", **body).json()["effects"]))
        for _ in range(5)
    )
    np.testing.assert_allclose(effects[0], effects[1], atol=1e-3)
    yield "Patching all 144 heads, against TransformerLens (same values)", (own, theirs)


def without_onednn():
    """As on a processor where oneDNN does not help. On such a one, the first table already says this."""
    if not onednn.is_faster():
        return
    with patch.object(onednn, "is_faster", lambda: False):
        own = load(GPT2)
    eager = AutoModel.from_pretrained(GPT2, attn_implementation="eager")
    works = [
        lambda text: run(own, Input(text=text)).attention(5, 1),
        lambda text: eager(ids(text), output_attentions=True),
    ]
    for tokens in (13, 64, 256):
        yield (
            f"Python at {tokens} tokens without oneDNN, against stock eager",
            side_by_side(works, partial(fresh_text, tokens), 11),
        )


def edits(api):
    """Against the same text's first run."""
    for layer in (2, 6, 10):
        edit = [{"type": "silence", "layer": layer, "head": 1}]
        works = [
            lambda text: api("attention", model=GPT2, text=text, size=32),
            lambda text, edit=edit: api("attention", model=GPT2, text=text, size=32, edits=edit),
        ]
        first, edited = side_by_side(works, lambda: fresh_text(512), 3)
        yield f"An edit in layer {layer} of 12, at 512 tokens, against the first run", (edited, first)


def commands(api):
    show = [HEADSCOPE, "show", MARY, "--model", GPT2, "--head", "9.9", "--query", "-1"]
    lines = [[sys.executable, "-c", "import torch"], show, [*show, "--server", api.url]]
    importing, *times = side_by_side(
        [lambda _, line=line: subprocess.check_output(line) for line in lines], list, 3
    )
    for name, time_taken in zip(("", " --server"), times, strict=True):
        yield f"`headscope show{name}`, against importing torch", (time_taken, importing)


def first_page():
    began = time.perf_counter()
    with serving() as running:
        httpx.get(running.url).raise_for_status()
        return time.perf_counter() - began


@torch.inference_mode()
def main():
    with server() as api:
        filling = api.fill_cache()
        rows = [
            *new_text(api, GPT2, (13, 64, 256, 512, 1024)),
            *new_text(api, BERT, (13, 64, 256, 512)),
            *new_text(api, MODERNBERT, (13, 256)),
        ]
        table(
            ["Model", "Tokens", "Stock eager", "Stock fused, no weights", "REST `/attention`", "Python"], rows
        )
        rows = (
            [job, seconds(own), seconds(other), f"{other / own:.2f}×"]
            for job, (own, other) in (*jobs(api), *edits(api), *commands(api), *without_onednn())
        )
        table(["Job", "Headscope", "Other", "Ratio"], rows)
    with server() as api:
        loading = timed(lambda: api("run", model=GPT2, text="Hello"))
    helping = median(timed(subprocess.check_output, [HEADSCOPE, "--help"]) for _ in range(5))
    table(
        ["Start-up", ""],
        [
            ["`headscope serve` to the page shell", seconds(median(first_page() for _ in range(5)))],
            ["First answer from GPT-2, on disk", seconds(loading)],
            ["REST at 256 tokens while the Trace cache is first filling", seconds(filling)],
            ["`headscope --help`", seconds(helping)],
        ],
    )
