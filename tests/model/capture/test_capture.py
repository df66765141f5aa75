import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from references import stock
from torch import nn
from torch.nn.attention.bias import causal_lower_right
from torch.nn.attention.flex_attention import flex_attention

import headscope
from headscope.model.loading import download
from support import DISTILBERT, DISTILGPT2, T5, TROPHY, tiny_checkpoint


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class SelfAttention(nn.Module):
    """As nanoGPT writes it."""

    def __init__(self, fused=True):
        super().__init__()
        self.qkv, self.fused = nn.Linear(8, 24), fused

    def forward(self, x):
        q, k, v = (each.unflatten(-1, (2, 4)).transpose(1, 2) for each in self.qkv(x).split(8, -1))
        future = torch.ones(x.shape[1], x.shape[1]).triu(1).bool()
        self.expected = (q @ k.mT / 2).masked_fill(future, -torch.inf)
        if self.fused:
            return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        return (self.expected.softmax(-1) @ v).transpose(1, 2).flatten(2)


@pytest.mark.parametrize("fused", [True, False])
def test_hand_written_attention_is_captured_and_still_trains(fused):
    model, x = nn.Sequential(SelfAttention(fused), SelfAttention(fused)), torch.randn(3, 5, 8)
    with headscope.capture(model, tokens=list("abcde")) as trace:
        output = model(x)
    output.sum().backward()
    torch.testing.assert_close(trace[2].attention(1, 1), model[1].expected[2, 1].softmax(-1))
    assert torch.equal(output, model(x))
    assert model[0].qkv.weight.grad.any()
    assert (len(trace), list(trace.kinds), trace.tokens[4].label) == (3, ["decoder"], "e")


@pytest.mark.parametrize("batch_first", [True, False])
def test_multihead_attention_gives_its_own_weights_without_padding(batch_first):
    module, x = nn.MultiheadAttention(8, 2, batch_first=batch_first).eval(), torch.randn(2, 5, 8)
    x, padding = x if batch_first else x.transpose(0, 1), torch.arange(5) >= torch.tensor([[5], [3]])
    with torch.no_grad(), headscope.capture(module) as trace:
        _, weights = module(x, x, x, key_padding_mask=padding, average_attn_weights=False)
    torch.testing.assert_close(trace[0].attention(0, 1), weights[0, 1])
    torch.testing.assert_close(trace[1].attention(0, 1), weights[1, 1, :3, :3])
    assert trace.explain(0, 1, 2).q.shape == (4,)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("training", [False, True])
def test_nn_transformer_keeps_its_outputs_on_the_fused_path_and_its_random_numbers(training):
    model = nn.Transformer(8, 2, 2, 3, 16, batch_first=True).train(training)
    source, target, padding = (
        torch.randn(2, 6, 8),
        torch.randn(2, 6, 8),
        torch.arange(6) >= torch.tensor([[6], [4]]),
    )
    masks = {
        "src_key_padding_mask": padding,
        "memory_key_padding_mask": padding,
        "tgt_mask": torch.ones(6, 6).triu(1).bool(),
    }

    def forward():
        torch.manual_seed(1)
        with torch.set_grad_enabled(training):
            return model(source, target, **masks)

    expected = forward()
    with headscope.capture(model) as trace:
        assert torch.equal(forward(), expected)
    assert {kind: size.layers for kind, size in trace.kinds.items()} == {
        "encoder": 2,
        "decoder": 3,
        "cross": 3,
    }
    assert trace[1].attention(2, 0, kind="cross").shape == (6, 4)
    alone = source[1:, :4]
    own = model.eval().encoder.layers[0].self_attn(alone, alone, alone, average_attn_weights=False)[1]
    torch.testing.assert_close(trace[1].attention(0, 1), own[0, 1])


@pytest.mark.parametrize("implementation", ["sdpa", "eager"])
@pytest.mark.parametrize("name", [DISTILBERT, DISTILGPT2, T5])
@pytest.mark.extended
def test_each_text_of_a_padded_batch_is_as_if_alone(name, implementation, load):
    load(name)
    model = copy.deepcopy(stock(name))
    model.set_attn_implementation(implementation)
    tokenizer = transformers.AutoTokenizer.from_pretrained(download.cached(name))
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batch = dict(tokenizer([TROPHY, "Birds sing."], padding=True, return_tensors="pt"))
    batch |= {"decoder_input_ids": torch.tensor([[0, 316, 3]] * 2)} if name == T5 else {}
    with headscope.capture(model, tokenizer=tokenizer) as trace:
        logits = model(**batch).logits
    assert torch.equal(logits, model(**batch).logits)
    alone = headscope.run("Birds sing.", name, **{"output_ids": [316, 3, 1]} if name == T5 else {})
    for kind in alone.kinds:
        torch.testing.assert_close(
            trace[1].attention(5, 3, kind=kind), alone.attention(5, 3, kind=kind), atol=1e-4, rtol=0
        )
    assert [token.label.lower() for token in trace[1].tokens] == [
        token.label.lower() for token in alone.tokens
    ]


def test_nothing_is_left_behind_after_an_exception():
    model = nn.Sequential(SelfAttention(), nn.Linear(3, 3))
    with pytest.raises(RuntimeError, match="shapes"), headscope.capture(model):
        model(torch.randn(1, 2, 8))
    hooks = nn.modules.module
    assert not (hooks._global_forward_hooks)
    assert not (hooks._global_forward_pre_hooks)
    assert not (model[0]._forward_hooks)
    assert not torch.overrides.has_torch_function((torch.ones(1),))


def test_capturing_nothing_says_why():
    linear = nn.Linear(2, 2)
    with pytest.raises(headscope.HeadscopeError, match="never called"), headscope.capture(linear):
        pass
    with pytest.raises(headscope.HeadscopeError, match="called neither"), headscope.capture(linear):
        linear(torch.ones(2))


@pytest.mark.extended
def test_ready_made_weights_come_in_as_other_viewers_take_them(load):
    tokens = ["The", "Ġtro", "phy", "Ġfell"]
    attentions = stock(load(DISTILGPT2).name)(
        torch.tensor([[464, 4161, 6883, 3214]]), output_attentions=True
    ).attentions
    trace = headscope.from_weights(attentions, tokens)
    assert torch.equal(trace.attention(3, 2), attentions[3][0, 2])
    assert [word.label for word in trace.map(0, level="word").keys] == ["The", "trophy", "fell"]
    assert torch.equal(
        headscope.from_weights(attentions[3][0].numpy(), tokens).attention(0, 2), attentions[3][0, 2]
    )
    for weights, cause in ((np.eye(3), "3 queries by 3 keys"), (np.ones((4, 4)), "not attention weights")):
        with pytest.raises(headscope.HeadscopeError, match=cause):
            headscope.from_weights(weights, tokens)
    with pytest.raises(headscope.HeadscopeError, match="cannot be run again"):
        trace.sweep("a", "b")


@pytest.mark.extended
def test_the_steps_of_a_generation_are_joined_into_one_map(load):
    network, prompt = stock(load(DISTILGPT2).name), torch.tensor([[464, 4161, 6883]])
    output = network.generate(
        prompt, max_new_tokens=3, output_attentions=True, return_dict_in_generate=True, pad_token_id=0
    )
    trace = headscope.from_weights(output.attentions, list("abcdef"))
    whole = network(output.sequences[:, :-1], output_attentions=True).attentions
    torch.testing.assert_close(trace.attention(4, 2), whole[4][0, 2], atol=1e-5, rtol=0)


@pytest.mark.extended
def test_labels_are_those_of_a_run(load):
    tokenizer = transformers.AutoTokenizer.from_pretrained(download.cached(load(DISTILGPT2).name))
    for text in ("Zoë ate", "a 🦊\n ran"):
        with headscope.capture(stock(DISTILGPT2), tokenizer=tokenizer) as trace:
            stock(DISTILGPT2)(**tokenizer(text, return_tensors="pt"))
        assert [token.label for token in trace.tokens] == [
            token.label for token in headscope.run(text, DISTILGPT2).tokens
        ]


class Calls(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend = attend

    def forward(self, x):
        return self.attend(x, x, x)


def test_a_causal_bias_is_read_as_its_mask():
    x, mask = torch.randn(1, 2, 4, 8), causal_lower_right(4, 4)
    model = Calls(lambda *qkv: F.scaled_dot_product_attention(*qkv, attn_mask=mask))
    with headscope.capture(model) as trace:
        output = model(x)
    torch.testing.assert_close(trace.attention(0, 1) @ x[0, 1], output[0, 1])
    assert not trace.attention(0, 1).triu(1).any()


def test_a_compiled_model_is_captured():
    model, x = nn.Sequential(SelfAttention(), SelfAttention()), torch.randn(1, 5, 8)
    compiled = torch.compile(model, backend="eager")
    with headscope.capture(compiled) as trace:
        compiled(x)
    torch.testing.assert_close(trace.attention(1, 1), model[1].expected[0, 1].softmax(-1))


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_is_refused_with_the_way_out():
    model = nn.ModuleList([Calls(F.scaled_dot_product_attention), Calls(flex_attention)])
    model.forward = lambda x: model[1](model[0](x))
    with (
        pytest.raises(headscope.HeadscopeError, match=r"calls flex_attention.*sdpa"),
        torch.no_grad(),
        headscope.capture(model),
    ):
        model(torch.randn(1, 2, 4, 16))


def test_banded_weights_are_refused_and_never_taken_for_a_map(tmp_path):
    model = stock(tiny_checkpoint(tmp_path, "LongformerModel", attention_window=4))
    with pytest.raises(headscope.HeadscopeError, match="which is not"), headscope.capture(model):
        model(torch.arange(4, 16)[None])
