"""The built-in networks against torch.nn and NumPy, and against themselves with a cache or padding."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from headscope.model.builtin.batches import batch_of
from headscope.model.builtin.context import Context
from headscope.model.builtin.grammars import Pair
from headscope.model.builtin.recipe import Recipe
from headscope.model.builtin.served import Card, build, serve
from headscope.model.builtin.tasks import LETTERS
from headscope.model.builtin.transformer import angles, rotate, sinusoids
from headscope.model.core.inputs import Input
from headscope.model.running.run import run

SOURCE, TARGET = torch.tensor([[5, 9, 4, 7, 3]]), torch.tensor([[2, 7, 4]])

transformers = st.fixed_dictionaries(
    {
        "layers": st.integers(1, 3),
        "heads": st.sampled_from([1, 2, 4]),
        "positions": st.sampled_from(["sinusoidal", "learned", "rotary", "none"]),
        "norm": st.sampled_from(["before", "after", "off"]),
        **dict.fromkeys(["residuals", "feed_forward", "scaling"], st.booleans()),
    }
)
rnns = st.fixed_dictionaries(
    {"network": st.just("rnn"), "attention": st.sampled_from(["additive", "dot", "none"])}
)


def untrained(**fields):
    torch.manual_seed(0)
    card = Card(recipe=Recipe(width=16, **fields), words=LETTERS, longest=16, examples=[])
    network = build(card).requires_grad_(False)
    for weight in network.parameters():
        weight += 0.1 * torch.randn_like(weight)  # no norm is the identity, and no vector is zero
    return serve("test", card, network)


def copy_attention(ours, theirs):
    theirs.in_proj_weight.copy_(torch.cat([ours.w_q.weight, ours.w_k.weight, ours.w_v.weight]))
    theirs.out_proj.weight.copy_(ours.w_o.weight)  # torch's biases start at zero


@torch.no_grad()
@pytest.mark.parametrize("norm", ["before", "after"])
def test_blocks_equal_torchs_own_layers(norm):
    network = untrained(heads=4, norm=norm).network
    options = {"dim_feedforward": 64, "dropout": 0, "batch_first": True, "norm_first": norm == "before"}
    encoder, decoder = (
        nn.TransformerEncoderLayer(16, 4, **options),
        nn.TransformerDecoderLayer(16, 4, **options),
    )
    for stack, layer in ((network.encoder, encoder), (network.decoder, decoder)):
        (block,) = stack.blocks
        copy_attention(block.attention, layer.self_attn)
        layer.linear1, _, layer.linear2 = block.feed_forward
        wirings = [each for name, each in block.named_children() if name.startswith("around")]
        for number, wiring in enumerate(wirings, 1):
            setattr(layer, f"norm{number}", getattr(wiring, norm))
    copy_attention(network.decoder.blocks[0].cross, decoder.multihead_attn)

    def embedded(stack, ids):
        return stack.embed(ids) + sinusoids(torch.arange(ids.shape[1]), 16)

    memory = network.encoder.norm(encoder(embedded(network.encoder, SOURCE)))
    causal = nn.Transformer.generate_square_subsequent_mask(3)
    expected = network.decoder.norm(decoder(embedded(network.decoder, TARGET), memory, tgt_mask=causal))
    torch.testing.assert_close(network.encoder(SOURCE, None, Context()), memory)
    torch.testing.assert_close(network.decoder(TARGET, memory, Context()), expected)


def test_sinusoids_follow_the_formula():
    table = sinusoids(torch.arange(50), 8).numpy()
    for i in range(4):
        angle = np.arange(50) / 10000 ** (2 * i / 8)
        np.testing.assert_allclose(table[:, 2 * i : 2 * i + 2].T, [np.sin(angle), np.cos(angle)], atol=1e-5)


def test_a_rotation_is_a_product_with_a_complex_phase():
    x, turn = torch.linspace(-1, 1, 48).reshape(6, 8), angles(torch.arange(6), 8)
    expected = torch.complex(x[:, :4], x[:, 4:]) * torch.exp(1j * turn)
    turned = rotate(x, torch.stack([turn.cos(), turn.sin()], -1))
    torch.testing.assert_close(turned, torch.cat([expected.real, expected.imag], 1))


@pytest.mark.parametrize("attention", ["additive", "dot", "none"])
def test_the_rnn_equals_a_plain_loop(attention):
    model = untrained(network="rnn", attention=attention)
    decoder, trace = model.network.decoder, run(model, Input(text="b f a d", target="d a"))
    memory = model.network.encoder(SOURCE, None, Context())[0]
    state = context = torch.zeros(16)
    for step, token in enumerate(TARGET[0]):
        state = decoder.cell(torch.cat([decoder.embed(token), context]), state)
        if attention == "additive":
            weights = (torch.tanh(decoder.w_q(state) + decoder.w_k(memory)) @ decoder.w[0]).softmax(0)
        else:
            weights = (memory @ state / 4).softmax(0) if attention == "dot" else torch.eye(5)[-1]
        context = weights @ memory
        torch.testing.assert_close(trace.attention(0, 0)[step], weights)
        torch.testing.assert_close(trace.hidden[step], torch.tanh(state + decoder.w_o(context)))


@given(st.one_of(transformers, rnns))
def test_the_tap_computes_what_training_did_whatever_the_padding(fields):
    model = untrained(**fields)
    pairs = [Pair(list("bfad"), list("da"), ""), Pair(list("abcdefg"), list("gfedcba"), "")]
    in_training = batch_of(pairs, model.tokenizer).logits(model.network)[0, :3]
    served = model.unembed(run(model, Input(text="b f a d", target="d a")).hidden)
    torch.testing.assert_close(served, in_training, atol=1e-4, rtol=1e-4)


@settings(max_examples=25)
@given(st.one_of(transformers, rnns, transformers.map(lambda fields: {**fields, "task": "repeat"})))
def test_a_cache_gives_the_same_output_as_none(fields):
    model = untrained(**fields)
    cached, plain = (run(model, Input(text="b f a d", max_new_tokens=6, kv_cache=on)) for on in (True, False))
    for a, b in zip(cached.generation.steps, plain.generation.steps, strict=True):
        assert a.chosen.id == b.chosen.id
        assert a.chosen.probability == pytest.approx(b.chosen.probability, abs=1e-4)
    torch.testing.assert_close(cached.attention(0, 0), plain.attention(0, 0), atol=1e-4, rtol=0)


@given(st.text(min_size=1, max_size=30))
def test_tokens_cover_any_text_where_it_was_typed(text):
    (encoded,), _ = untrained().tokenizer.encode(text)
    assert "".join(text[piece.start : piece.end] for piece in encoded.pieces) == "".join(text.split())
