import copy

import numpy as np
import pytest
import torch
from references import stock

import headscope
from support import DISTILGPT2, GPT2, MARKUP, MARY, MARY_TWICE, TROPHY, tiny_checkpoint


def test_analyses_are_short_calls_that_agree_with_rest(api):
    trace = headscope.run(TROPHY)
    assert float(trace.attention(8, 10)[11, 2]) == pytest.approx(0.816, abs=0.005)
    assert float(trace.heads("it", "trophy")[8, 10]) == pytest.approx(0.816, abs=0.005)
    np.testing.assert_allclose(
        trace.attention(3, rollout=True, level="word"),
        api("attention", text=TROPHY, layer=3, rollout=True, level="word")["weights"],
        atol=1e-6,
    )
    assert (trace.explain(8, 10, "it").weights.argmax(), trace.positions().scheme) == (2, "learned")
    assert (
        trace.compare(headscope.run(TROPHY.replace("big", "small")), query="it", key="trophy").flips[8, 10]
        < -0.04
    )
    with pytest.raises(headscope.HeadscopeError, match="is not one of"):
        trace.heads("it", "cup")


def test_an_edit_and_a_sweep_see_the_same_change():
    trace = headscope.run(MARY, GPT2)
    swept = trace.sweep("Mary", "John", method="patch", corrupted_text=MARY_TWICE)
    assert swept.effects[8, 10] == pytest.approx(0.305, abs=0.005)
    after = {
        each.label: each.probability
        for each in trace.edit({"type": "silence", "layer": 0, "head": 10}).predict(-1).candidates
    }
    assert np.log(after["Mary"] / after["John"]) - swept.baseline == pytest.approx(-1.097, abs=0.005)


def test_a_loaded_model_is_used_with_its_present_weights_and_left_as_it_was(load):
    model = copy.deepcopy(stock(load(DISTILGPT2).name)).train().requires_grad_()
    with torch.no_grad():
        model.transformer.h[0].attn.c_attn.weight.mul_(0.5)
    trace = headscope.run(TROPHY, model)
    assert (model.training, model.config._attn_implementation, model.lm_head.weight.requires_grad) == (
        True,
        "eager",
        True,
    )
    assert not model.lm_head._forward_pre_hooks
    expected = model.eval()(
        torch.tensor([[token.id for token in trace.tokens]]), output_attentions=True
    ).attentions
    torch.testing.assert_close(trace.attention(4, 2), expected[4][0, 2], atol=1e-4, rtol=0)


def test_a_folder_and_a_built_in_model_run_by_name(tmp_path):
    assert headscope.run("it was big", str(tiny_checkpoint(tmp_path, "BertForMaskedLM"))).attention(
        1, 3
    ).shape == (5, 5)
    assert headscope.run(TROPHY, "tiny-encoder").prediction.text == "trophy"


def test_a_figure_keeps_repeats_and_markup_as_text():
    trace = headscope.run(f"dog dog {MARKUP}", DISTILGPT2)
    figure = trace.figure(2, 1, level="word", hide=["first"])
    labels = list(figure.layout.yaxis.labelalias.values())
    assert labels[:2] == ["dog", "dog"]
    assert not any(character in label for label in labels for character in "<>$")
    assert np.isnan(figure.data[0].z[0]).all()
    assert "Hidden: the first word" in figure.layout.title.subtitle.text
