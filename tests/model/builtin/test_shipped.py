"""The shipped models, through the same API as any other."""

import numpy as np
import pytest

from headscope.model.builtin.shipped import SHIPPED, path_of
from support import TROPHY

SMALL = TROPHY.replace("big", "small")
SENTENCE = "the black cat sees a small white house"
TEXTS = {
    "tiny-encoder": TROPHY,
    "tiny-decoder": "lamp river seven cloud fox lamp river seven cloud",
    "tiny-seq2seq": SENTENCE,
    "tiny-rnn": SENTENCE,
}
TRANSLATORS = ["tiny-seq2seq", "tiny-rnn"]


def test_the_catalogue_lists_them_with_their_accuracy(client):
    listed = {model["name"]: model for model in client.get("/api/v1/models").json()["models"]}
    for name in SHIPPED:
        assert listed[name]["downloaded"]
        assert listed[name]["accuracy"] >= 0.98
    assert sum(path_of(name).stat().st_size for name in SHIPPED) < 3_000_000


@pytest.mark.parametrize(("text", "noun", "key"), [(TROPHY, "trophy", 1), (SMALL, "suitcase", 6)])
def test_a_head_moves_with_the_adjective(api, text, noun, key):
    run = api("run", model="tiny-encoder", text=text)
    assert run["prediction"]["text"] == noun
    assert [run["tokens"][at]["label"] for at in (8, key)] == ["it", noun]
    assert api("attention", model="tiny-encoder", text=text, layer=1, head=1)["weights"][8][key] > 0.5


def test_patching_finds_that_the_last_layer_carries_the_answer(api):
    swept = api(
        "sweep",
        model="tiny-encoder",
        text=TROPHY,
        corrupted_text=SMALL,
        method="patch",
        answer="trophy",
        rival="suitcase",
    )
    assert swept["baseline"] > 0 > swept["corrupted_baseline"]
    assert sum(swept["effects"][1]) > 0.8


def test_the_decoder_continues_with_an_induction_head(api):
    input = {"model": "tiny-decoder", "text": TEXTS["tiny-decoder"]}
    assert api("run", **input, max_new_tokens=4)["generation"]["text"] == " fox lamp river seven"
    assert np.max(api("heads", **input, metric="induction")["scores"]) > 0.8


@pytest.mark.parametrize("model", TRANSLATORS)
def test_translation_and_its_alignment(api, model):
    assert api("run", model=model, text="This is very good")["prediction"]["text"] == "c'est très bien"
    run = api("run", model=model, text=SENTENCE)
    assert run["prediction"]["text"] == "le chat noir voit une petite maison blanche"
    weights = np.array(api("attention", model=model, text=SENTENCE, kind="cross", combine="mean")["weights"])
    looked_at = [run["tokens"][key]["label"] for key in weights.argmax(1)]
    assert looked_at[1:8] == ["cat", "black", "sees", "a", "small", "house", "white"]


def test_explain_gives_the_additive_steps(api):
    row = api("explain", model="tiny-rnn", text=SENTENCE, query=2)
    q, k, v, w = (np.array(each) for each in (row["q"], row["k"], row["v"], row["additive"]["w"]))
    scores = np.tanh(q + k) @ w
    weights = np.exp(scores) / np.exp(scores).sum()
    np.testing.assert_allclose(row["additive"]["tanh"], np.tanh(q + k), atol=1e-5)
    np.testing.assert_allclose(row["dot"], scores, atol=1e-4)
    np.testing.assert_allclose(row["context"], weights @ v, atol=1e-4)
    np.testing.assert_allclose(
        api("attention", model="tiny-rnn", text=SENTENCE)["weights"][2], weights, atol=1e-5
    )


@pytest.mark.parametrize("model", SHIPPED)
def test_every_view_answers_for_every_kind(api, model):
    input = {"model": model, "text": TEXTS[model]}
    for kind in api("run", **input)["kinds"]:
        for weighting in ("attention", "value"):
            weights = api("attention", **input, kind=kind, weighting=weighting)["weights"]
            np.testing.assert_allclose(np.sum(weights, 1), 1, atol=1e-5)
        assert api("explain", **input, kind=kind)["projection"]
        assert api("overview", **input, kind=kind)["pictures"]
        assert api("positions", **input, kind=kind)["scheme"] in ("sinusoidal", "rotary", "none")


@pytest.mark.parametrize("model", ["tiny-decoder", *TRANSLATORS])
@pytest.mark.parametrize("edits", [[], [{"type": "block", "query": [2], "key": [1]}]])
def test_the_cache_changes_nothing(api, model, edits):
    kind = "decoder" if model == "tiny-decoder" else "cross"
    input = {"model": model, "text": TEXTS[model], "max_new_tokens": 9}
    input["edits"] = [{**edit, "kind": kind} for edit in edits]
    cached, plain = (api("run", **input, kv_cache=on)["generation"]["steps"] for on in (True, False))
    assert cached[-1]["cache_bytes"] > plain[-1]["cache_bytes"] == 0
    for a, b in zip(cached, plain, strict=True):
        assert a["chosen"] == {
            **b["chosen"],
            "probability": pytest.approx(b["chosen"]["probability"], abs=1e-4),
        }
    maps = [api("attention", **input, kind=kind, kv_cache=on)["weights"] for on in (True, False)]
    np.testing.assert_allclose(*maps, atol=1e-4)


@pytest.mark.parametrize("model", TRANSLATORS)
def test_a_sweep_agrees_with_silencing_by_an_edit(api, model):
    input = {"model": model, "text": "the cat", "target": "le chat", "kind": "cross"}
    sweep = {"answer": "chat", "rival": "chien"}
    swept = api("sweep", **input, **sweep)
    edited = api(
        "sweep", **input, **sweep, edits=[{"type": "silence", "kind": "cross", "layer": 0, "head": 0}]
    )
    assert swept["effects"][0][0] == pytest.approx(edited["baseline"] - swept["baseline"], abs=1e-3)
    assert swept["effects"][0][0] < -1


def test_without_positions_order_is_lost(api):
    edits = [{"type": "positions_off"}]
    swapped = "The suitcase didn't fit in the trophy because it was too big"
    first, second = (
        api("run", model="tiny-encoder", text=text, edits=edits)["prediction"]["slots"][0]["candidates"][0]
        for text in (TROPHY, swapped)
    )
    assert first == {**second, "probability": pytest.approx(second["probability"], abs=1e-4)}
    assert "Undo" in api("run", 422, model="tiny-rnn", text=SENTENCE, edits=edits)["detail"]


def test_an_unknown_word_is_flagged(api):
    run = api("run", model="tiny-seq2seq", text="the zebra", target="le zèbre")
    assert "“zebra”, “zèbre”" in run["notes"][0]
    assert run["tokens"][1]["label"] == "zebra <unk>"
    assert "cat" in run["built_in"]["words"]
    assert "at most 14 tokens" in api("run", model="tiny-encoder", text=f"{TROPHY} {TROPHY}")["notes"][0]
