"""A large model in 16 bits, and what Why finds in a picture."""

import io
import tempfile
from pathlib import Path
from random import Random
from statistics import mean, median

import torch
import transformers
from PIL import Image, ImageDraw

import headscope
from benchmarks.common import fresh_text, seconds, server, table, timed, tokenizer
from tests.support import SMOL, SMOLVLM

PICTURES, COVERED = 6, 10


def save_large(folder):
    """Random weights in the sizes of Llama 3.2 3B, stored in bfloat16."""
    sizes = {"hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 28, "vocab_size": 128_256}
    config = transformers.LlamaConfig(
        **sizes, num_attention_heads=24, num_key_value_heads=8, tie_word_embeddings=True
    )
    with torch.device("meta"):
        network = transformers.LlamaForCausalLM._from_config(config, dtype=torch.bfloat16)
    network.to_empty(device="cpu").requires_grad_(False).tie_weights()
    drawn = (0.02 * torch.randn(1 << 20)).bfloat16()  # drawing three billion numbers would take minutes
    for weight in network.parameters():
        for part in weight.view(-1).split(len(drawn) - 1):
            part.copy_(drawn[: len(part)] if weight.ndim > 1 else 1)
    network.save_pretrained(folder)
    tokenizer(SMOL).save_pretrained(folder)


def large():
    with tempfile.TemporaryDirectory() as parent:
        save_large(folder := Path(parent) / "large")
        with server("--model", str(folder)) as api:
            jobs = {
                "Loading, with its checks, and a first answer": {"text": "Hello"},
                "A new text of 64 tokens": {"text": fresh_text(64, SMOL)},
                "Eight generated tokens": {"text": "Birds", "max_new_tokens": 8},
            }
            for name, input in jobs.items():
                yield name, seconds(timed(lambda input=input: api("run", model="large", **input)))
            yield "Server's peak", f"{api.peak_gib():.2f} GiB"


def shapes(seed):
    """A circle and a triangle, each of its own colour."""
    random, image = Random(seed), Image.new("RGB", (512, 512), "white")
    (x, y), (u, v) = random.sample([(x, y) for x in (20, 190, 360) for y in (20, 190, 360)], 2)
    first, second = random.sample(["red", "blue", "green", "yellow"], 2)
    ImageDraw.Draw(image).ellipse((x, y, x + 130, y + 130), first)
    ImageDraw.Draw(image).polygon([(u, v + 130), (u + 65, v), (u + 130, v + 130)], second)
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def covering(seed):
    """The falls in log-odds without each method's top patches, and the times to the reply and to the scores."""
    found = []
    asked = {
        "text": "What color is the circle? Answer with one word.",
        "media": shapes(seed),
        "max_new_tokens": 1,
    }
    times = [timed(lambda: found.append(headscope.run(model=SMOLVLM, **asked)))]
    times.append(timed(lambda: found.append(found[0].attribute(deletions=0))))
    trace, why = found
    patches = range(len(why.sources))
    by_attention = sorted(patches, key=lambda index: -why.sources[index].attention)
    orders = (why.order, by_attention, Random(seed).sample(patches, COVERED))
    return [*(why.value - trace.without(sources=order[:COVERED]).value for order in orders), *times]


def main():
    table(["3.2 billion parameters in bfloat16", ""], large())
    *falls, replying, scoring = zip(*map(covering, range(100, 100 + PICTURES)), strict=True)
    rows = (
        [name, f"{mean(own):.1f}", f"{min(own):.1f} to {max(own):.1f}"]
        for name, own in zip(("Headscope", "Mean attention", "Chance"), falls, strict=True)
    )
    table(
        [f"SmolVLM, {PICTURES} drawings", f"Fall in log-odds without the top {COVERED} patches", "Range"],
        rows,
    )
    print(
        f"A picture's first token takes {seconds(median(replying))}, and its scores {seconds(median(scoring))}."
    )
