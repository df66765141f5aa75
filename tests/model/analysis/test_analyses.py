import random

import numpy as np
import pytest
import torch
from references import stock

from support import BERT, GPT2, MARY, MODERNBERT, ROBERTA, SENTIMENT, SMOL, SQUAD, T5, TROPHY

SMALL = TROPHY.replace("big", "small")


def best(scores, count):
    scores = np.array(scores)
    return [f"{at // scores.shape[1]}.{at % scores.shape[1]}" for at in np.argsort(-scores, None)[:count]]


def test_heads_ranked_by_a_link(api):
    scores = api("heads", text=TROPHY, query=[11], key=[2])["scores"]
    assert best(scores, 3) == ["8.10", "3.10", "7.10"]
    assert [scores[8][10], scores[3][10], scores[7][10], np.mean(scores)] == pytest.approx(
        [0.816, 0.721, 0.429, 0.063], abs=0.005
    )


def test_gpt2s_known_heads_are_found_by_role(api, load):
    written = map(load(GPT2).tokenizer.written, random.Random(0).sample(range(1000, 30000), 120))
    text = (
        "<|endoftext|>"
        + "".join([word for word in written if word[0] == " " and word[1:].isalpha()][:50]) * 2
    )

    def found(metric, count):
        return set(best(api("heads", model=GPT2, text=text, metric=metric)["scores"], count))

    assert found("induction", 5) == {"5.1", "5.5", "6.9", "7.2", "7.10"}
    assert found("previous_token", 1) == {"4.11"}
    assert found("duplicate_token", 2) == {"3.0", "0.5"}


def test_every_role_is_its_definition(api):
    w = np.array(api("attention", text=TROPHY, layer=2, head=9)["weights"])
    distance = np.abs(np.arange(16)[:, None] - np.arange(16))
    expected = {
        "previous_token": np.diag(w, -1).mean(),
        "next_token": np.diag(w, 1).mean(),
        "self": np.diag(w).mean(),
        "first_token": w[:, 0].mean(),
        "separator": w[:, -1].mean(),
        "duplicate_token": w[8, 1],
        "induction": w[8, 2],
        "entropy": -(w * np.log(w + 1e-30)).sum(1).mean(),
        "distance": (w * distance).sum(1).mean(),
    }
    assert {
        name: api("heads", text=TROPHY, metric=name)["scores"][2][9] for name in expected
    } == pytest.approx(expected, abs=1e-5)
    assert "occurs twice" in api("heads", 422, text="Birds sing.", metric="induction")["detail"]


@pytest.mark.parametrize(
    ("model", "kind", "head"),
    [(BERT, None, 3), (SMOL, None, 8), (T5, "encoder", 2), (T5, "decoder", 2), (T5, "cross", 2)],
)
@pytest.mark.extended
def test_the_steps_shown_give_the_models_weights(api, model, kind, head):
    place = {"model": model, "text": TROPHY, "kind": kind, "layer": 3, "head": head}
    row = api("explain", **place, query=4)
    q, k, v = (np.array(row[name]) for name in "qkv")
    scores = np.where(row["mask"], k @ q * row["scale"] + np.array(row["bias"] or 0), -np.inf)
    weights = np.exp(scores - scores.max()) / np.exp(scores - scores.max()).sum()
    np.testing.assert_allclose(row["dot"], k @ q, atol=1e-3)
    np.testing.assert_allclose(weights, api("attention", **place)["weights"][4], atol=1e-5)
    np.testing.assert_allclose(row["context"], weights @ v, atol=1e-3)
    assert (row["bias"] is not None, row["scale"] == 1) == (kind in ("encoder", "decoder"), model == T5)
    assert (row["rotary"], row["key_head"], row["key_heads"]) == (
        (True, 2, 3) if model == SMOL else (False, head, 8 if kind else 12)
    )


def test_joined_heads_through_w_o_are_the_layers_output(api):
    row = api("explain", model=GPT2, text=TROPHY, layer=5, head=1, query=9, top=3, include=[12])
    outputs = []
    with (
        stock(GPT2)
        .transformer.h[5]
        .attn.c_proj.register_forward_hook(lambda _, __, output: outputs.append(output))
    ):
        stock(GPT2)(torch.tensor([[token["id"] for token in api("run", model=GPT2, text=TROPHY)["tokens"]]]))
    np.testing.assert_allclose(row["projection"]["output"], outputs[0][0, 9], atol=1e-4)
    assert (row["projection"]["shape"], len(row["keys"]), row["keys"][-1]) == ([768, 768], 4, 12)
    assert sum(row["weights"]) + row["unlisted_weight"] == pytest.approx(1)


@pytest.mark.extended
def test_positions_are_what_each_model_computes(api):
    def scheme(model, **more):
        return api("positions", model=model, text=TROPHY, **more)

    learned = scheme(ROBERTA)
    table = stock(ROBERTA).roberta.embeddings.position_embeddings.weight
    assert learned["scheme"] == "learned"
    np.testing.assert_allclose(learned["values"], table[2:17], rtol=1e-6)
    for layer, base in ((0, 160_000), (1, 10_000)):
        rotary = scheme(MODERNBERT, layer=layer)
        assert rotary["scheme"] == "rotary"
        np.testing.assert_allclose(
            rotary["values"], np.arange(15)[:, None] * base ** (-np.arange(32) / 32), atol=1e-4
        )
    bias = scheme(T5, layer=4)
    own = stock(T5).encoder.block[0].layer[0].SelfAttention.compute_bias(5, 5)[0]
    assert bias["scheme"] == "relative_bias"
    np.testing.assert_allclose(
        np.array(bias["values"])[:, bias["distances"].index(-3)], own[:, 4, 1], rtol=1e-6
    )


def test_two_texts_are_aligned_and_heads_ranked_by_their_flip(api):
    both = api("compare", text=TROPHY, other={"text": SMALL}, layer=8, head=10, query=11, key=2, rival=9)
    assert [both[side]["keys"][14]["label"] for side in ("first", "second")] == ["big", "small"]
    assert both["difference"][11][2] == pytest.approx(0.76 - 0.816, abs=0.01)
    on = [
        [np.array(api("heads", text=text, query=[11], key=[key])["scores"]) for key in (2, 9)]
        for text in (TROPHY, SMALL)
    ]
    np.testing.assert_allclose(both["flips"], (on[1][0] - on[1][1]) - (on[0][0] - on[0][1]), atol=1e-5)


def test_a_comparison_says_why_causal_rows_are_identical(api):
    both = api("compare", model=GPT2, text=TROPHY, other={"text": SMALL}, layer=9)
    assert both["identical_rows"] == 12
    assert "causal" in both["notes"][0]


@pytest.mark.extended
def test_two_models_align_by_word_and_leave_gaps(api):
    both = api("compare", text=TROPHY, other={"model": SMOL}, level="word", query=2)
    assert [token and token["label"] for token in both["second"]["keys"]] == [None, *TROPHY.split(), None]
    assert (both["difference"][1][0], both["flips"]) == (None, None)
    assert "differ in their layers" in both["notes"][0]


@pytest.mark.extended
def test_each_task_gives_its_conclusion(api):
    mary = api("run", model=GPT2, text=MARY)["prediction"]["slots"][0]["candidates"][0]
    assert (mary["text"], mary["probability"]) == (" Mary", pytest.approx(0.446, abs=0.005))
    assert api("run", text="The capital of France is [MASK].")["prediction"]["text"] == "paris"
    review = api("run", model=SENTIMENT, text="A dull film, but a kind one.")
    logits = stock(SENTIMENT)(torch.tensor([[token["id"] for token in review["tokens"]]])).logits[0]
    classes = {each["label"]: each["probability"] for each in review["prediction"]["slots"][0]["candidates"]}
    assert [classes["NEGATIVE"], classes["POSITIVE"]] == pytest.approx(logits.softmax(0).tolist(), abs=1e-4)
    found = api("run", model=SQUAD, text="Where is the key?", text_pair="The key is under the mat, I think.")
    output = stock(SQUAD)(torch.tensor([[token["id"] for token in found["tokens"]]]))
    assert found["prediction"]["text"] == "under the mat"
    np.testing.assert_allclose(found["prediction"]["span"]["end_scores"], output.end_logits[0], atol=1e-3)


def test_any_row_can_be_asked_what_it_predicts(api):
    ids = [token["id"] for token in api("run", model=GPT2, text=MARY)["tokens"]]
    expected = stock(GPT2)(torch.tensor([ids])).logits[0, 5].softmax(0)
    slot = api("predict", model=GPT2, text=MARY, position=5)
    assert [each["id"] for each in slot["candidates"]] == expected.topk(8).indices.tolist()
    assert slot["actual"]["probability"] == pytest.approx(float(expected[ids[6]]), abs=1e-4)


@pytest.mark.parametrize("size", [3, 5, 64])
def test_a_pooled_comparison_is_the_aligned_one_merged(api, size):
    other = {"text": "The very old and heavy trophy didn't fit because it was big"}
    body = {"model": GPT2, "text": TROPHY, "layer": 4, "other": other}
    whole, pooled = api("compare", **body), api("compare", **body, size=size)
    step = pooled["pooled"][0]
    assert len(pooled["difference"]) <= size
    for side in ("first", "second"):
        full, cells = (np.array(each[side]["weights"], float) for each in (whole, pooled))
        for row, col in np.ndindex(cells.shape):
            block = full[row * step : (row + 1) * step, col * step : (col + 1) * step]
            present = (~np.isnan(block)).any(1).sum()
            assert cells[row, col] == pytest.approx(
                np.nansum(block) / (present or np.nan), nan_ok=True, abs=1e-6
            )
        assert pooled[side]["mask"][0][-1] is False
