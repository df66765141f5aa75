import csv
import io
import json
from functools import partial

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import stock

import headscope
from headscope.model.analysis.grid import Grid
from headscope.model.core.attention import attend
from headscope.model.core.inputs import Input
from headscope.model.running.run import run
from support import BERT, DISTILGPT2, GPT2, MARKUP, MODERNBERT, T5, TROPHY


def weights(api, **body):
    return np.array(api("attention", **{"text": TROPHY} | body)["weights"])


def test_the_first_screens_number(api):
    answer = api("attention", text=TROPHY, layer=8, head=10)
    assert (answer["queries"][11]["label"], answer["keys"][2]["label"]) == ("it", "trophy")
    assert answer["weights"][11][2] == pytest.approx(0.816, abs=0.005)
    assert weights(api, model=GPT2, layer=9, head=0)[9, 7] == pytest.approx(0.612, abs=0.005)


def test_each_family_gets_its_own_mask_unasked(api):
    def mask(model, kind=None):
        return np.array(api("attention", model=model, text="Birds sing.", kind=kind)["mask"])

    assert mask(BERT).all()
    assert mask(T5).all()
    for causal in (mask(GPT2), mask(T5, "decoder")):
        assert (causal == np.tri(len(causal))).all()
    assert mask(T5, "cross").shape == (len(mask(T5, "decoder")), len(mask(T5)))
    assert mask(T5, "cross").all()


@pytest.mark.extended
def test_modernbert_alternates_global_layers_and_windows(api):
    for layer in range(7):
        row = api("attention", model=MODERNBERT, text=" ".join(["cat"] * 200), layer=layer, rows=[100, 101])
        seen = np.flatnonzero(row["mask"][0])
        assert (seen[0], seen[-1], row["mask_shape"]) == (
            (0, 201, "none") if layer % 3 == 0 else (36, 164, "window")
        )
        assert not np.delete(row["weights"][0], seen).any()


def test_a_given_target_says_what_each_row_reads_and_writes(api):
    text = "translate English to German: The red door is open."
    cross = api("attention", model=T5, text=text, target="Die rote Tür ist offen.", kind="cross")
    assert np.shape(cross["weights"]) == (8, 12)
    assert (cross["queries"][0]["label"], cross["queries"][0]["predicts"]) == ("<pad>", "Die")


def test_t5_aligns_its_translation(api):
    input = {"model": T5, "text": "translate English to French: this is very good"}
    assert api("run", **input)["prediction"]["text"] == "Cette situation est très bonne"
    cross = api("attention", **input, kind="cross", layer=3, combine="mean")
    looks_at = {
        row["predicts"]: cross["keys"][np.argmax(w)]["label"]
        for row, w in zip(cross["queries"], cross["weights"], strict=True)
    }
    assert (looks_at["très"], looks_at["bonne"]) == ("very", "good")


def test_words_sum_keys_and_average_queries(api):
    text = "Tokenizers misbehave unpredictably."
    by_token = api("attention", text=text, layer=3)
    member = np.eye(6)[[token["word"] for token in by_token["keys"]]]
    by_word = weights(api, text=text, layer=3, level="word")
    np.testing.assert_allclose(
        by_word, (member / member.sum(0)).T @ np.array(by_token["weights"]) @ member, atol=1e-6
    )
    np.testing.assert_allclose(by_word.sum(1), 1, atol=1e-6)


@given(st.integers(0, 15), st.integers(1, 16), st.integers(0, 15), st.integers(1, 16), st.integers(1, 16))
def test_any_window_and_pooling_is_the_matrix_merged(api, row, height, col, width, size):
    whole = weights(api, layer=2, head=1)
    part = api(
        "attention",
        text=TROPHY,
        layer=2,
        head=1,
        rows=[row, min(16, row + height)],
        cols=[col, min(16, col + width)],
        size=size,
    )
    expected = [[whole[a:b, c:d].sum(1).mean() for c, d in part["key_spans"]] for a, b in part["query_spans"]]
    np.testing.assert_allclose(part["weights"], expected, atol=1e-6)
    assert max(np.shape(expected)) <= size
    assert (part["query_spans"][0][0], part["key_spans"][-1][1]) == (row, min(16, col + width))


def test_what_is_hidden_is_stated_and_the_rest_is_not_rescaled(api):
    whole = weights(api, layer=8, head=10)
    shown = api("attention", text=TROPHY, layer=8, head=10, hide=["special", "diagonal"])
    np.testing.assert_allclose(shown["weights"], (whole * (1 - np.eye(16)))[:, 1:-1], atol=1e-7)
    np.testing.assert_allclose(np.sum(shown["weights"], 1) + shown["hidden"], 1, atol=1e-6)
    alone = api("attention", model=GPT2, text="Hi", hide=["first"])
    assert (alone["weights"], alone["hidden_share"]) == ([[]], 1)
    assert api("attention", model=GPT2, text="Hi")["weights"] == [[1]]


def test_heads_combine_by_mean_and_maximum(api):
    layer = np.array([weights(api, layer=4, head=head) for head in range(12)])
    np.testing.assert_allclose(weights(api, layer=4, combine="mean"), layer.mean(0), atol=1e-6)
    chosen = weights(api, combine="max", heads=[[4, 1], [8, 10]])
    np.testing.assert_allclose(chosen, np.maximum(layer[1], weights(api, layer=8, head=10)), atol=1e-7)


def test_rollout_matches_a_case_worked_by_hand():
    first = torch.tensor([[[1, 0, 0], [1, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 1, 0], [0, 1, 0]]]).float()
    second = torch.tensor([[[1, 0, 0], [1, 0, 0], [0, 0.5, 0.5]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
    trace = headscope.from_weights(torch.stack([first, second]), list("abc"))
    # With the residual, the layers are [1 0 0; 1/3 2/3 0; 0 1/2 1/2] and [1 0 0; 1/2 1/2 0; 1/3 1/6 1/2].
    rolled = trace.map(1, rollout=True, combine="max")
    np.testing.assert_allclose(
        rolled.weights, [[1, 0, 0], [2 / 3, 1 / 3, 0], [7 / 18, 13 / 36, 1 / 4]], atol=1e-6
    )
    assert (rolled.mask.numpy() == np.tri(3)).all()


def test_value_weighting_is_the_norm_of_each_contribution(api):
    ids = torch.tensor([[token["id"] for token in api("run", text=TROPHY)["tokens"]]])
    network, head = stock(BERT).bert, slice(64 * 3, 64 * 4)
    block = network.encoder.layer[7].attention
    values = block.self.value(network(ids, output_hidden_states=True).hidden_states[7][0])[:, head]
    scaled = (
        weights(api, layer=7, head=3) * (values @ block.output.dense.weight[:, head].T).norm(dim=1).numpy()
    )
    by_value = weights(api, layer=7, head=3, weighting="value")
    np.testing.assert_allclose(by_value, scaled / scaled.sum(1, keepdims=True), atol=1e-4)
    assert by_value[:, -1].mean() < weights(api, layer=7, head=3)[:, -1].mean() / 2


def test_every_format_holds_the_same_numbers_and_csv_is_inert(client, api):
    body = {"model": GPT2, "text": MARKUP + " 猫", "layer": 1}

    def fetch(format):
        return client.post("/api/v1/attention", json=body | {"format": format}).content

    expected = api("attention", **body)
    np.testing.assert_allclose(np.load(io.BytesIO(fetch("npy"))), expected["weights"])
    np.testing.assert_allclose(safetensors.numpy.load(fetch("safetensors"))["weights"], expected["weights"])
    header, *rows = csv.reader(io.StringIO(fetch("csv").decode("utf-8-sig")))
    assert "'=" in header
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in header + [row[0] for row in rows])
    np.testing.assert_allclose(
        [[float(cell or 0) for cell in row[1:]] for row in rows], expected["weights"], rtol=1e-6
    )
    assert rows[0][2] == ""


@pytest.mark.extended
def test_thumbnails_are_the_heads_and_a_long_text_says_which_rows(api):
    pictures = np.array(api("overview", model=GPT2, text=TROPHY)["pictures"])
    expected = np.where(np.tri(13), np.sqrt(weights(api, model=GPT2, layer=4, head=11)) * 254, 255)
    np.testing.assert_allclose(pictures[4, 11], expected, atol=0.51)
    long = api("overview", model=DISTILGPT2, text=json.dumps(list(range(600))), truncate=True, size=8)
    assert long["pooled"] == [128, 128]
    assert 8 <= long["rows_used"] < 1024
    assert (np.array(long["pictures"])[0, 0] == 255).sum() == 28


@pytest.mark.parametrize("name", [DISTILGPT2, MODERNBERT])
@pytest.mark.extended
def test_a_long_maps_shortcuts_change_no_cell(load, name):
    trace = run(load(name), Input(text=f"{TROPHY}. " * (40 if name == DISTILGPT2 else 12)))
    record, rows = trace.record(None, 1), torch.arange(trace.length)
    dense = attend(record.q[:1], record.k[:1], record.v[:1], scale=record.scale[0], mask=record.mask.dense())
    torch.testing.assert_close(record.reached(0, rows[-40:]), dense.weights[:, -40:], atol=1e-6, rtol=0)
    for level, hide, cols in (("token", (), None), ("word", ("special", "first"), (20, 90))):
        grid = Grid.of(trace, None, level, hide, None, cols, 23)
        by_pairs = grid.allowed(record, partial(record.allowed, 0))
        assert torch.equal(grid.allowed_by(record.mask), by_pairs)
        assert not by_pairs.all()
