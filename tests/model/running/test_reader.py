"""A decoder that goes on from an earlier Trace gives what reading the whole text does."""

import pytest
import torch
from references import all_weights

from headscope.model.core.inputs import Input
from headscope.model.core.points import Pass
from headscope.model.loading.load import load as load_folder
from headscope.model.running.run import run
from support import DISTILGPT2, PYTHIA, SMOL, TROPHY, tiny_checkpoint

OPENING = "the trophy didn't fit in the suitcase because it was"


def check_continues(model, monkeypatch, tolerance, **fields):
    earlier, input = run(model, Input(text=TROPHY.lower())), Input(text=f"{OPENING} big", **fields)
    whole, queries, attend = run(model, input), [], Pass.attend
    monkeypatch.setattr(
        Pass, "attend", lambda *args, **options: queries.append(args[2].shape[2]) or attend(*args, **options)
    )
    found = run(model, input, earlier)
    assert max(queries) <= 3, "the shared tokens were read again"
    assert found.source == whole.source
    torch.testing.assert_close(all_weights(found), all_weights(whole), atol=tolerance, rtol=0)
    torch.testing.assert_close(found.hidden, whole.hidden, atol=100 * tolerance, rtol=0.01)
    torch.testing.assert_close(found.positions, whole.positions)
    assert found.record(None, 0).mask.shape == whole.record(None, 0).mask.shape


@pytest.mark.parametrize(
    ("name", "tolerance", "fields"),
    [(DISTILGPT2, 1e-4, {}), (SMOL, 1e-4, {"max_new_tokens": 3}), (PYTHIA, 0.03, {"output_ids": (9, 8)})],
)
@pytest.mark.extended
def test_a_shared_prefix_is_read_once(load, monkeypatch, name, tolerance, fields):
    check_continues(load(name), monkeypatch, tolerance, **fields)


def test_a_sliding_window_goes_on_too(tmp_path, monkeypatch):
    folder = tiny_checkpoint(tmp_path, "MistralForCausalLM", num_key_value_heads=2, sliding_window=4)
    check_continues(load_folder(folder), monkeypatch, 1e-5)


@pytest.mark.extended
def test_an_edited_trace_is_never_continued(load):
    model, input = load(DISTILGPT2), Input(text=f"{OPENING} big")
    edited = run(model, Input(text=OPENING, edits=[{"type": "silence", "layer": 0}]))
    assert torch.equal(run(model, input, edited).hidden, run(model, input).hidden)
