from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from references import stock

from support import BERT, DISTILBERT, DISTILGPT2, GPT2, MARY, MARY_TWICE, SENTIMENT, SMOL, SQUAD, T5, TROPHY

CONTEST = {"model": GPT2, "text": MARY, "answer": " Mary", "rival": " John"}
FRENCH = {"model": T5, "text": "translate English to French: this is very good"}


def ids_of(api, **input):
    return torch.tensor([[token["id"] for token in api("run", **input)["tokens"]]])


def test_patching_gives_the_published_values(api):
    swept = api("sweep", **CONTEST, method="patch", corrupted_text=MARY_TWICE)
    effects = swept["effects"]
    assert [swept["baseline"], swept["corrupted_baseline"]] == pytest.approx([2.006, -1.789], abs=0.005)
    assert [effects[8][10], effects[7][3], effects[9][9], effects[10][7]] == pytest.approx(
        [0.305, 0.204, 0.127, -0.213], abs=0.005
    )


def test_zeroing_gives_the_published_values_with_or_without_a_typed_space(api):
    effects = api("sweep", **CONTEST | {"answer": "Mary", "rival": "John"})["effects"]
    assert [effects[0][10], effects[10][7]] == pytest.approx([-1.097, 0.802], abs=0.005)


@pytest.mark.parametrize("method", ["zero", "mean"])
@pytest.mark.parametrize(
    ("input", "kind", "projection", "answers"),
    [
        (
            {"model": DISTILBERT, "text": "The sky is [MASK] today."},
            None,
            "distilbert.transformer.layer.2.attention.out_lin",
            ("blue", "green"),
        ),
        (
            {"model": SENTIMENT, "text": "Not a bad film."},
            None,
            "distilbert.transformer.layer.2.attention.out_lin",
            ("positive", "negative"),
        ),
        (FRENCH, "encoder", "encoder.block.2.layer.0.SelfAttention.o", ("très", "bonne")),
        (FRENCH, "cross", "decoder.block.2.layer.1.EncDecAttention.o", ("très", "bonne")),
    ],
)
@pytest.mark.extended
def test_a_sweep_equals_a_hook_on_the_stock_model(api, input, kind, projection, answers, method):
    swept = api("sweep", **input, kind=kind, method=method, answer=answers[0], rival=answers[1])
    network, rows = stock(input["model"]), api("run", **input)["output_tokens"]
    target = {"decoder_input_ids": torch.tensor([[row["id"] for row in rows]])} if rows else {}

    def change(_, args):
        joined = args[0].clone()
        joined[..., 192:256] = 0 if method == "zero" else joined[..., 192:256].mean(1)
        return joined

    with network.get_submodule(projection).register_forward_pre_hook(change):
        logits = network(ids_of(api, **input), **target).logits[0]
    logits = logits if logits.ndim == 1 else logits[swept["position"]]
    lead = float(logits[swept["answer"]["id"]] - logits[swept["rival"]["id"]])
    assert swept["effects"][2][3] == pytest.approx(lead - swept["baseline"], abs=2e-4)
    assert abs(swept["effects"][2][3]) > 1e-3
    edit = {"type": "silence", "kind": kind, "layer": 2, "head": 3, "method": method}
    if not rows:
        assert api("sweep", **input, edits=[edit], answer=answers[0], rival=answers[1])[
            "baseline"
        ] == pytest.approx(lead, abs=2e-4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"answer": "Maryanne Smithson"}, "tokens for this model"),
        ({"rival": "Mary"}, "are the same"),
        ({"method": "patch"}, "needs a contrast text"),
        ({"method": "patch", "corrupted_text": "Too short"}, "has 14 tokens and the contrast text 2"),
        ({"method": "patch", "corrupted_text": MARY}, "nothing to restore"),
        ({"model": BERT}, "Put [MASK]"),
        ({"model": SENTIMENT}, "NEGATIVE, POSITIVE"),
        ({"model": SQUAD}, "neither tokens nor classes"),
    ],
)
@pytest.mark.extended
def test_a_sweep_that_cannot_be_done_says_why(api, changes, cause):
    assert cause in api("sweep", 422, **CONTEST | changes)["detail"]


@pytest.mark.parametrize(
    ("edit", "allows"),
    [
        ({"type": "mask", "shape": "causal"}, lambda q, k: k <= q),
        ({"type": "mask", "shape": "window", "size": 2}, lambda q, k: (k - q).abs() <= 2),
        ({"type": "mask", "shape": "padding", "size": 9}, lambda q, k: (k < 9) & (q >= 0)),
        ({"type": "block", "query": [11], "key": [2, 9]}, lambda q, k: ~((q == 11) & ((k == 2) | (k == 9)))),
    ],
)
def test_a_forced_mask_is_the_stock_model_under_that_mask(api, edit, allows):
    mask = allows(torch.arange(16)[:, None], torch.arange(16))
    additive = torch.where(mask, 0.0, -torch.inf)[None, None]
    expected = stock(BERT)(
        ids_of(api, text=TROPHY), attention_mask=additive, output_attentions=True
    ).attentions[10][0, 4]
    edited = api("attention", text=TROPHY, layer=10, head=4, edits=[edit])
    np.testing.assert_allclose(edited["weights"], expected, atol=1e-4)
    assert edited["mask"] == mask.tolist()


def test_an_edit_of_one_head_changes_that_head_and_later_layers_only(api):
    def changed(layer, head):
        place = {"text": TROPHY, "layer": layer, "head": head}
        edits = [
            {"type": "scale", "layer": 8, "head": 10, "value": 1},
            {"type": "block", "layer": 8, "head": 9, "query": [1], "key": [2]},
        ]
        return not np.allclose(
            api("attention", **place)["weights"], api("attention", **place, edits=edits)["weights"], atol=1e-5
        )

    assert [changed(7, 10), changed(8, 8), changed(8, 9), changed(8, 10), changed(9, 0)] == [
        False,
        False,
        True,
        True,
        True,
    ]
    dot = torch.tensor(api("explain", text=TROPHY, layer=8, head=10, query=3)["dot"])
    unscaled = api(
        "attention", text=TROPHY, layer=8, head=10, edits=[{"type": "scale", "layer": 8, "value": 1}]
    )
    np.testing.assert_allclose(unscaled["weights"][3], dot.softmax(0), atol=1e-5)


@pytest.mark.parametrize(("model", "layer"), [(DISTILBERT, 5), (T5, 5), (SMOL, 0)])
@pytest.mark.extended
def test_without_positions_word_order_does_not_matter(api, model, layer):
    def weight_on_cat(text, edits):
        map = api("attention", model=model, text=text, layer=layer, head=1, edits=edits)
        labels = [key["label"] for key in map["keys"]]
        return map["weights"][labels.index("today")][labels.index("cat")]

    texts, off = ("the cat saw dog today", "the dog saw cat today"), [{"type": "positions_off"}]
    assert weight_on_cat(texts[0], off) == pytest.approx(weight_on_cat(texts[1], off), abs=1e-5)
    assert weight_on_cat(texts[0], []) != pytest.approx(weight_on_cat(texts[1], []), abs=1e-5)
    assert api("positions", model=model, text=texts[0], edits=off)["scheme"] == "none"


@pytest.mark.parametrize("input", [FRENCH, {"model": DISTILGPT2, "text": MARY}])
@pytest.mark.extended
def test_edits_reach_generation_with_or_without_the_cache(api, input):
    edits = [
        {"type": "mask", "kind": "decoder", "shape": "window", "size": 1},
        {"type": "silence", "layer": 1, "method": "mean"},
    ]
    plain, cached, uncached = (
        api("run", **input, max_new_tokens=8, **more)["generation"]["text"]
        for more in ({}, {"edits": edits}, {"edits": edits, "kv_cache": False})
    )
    assert plain != cached == uncached


@pytest.mark.extended
def test_edits_never_leak_between_requests_that_run_at_once(api):
    def last_layer(number):
        edits = [{"type": "silence", "layer": 0}] if number % 2 else []
        return api("attention", model=DISTILBERT, text=f"{TROPHY} {number}", layer=5, edits=edits)["weights"]

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(last_layer, range(12)))
    for number, weights in enumerate(together):
        ids = ids_of(api, model=DISTILBERT, text=f"{TROPHY} {number}")
        assert np.allclose(
            weights, stock(DISTILBERT)(ids, output_attentions=True).attentions[5][0, 0], atol=1e-4
        ) == (number % 2 == 0)


@pytest.mark.parametrize(
    ("model", "place"),
    [(SMOL, "model.layers.17.self_attn.o_proj"), (DISTILGPT2, "transformer.h.3.attn.c_proj")],
)
@pytest.mark.extended
def test_patching_after_a_shared_start_equals_a_hook_on_the_stock_model(api, model, place):
    swept = api("sweep", **CONTEST | {"model": model}, method="patch", corrupted_text=MARY_TWICE)
    layer = int(place.split(".")[2])
    head = int(np.abs(swept["effects"][layer]).argmax())
    own, clean = slice(64 * head, 64 * head + 64), []

    def swap(_, args):
        clean.append(args[0])
        joined = args[0].clone()
        joined[..., own] = clean[0][..., own]
        return joined

    with stock(model).get_submodule(place).register_forward_pre_hook(swap):
        logits = [
            stock(model)(ids_of(api, model=model, text=text)).logits[0, -1] for text in (MARY, MARY_TWICE)
        ][1]
    lead = float(logits[swept["answer"]["id"]] - logits[swept["rival"]["id"]])
    restored = (lead - swept["corrupted_baseline"]) / (swept["baseline"] - swept["corrupted_baseline"])
    assert swept["effects"][layer][head] == pytest.approx(restored, abs=2e-4)
