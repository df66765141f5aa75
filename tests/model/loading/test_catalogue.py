"""Every downloadable model of the catalogue against its own eager float32 attention."""

import subprocess
import sys

import pytest
import torch
from references import all_weights, eager_weights, largest_error, stock

from headscope.model.catalogue import CATALOGUE
from headscope.model.core.inputs import Input
from headscope.model.loading import download
from headscope.model.running.run import run
from support import BERT, GPT2, MODERNBERT, PYTHIA, SMOL, T5, TROPHY

# Longer than ModernBERT's window, and repetitive, which is where rounding shows most.
TEXT = TROPHY + " and then some more words follow, for a while." * 13


@pytest.mark.parametrize(
    "entry", [each for each in CATALOGUE if each.reads == "text"], ids=lambda entry: entry.title
)
@pytest.mark.extended
def test_weights_are_the_models_own(entry, load):
    model = load(entry.name)
    trace = run(
        model, Input(text=TEXT, max_new_tokens=4 if model.task in ("next_token", "output_text") else None)
    )
    expected, tolerance = eager_weights(stock(entry.name), trace), 1e-4
    if entry.name == PYTHIA:  # held to the distance between eager float32 and float64
        precise = eager_weights(stock(PYTHIA, torch.float64), trace)
        tolerance, expected = 2 * float((expected["decoder"] - precise["decoder"]).abs().max()), precise
    assert model.has_qkv
    assert largest_error(trace, expected) < tolerance
    assert (model.architecture, stock(entry.name).num_parameters()) == (entry.architecture, entry.parameters)
    assert (download.cached(entry.name) / "model.safetensors").stat().st_size == entry.size


def test_a_pair_is_read_with_its_segment_ids(load):
    trace = run(load(BERT), Input(text="The cat sat.", text_pair="It slept."))
    segments = [token.segment for token in trace.source.tokens]
    assert segments == [0] * 6 + [1] * 4
    assert (
        largest_error(trace, eager_weights(stock(BERT), trace, token_type_ids=torch.tensor([segments])))
        < 1e-4
    )


@pytest.mark.parametrize("name", [GPT2, MODERNBERT, T5])
@pytest.mark.extended
def test_a_trace_grows_in_step_with_the_text(name, load):
    short, long = (
        run(load(name), Input(text="cat " * count, target="a" if name == T5 else None))
        for count in (140, 420)
    )
    assert long.nbytes < 3.05 * short.nbytes


@pytest.mark.extended
def test_changing_the_last_word_leaves_a_decoders_earlier_rows(load):
    big, small = (
        all_weights(run(load(SMOL), Input(text=text))) for text in (TROPHY, TROPHY.replace("big", "small"))
    )
    assert torch.equal(big[..., :-1, :], small[..., :-1, :])
    assert not torch.equal(big[..., -1, :], small[..., -1, :])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.extended
def test_loading_never_holds_the_weights_twice_and_copies_only_a_folders(load):
    weights = load(BERT).nbytes
    script = f"""
from pathlib import Path
from unittest.mock import patch
from headscope.model.loading import load, onednn
import transformers.models.bert.modeling_bert
size = lambda name: int(open("/proc/self/status").read().split(name)[1].split()[0]) * 1024
before = size("VmRSS:")
copied = load.load(Path({str(download.cached(BERT))!r}))
print(size("VmHWM:") - before)
before = size("RssAnon:")
with patch.object(onednn, "is_faster", lambda: False):  # its packed weights are copies
    mapped = load.load({BERT!r})
print(size("RssAnon:") - before)"""
    peak, private = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert weights < peak < 1.6 * weights
    assert private < 0.2 * weights
