"""The trained models that come in the package. `headscope train` makes each again from its recipe."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from headscope.model.builtin import files
from headscope.model.builtin.recipe import Recipe
from headscope.model.builtin.served import Builtin


class Shipped(NamedTuple):
    title: str
    description: str
    recipe: Recipe


FALLBACK = "tiny-encoder"  # what the page opens on until its usual model is there
SHIPPED = {
    "tiny-encoder": Shipped(
        "Tiny encoder",
        "Resolves “it”: its last layer moves from trophy to suitcase when big becomes small.",
        Recipe(task="pronoun", steps=1500),
    ),
    "tiny-decoder": Shipped(
        "Tiny decoder",
        "Continues a repetition with an induction head.",
        Recipe(task="repeat", steps=1500),
    ),
    "tiny-seq2seq": Shipped(
        "Tiny translator",
        "English to French with a transformer; nobody told it which words align.",
        Recipe(task="translate", steps=1500),
    ),
    "tiny-rnn": Shipped(
        "Tiny RNN translator",
        "English to French with two GRUs and additive (Bahdanau) attention.",
        Recipe(task="translate", network="rnn", steps=1500),
    ),
}


def path_of(name: str) -> Path:
    return Path(__file__).with_name("weights") / f"{name}.safetensors"


@cache
def shipped(name: str) -> Builtin:
    model = files.load(path_of(name).read_bytes(), name)
    about = SHIPPED[name]
    model.built_in = model.entry.model_copy(update={"title": about.title, "description": about.description})
    model.origin = name
    return model
