"""What is said around the numbers: words of an output, captions, alignment and conclusions."""

import csv
import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import stock

import headscope
from headscope.model.text.alignment import align
from headscope.model.text.tokens import read
from support import BERT, GPT2, ROBERTA, T5, TROPHY, tiny_checkpoint

FRIDGE = {
    "model": T5,
    "text": "translate English to German: The refrigerator is in the living room.",
    "kind": "cross",
}
GERMAN = ["Der", "Kühlschrank", "befindet", "sich", "im", "Wohnzimmer", ".", "</s>"]


def test_a_row_by_word_is_the_steps_that_write_one_whole_word(api):
    by_token, by_word = api("attention", **FRIDGE), api("attention", **FRIDGE, level="word")
    assert [row["predicts"] for row in by_word["queries"]] == GERMAN
    steps = [row["index"] for row in by_token["queries"] if row["predicts"] in ("Kühl", "schrank")]
    columns = [key["index"] for key in by_token["keys"] if key["word"] == 6]
    assert by_word["weights"][1][6] == pytest.approx(
        np.array(by_token["weights"])[steps][:, columns].sum(1).mean()
    )
    keys = api("attention", **FRIDGE | {"kind": "decoder"}, level="word")["keys"]
    assert [key["label"] for key in keys] == ["<pad>", *GERMAN[:-1]]


@given(st.lists(st.sampled_from([" unplugged", " it", "!", " Zoë", "\n"]), min_size=1, max_size=5))
def test_a_decoders_rows_write_whole_words_and_cover_every_token(api, load, words):
    ids = [id for word in words for id in load(GPT2).tokenizer.plain_ids(word)]
    map = api("attention", model=GPT2, text="The ferryman", output_ids=ids, level="word")
    assert [row["predicts"] for row in map["queries"] if row["predicts"]] == [
        key["label"] for key in map["keys"][2:]
    ]
    np.testing.assert_allclose(np.sum(map["weights"], 1), 1, atol=1e-5)


def test_a_csv_file_has_the_screens_labels_and_orientation(client):
    def table(**view):
        reply = client.post("/api/v1/attention", json=FRIDGE | {"level": "word", "format": "csv"} | view)
        return np.array(list(csv.reader(io.StringIO(reply.content.decode("utf-8-sig")))))

    plain, turned = table(), table(transpose=True)
    assert list(plain[:, 0]) == ["query \\ key", *(f"▸ {word}" for word in GERMAN)]
    assert (turned[0, 0], turned.T[1:].tolist()) == ("key \\ query", plain[1:].tolist())


def test_special_tokens_can_go_as_rows_and_as_columns(api):
    both = api("attention", text="Birds sing.", hide=["special", "special_rows"])
    assert both["labels"]["rows"] == both["labels"]["columns"] == ["Birds", "sing", "."]
    np.testing.assert_allclose(
        both["weights"], np.array(api("attention", text="Birds sing.")["weights"])[1:-1, 1:-1]
    )
    rows = api("attention", **FRIDGE, hide=["special_rows"])["labels"]["rows"]
    assert (rows[0], rows[-1]) == ("<pad> ▸ Der", "Wohnzimmer ▸ .")
    assert api("attention", text="Birds sing.", hide=["special_rows"], rows=[0, 1])["weights"] == []


@pytest.mark.parametrize("level", ["token", "word"])
@pytest.mark.extended
def test_two_tokenizers_are_aligned_by_characters(api, level):
    text = 'The [MASK] was "too big." Unplugging helped'
    both = api("compare", text=text, other={"model": ROBERTA}, level=level)
    first, second = (
        [(key["start"], key["end"]) for key in both[side]["keys"][1:-1]] for side in ("first", "second")
    )
    assert first == second
    assert "[MASK]" in both["labels"]["columns"]
    np.testing.assert_allclose(np.sum(both["second"]["weights"], 1), 1, atol=1e-5)


@given(st.text('ab é."\n🦊', min_size=1), st.text("ab .", max_size=8), st.sampled_from(["token", "word"]))
@pytest.mark.extended
def test_an_alignment_holds_every_unit_once_and_in_order(load, text, more, level):
    passages = [
        read(load(name).tokenizer.encode(each)[0]) for name, each in ((BERT, text), (ROBERTA, more + text))
    ]
    matches = align(*passages, level)
    for side, passage in enumerate(passages):
        assert [index for match in matches for index in match[side]] == list(range(len(passage.at(level))))


def test_the_list_of_heads_has_the_differences_sign(api):
    both = api(
        "compare",
        text=TROPHY,
        other={"text": TROPHY.replace("big", "small")},
        layer=8,
        head=10,
        query=11,
        key=2,
    )
    assert both["flips"][8][10] == pytest.approx(both["difference"][11][2], abs=1e-6)
    assert both["flips"][8][10] < -0.04


def test_a_blocked_link_without_a_match_asks_for_a_choice(api):
    edits = [{"type": "block", "query": [11], "key": [2]}]
    refusal = api("compare", 422, text=TROPHY, edits=edits, other={"text": "It was too big"})
    assert "“trophy”, which has no match" in refusal["detail"]


def test_a_ranking_and_the_thumbnails_follow_the_weighting(api):
    view = {"text": TROPHY, "weighting": "value"}
    weights = np.array(api("attention", **view, layer=6, head=3)["weights"])
    assert api("heads", **view, query=[11], key=[15])["scores"][6][3] == pytest.approx(
        weights[11, 15], abs=1e-6
    )
    np.testing.assert_allclose(api("overview", **view)["pictures"][6][3], 254 * weights**0.5, atol=0.51)


def test_a_reranker_gives_its_raw_score(api):
    name, pair = "cross-encoder/ms-marco-MiniLM-L6-v2", {"text": "Who sang?", "text_pair": "The birds sang."}
    run = api("run", model=name, **pair)
    ids, segments = (torch.tensor([[token[field] for token in run["tokens"]]]) for field in ("id", "segment"))
    score = float(stock(name)(ids, token_type_ids=segments).logits)
    assert (run["prediction"]["task"], run["prediction"]["slots"]) == ("score", [])
    assert run["prediction"]["scores"] == [{"label": "Score", "value": pytest.approx(score, abs=1e-3)}]


def test_each_label_of_a_multi_label_classifier_has_its_own_sigmoid(tmp_path):
    options = {"num_labels": 3, "problem_type": "multi_label_classification"}
    trace = headscope.run(TROPHY, tiny_checkpoint(tmp_path, "BertForSequenceClassification", **options))
    expected = stock(tmp_path)(torch.tensor([[token.id for token in trace.tokens]])).logits[0].sigmoid()
    swept = trace.sweep(0, 2)
    assert [swept.answer.probability, swept.rival.probability] == pytest.approx(
        expected[[0, 2]].tolist(), abs=1e-5
    )
