"""Every kind of outcome and source, checked against runs of the shortened input."""

import pytest
import torch
from references import stock
from typer.testing import CliRunner

import headscope
from headscope.cli import cli
from headscope.model.progress import listening
from support import (
    DISTILBERT,
    DISTILGPT2,
    GPT2,
    MARY,
    SENTIMENT,
    SMOL,
    SQUAD,
    T5,
    TROPHY,
    UNICODE,
    tiny_checkpoint,
)

TURN = "The plot sounds wonderful, but the film is not."
NOTES = "The gate is green.\n\nThe key is under the mat. Lunch is at noon."


def top(result):
    return result["sources"][result["order"][0]]


def first_choice(api, **input):
    return api("run", **input)["prediction"]["slots"][0]["candidates"]


@pytest.mark.extended
def test_a_class_rests_on_words_for_and_against(api):
    why = api("attribute", model=SENTIMENT, text=TURN)
    scores = {each["label"]: each["score"] for each in why["sources"]}
    assert [TURN[each["start"] : each["end"]] for each in why["sources"]] == list(why["labels"]["rows"])
    assert (why["outcome"], top(why)["label"], min(scores, key=scores.get)) == (
        "NEGATIVE",
        "not",
        "wonderful",
    )
    assert (
        why["summary"]
        == "Without “not”, “NEGATIVE” falls from 99% to under 0.1%, and the model answers “POSITIVE”."
    )
    for source in why["sources"][::3]:
        shorter = first_choice(
            api, model=SENTIMENT, text=TURN[: source["start"]] + " " + TURN[source["end"] :]
        )
        wanted = next(each["probability"] for each in shorter if each["label"] == "NEGATIVE")
        assert source["probability_without"] == pytest.approx(wanted, abs=1e-4)
    other = api("attribute", model=SENTIMENT, text=TURN, answer="positive")
    assert other["scores"] == pytest.approx([-each for each in why["scores"]], abs=0.01)


@pytest.mark.extended
def test_a_masked_word_keeps_its_mask(api):
    why = api("attribute", model=DISTILBERT, text="In France, people speak [MASK] at home.")
    assert why["outcome"] == "french"
    assert {why["sources"][at]["label"] for at in why["order"][:2]} == {"France", "speak"}
    assert "[MASK]" not in why["labels"]["rows"]
    shorter = first_choice(api, model=DISTILBERT, text="In France, people speak [MASK] home.")
    at = next(each for each in why["sources"] if each["label"] == "at")
    wanted = next(each["probability"] for each in shorter if each["label"] == "french")
    assert at["probability_without"] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.extended
def test_an_answer_span_is_followed_as_its_tokens_move(api):
    asked = {
        "model": SQUAD,
        "text": "Where is the key?",
        "text_pair": "Sadly the key is in the shed. The cat is out.",
    }
    why = api("attribute", **asked)
    assert why["probability"] == pytest.approx(
        api("run", **asked)["prediction"]["span"]["probability"], abs=1e-4
    )
    sadly = next(each for each in why["sources"] if each["label"] == "Sadly")
    shorter = api("run", **asked | {"text_pair": asked["text_pair"][6:]})["prediction"]
    assert (shorter["text"], sadly["segment"], sadly["start"]) == (why["outcome"], 1, 0)
    assert sadly["probability_without"] == pytest.approx(shorter["span"]["probability"], abs=1e-4)


def test_a_score_is_its_own_value(tmp_path):
    folder = tiny_checkpoint(tmp_path, "BertForSequenceClassification", num_labels=1)
    trace = headscope.run("the trophy was too big", folder)
    why, deleted = trace.attribute(), trace.without(sources=[1])
    assert (why.probability, why.value) == (None, pytest.approx(trace.prediction.scores[0].value, abs=1e-5))
    assert deleted.value == pytest.approx(
        headscope.run("the was too big", folder).prediction.scores[0].value, abs=1e-5
    )
    assert trace.curves(order=why.order).measure == "value"


def test_a_lead_is_carried_by_the_name_movers(api):
    why = api("attribute", model=GPT2, text=MARY, answer="Mary", rival="John")
    assert (why["value"], top(why)["label"]) == (pytest.approx(2.006, abs=0.005), "Mary")
    assert {(9, 9), (10, 0)} <= {(each["layer"], each["head"]) for each in top(why)["heads"]}
    assert why["sources"][0]["score"] != 0, "the first word has no gate, so it is really deleted"


@pytest.mark.extended
def test_a_given_answer_of_several_tokens(api):
    why = api("attribute", model=DISTILGPT2, text="The Statue of Liberty is in", answer="New York")
    ids = [
        each["id"]
        for each in api("run", model=DISTILGPT2, text="The Statue of Liberty is in New York")["tokens"]
    ]
    chances = stock(DISTILGPT2)(torch.tensor([ids])).logits[0].softmax(-1)
    assert why["probability"] == pytest.approx(float(chances[-3, ids[-2]] * chances[-2, ids[-1]]), rel=1e-3)


@pytest.mark.parametrize(("word", "source"), [("rote", "red"), ("Fahrrad", "bicycle")])
def test_a_span_of_a_translation_rests_on_its_own_word(api, word, source):
    asked = {
        "model": T5,
        "text": "translate English to German: The red door is open. My sister has a bicycle.",
    }
    at = [each["predicts"] for each in api("run", **asked)["output_tokens"]].index(word)
    why = api("attribute", **asked, span=[at, at + 1])
    assert (why["outcome"], top(why)["label"], why["kind"]) == (word, source, "cross")


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.extended
def test_passages_agree_with_the_long_prompt_calls(api, chat):
    asked = {
        "text": NOTES,
        "question": "Where is the key?" if chat else "The key is under the",
        "answer": "mat",
    }
    reading = api("long/read", **asked, chat=chat)
    why = api("attribute", **reading["input"], **reading["case"], unit="sentence")
    assert why["labels"]["rows"] == [each["text"] for each in reading["passages"]]
    assert (why["probability"], why["order"][0]) == (pytest.approx(reading["probability"], rel=1e-3), 1)
    for fact in (0, 1):
        wanted = api("long/without", **asked, chat=chat, fact=fact)["probability_without"]
        assert why["sources"][fact]["probability_without"] == pytest.approx(wanted, rel=0.01)


@pytest.mark.extended
def test_an_answer_that_the_model_knew_rests_on_no_passage(api):
    text = f"{NOTES}\n\nThe capital of Japan is"
    why = api("attribute", model=SMOL, text=text, answer="Tokyo", unit="sentence", within=[0, len(NOTES)])
    assert why["summary"].startswith("No sentence matters: the model knew this, or made it up. Without all 3")
    assert not why["check"]["matters"]


@pytest.mark.extended
def test_a_pictures_top_patches_matter_more_than_attentions(api):
    asked = {"model": "google/vit-base-patch16-224", "media": "cat"}
    why = api("attribute", **asked)
    assert [why["sources"][at]["box"] for at in (0, 15)] == [
        pytest.approx([0, 0, 1 / 14, 1 / 14]),
        pytest.approx([1 / 14, 1 / 14, 2 / 14, 2 / 14]),
    ]
    by_attention = sorted(range(196), key=lambda at: -why["sources"][at]["attention"])
    other = api("without", **asked, sources=by_attention[: len(why["check"]["sources"])])
    assert why["check"]["probability"] < why["probability"] / 2 < other["probability"]


@pytest.mark.extended
def test_a_transcripts_word_rests_on_the_time_when_it_was_said(api):
    asked = {"model": "openai/whisper-tiny", "media": "speech"}
    said = next(each for each in api("times", **asked)["words"] if each["label"] == "because")
    at = [each["predicts"] for each in api("run", **asked)["output_tokens"]].index("because")
    why = api("attribute", **asked, span=[at, at + 1], deletions=2)
    assert said["start"] - 0.3 <= top(why)["start"] <= said["end"] + 0.1


@pytest.mark.parametrize("unit", ["token", "word", "paragraph"])
@pytest.mark.parametrize("model", [DISTILGPT2, SENTIMENT, T5, "tiny-decoder"])
@pytest.mark.extended
def test_any_text_has_sources_in_order(api, model, unit):
    why = api(
        "attribute", model=model, text=UNICODE, unit=unit, edits=[{"type": "silence", "layer": 0, "head": 0}]
    )
    starts = [each["start"] for each in why["sources"]]
    assert starts == sorted(starts)
    assert all(isinstance(each, float) for each in why["scores"])
    assert "edited" in why["labels"]["notes"][-1]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"model": DISTILBERT, "text": "No gap here"}, "no word to fill in"),
        ({"unit": "patch"}, "has no patch units"),
        ({"unit": "sentence"}, "only one sentence"),
        ({"span": [0, 2]}, "this run has none"),
        ({"max_new_tokens": 2, "span": [5, 9]}, "holds no words"),
        ({"max_new_tokens": 2, "rival": "cat"}, "against one token"),
        ({"answer": "cat", "rival": "cat"}, "are the same"),
        ({"within": [900, 999]}, "is no word"),
        ({"deletions": 1000}, "at most 256"),
        ({"edits": [{"type": "block", "query": [1], "key": [0]}]}, "Undo that edit"),
    ],
)
@pytest.mark.extended
def test_what_cannot_be_explained_says_why(api, asked, cause):
    assert (
        cause
        in api("attribute", 422, **{"model": DISTILGPT2, "text": "The dog chased the"} | asked)["detail"]
    )


@pytest.mark.extended
def test_an_estimate_comes_before_the_checked_result():
    partials = []
    with listening(lambda progress: progress.partial and partials.append(progress.partial)):
        result = headscope.run(TURN, SENTIMENT).attribute()
    assert [(each.check, each.order[0]) for each in partials] == [(None, result.order[0])]


@pytest.mark.extended
def test_the_command_prints_the_same_scores(api):
    why = api("attribute", model=SENTIMENT, text=TURN)
    lines = CliRunner().invoke(cli, ["why", TURN, "--model", SENTIMENT]).stdout.splitlines()
    assert (lines[0], lines[-1]) == ("Why “NEGATIVE”?", why["summary"])
    assert (float(lines[1].split()[0]), lines[1].split()[1]) == (
        pytest.approx(top(why)["score"], abs=0.02),
        "not",
    )


@pytest.mark.parametrize(
    ("model", "text"), [("tiny-encoder", TROPHY), ("tiny-decoder", "lamp fox"), ("tiny-seq2seq", "the door")]
)
def test_a_built_in_model_answers_even_without_every_source(api, model, text):
    why = api("attribute", model=model, text=text)
    everything = api("without", model=model, text=text, sources=why["order"])
    assert why["outcome"] == api("run", model=model, text=text)["prediction"]["text"]
    assert everything["probability"] != why["probability"]


@pytest.mark.extended
def test_words_are_ordered_at_least_as_well_as_by_leaving_one_out():
    trace = headscope.run("Beautifully shot, but there is nothing behind the images.", SENTIMENT)
    why = trace.attribute()
    alone = sorted(why.order, key=lambda at: why.sources[at].probability_without)
    assert sum(trace.curves(order=why.order).given) < sum(trace.curves(order=alone).given) + 0.05
