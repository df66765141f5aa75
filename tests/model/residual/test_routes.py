"""Routes, against a plain calculation from the stock model."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import stock

from support import DISTILGPT2, MARY


@pytest.mark.extended
def test_lengths_and_flows_are_those_of_the_stock_model(api):
    network, found = stock(DISTILGPT2), api("routes", model=DISTILGPT2, text=MARY, count=30)
    ids = torch.tensor([[token["id"] for token in api("run", model=DISTILGPT2, text=MARY)["tokens"]]])
    output = network(ids, output_attentions=True, output_hidden_states=True)
    flow, wanted = torch.eye(14)[13], {}
    for layer in reversed(range(6)):
        block, stream = network.transformer.h[layer], output.hidden_states[layer][0]
        values = block.attn.c_attn(block.ln_1(stream))[:, 1536:].view(14, 12, 64)
        w_o = block.attn.c_proj.weight.view(12, 64, 768)
        lengths = torch.einsum("hqk,khd,hdw->qkw", output.attentions[layer][0], values, w_o).norm(dim=-1)
        share = flow / (stream.norm(dim=-1) + lengths.sum(1))
        wanted[layer] = lengths, lengths * share[:, None]
        flow = share * stream.norm(dim=-1) + wanted[layer][1].sum(0)
    assert len(found["routes"]) == 30
    for route in found["routes"]:
        own = [float(each[route["query"], route["key"]]) for each in wanted[route["layer"]]]
        assert [route["length"], route["flow"]] == pytest.approx(own, rel=1e-3)
        assert 0 < route["key"] < route["query"], "the first token is a sink"


@given(
    st.lists(st.sampled_from(["this", "is", "very", "good", "my", "car"]), min_size=1, max_size=6),
    st.integers(1, 20),
)
def test_the_first_few_routes_always_reach_the_followed_token(api, words, count):
    asked = {"model": "tiny-seq2seq", "text": " ".join(words), "target": "c'est très bien", "query": 2}
    routes = api("routes", **asked, count=count)["routes"]
    assert routes == api("routes", **asked, count=64)["routes"][:count]
    reached = {("decoder", 2)}
    for route in routes:
        assert ("encoder" if route["kind"] == "encoder" else "decoder", route["query"]) in reached
        reached.add(("decoder" if route["kind"] == "decoder" else "encoder", route["key"]))


@pytest.mark.extended
def test_a_silenced_layer_carries_nothing(api):
    found = api("routes", model=DISTILGPT2, text=MARY, count=64, edits=[{"type": "silence", "layer": 5}])
    assert {route["layer"] for route in found["routes"]} == {0, 1, 2, 3, 4}
