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


@pytest.mark.extended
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


@pytest.mark.extended
def test_a_figure_keeps_repeats_and_markup_as_text():
    trace = headscope.run(f"dog dog {MARKUP}", DISTILGPT2)
    figure = trace.figure(2, 1, level="word", hide=["first"])
    labels = list(figure.layout.yaxis.labelalias.values())
    assert labels[:2] == ["dog", "dog"]
    assert not any(character in label for label in labels for character in "<>$")
    assert np.isnan(figure.data[0].z[0]).all()
    assert "Hidden: the first word" in figure.layout.title.subtitle.text


def test_a_contrast_text_alone_asks_for_patching():
    swept = headscope.run(MARY, GPT2).sweep("Mary", "John", corrupted_text=MARY_TWICE)
    assert swept.effects[8, 10] == pytest.approx(0.305, abs=0.005)


@pytest.mark.extended
def test_a_token_is_named_in_the_same_ways_everywhere():
    text = "She unplugged the lamp because it flickered"
    trace = headscope.run(text, DISTILGPT2)
    it, unplugged = 7, [1, 2, 3]
    expected = trace.heads(it, unplugged)
    for query, key in (
        ("it", "unplugged"),
        (np.int64(it), np.array(unplugged)),
        (-4, slice(1, 4)),
        (torch.tensor(it), "un plugged"),
    ):
        assert torch.equal(trace.heads(query, key), expected)
        assert torch.equal(trace.explain(2, 1, query).weights, trace.explain(2, 1, it).weights)
        assert trace.predict(query).position == trace.sweep("the", "a", position=query).position == it
        block = {"type": "block", "query": query, "key": key}
        for edited in (trace.edit(block), headscope.run(text, DISTILGPT2, edits=[block])):
            assert (edited.input.edits[0].query, edited.input.edits[0].key) == ((it,), tuple(unplugged))
    assert torch.equal(trace.heads("it", "the lamp"), trace.heads(it, [4, 5]))
    assert torch.equal(trace.heads("it", "plug"), trace.heads(it, 2))
    with pytest.raises(headscope.HeadscopeError, match=r"stands at \[0, 2\]"):
        headscope.run("the and the", DISTILGPT2).heads("and", "the")


@pytest.mark.extended
def test_a_trace_stays_the_same_while_its_model_trains_on(load):
    model = copy.deepcopy(stock(load(DISTILGPT2).name))
    trace = headscope.run(TROPHY, model)
    before = trace.attention(2, 1, weighting="value"), trace.predict(3)
    for weights in model.parameters():
        weights.data.add_(torch.randn_like(weights), alpha=0.02)
    assert torch.equal(trace.attention(2, 1, weighting="value"), before[0])
    assert trace.predict(3) == before[1]
    assert headscope.run(TROPHY, model).predict(3) != before[1]
    with pytest.raises(headscope.HeadscopeError, match="have changed since"):
        trace.sweep("the", "a")


def test_a_loaded_model_in_half_precision_is_copied_and_checked_once(tmp_path, monkeypatch):
    from headscope.model.loading import check

    model, checks, reference = (
        copy.deepcopy(stock(tiny_checkpoint(tmp_path, "LlamaForCausalLM"))).bfloat16(),
        [],
        check.reference,
    )
    monkeypatch.setattr(check, "reference", lambda model: checks.append(1) or reference(model))
    first, second = (headscope.run(TROPHY, model).attention(1, 1) for _ in range(2))
    assert (len(checks), torch.equal(first, second), model.dtype) == (1, True, torch.bfloat16)


def test_value_weighting_uses_an_adapter_on_the_output_projection(tmp_path):
    import peft

    base = copy.deepcopy(stock(tiny_checkpoint(tmp_path, "LlamaForCausalLM")))
    plain = headscope.run(TROPHY, base).attention(0, 1, weighting="value")
    adapted = peft.get_peft_model(
        base, peft.LoraConfig(target_modules=["o_proj"], init_lora_weights=False, lora_alpha=64)
    )
    found = headscope.run(TROPHY, adapted).attention(0, 1, weighting="value")
    assert not torch.allclose(found, plain, atol=0.01)
    with adapted.disable_adapter():
        torch.testing.assert_close(headscope.run(TROPHY, adapted).attention(0, 1, weighting="value"), plain)
    merged = headscope.run(TROPHY, adapted.merge_and_unload())
    torch.testing.assert_close(found, merged.attention(0, 1, weighting="value"), atol=1e-5, rtol=0)
