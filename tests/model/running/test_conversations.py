"""`messages` and `input_ids`."""

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from headscope.model.core.inputs import Input
from headscope.model.loading import download
from headscope.model.running.prompt import prepare
from headscope.model.text.tokens import read
from support import DISTILGPT2, SMOL

TURNS = [
    {"role": "system", "content": "Answer in one word."},
    {"role": "user", "content": "My dog is called Pistachio."},
    {"role": "assistant", "content": "Nice!"},
    {"role": "user", "content": "What is my dog called?"},
]
CONTENTS = st.lists(
    st.sampled_from(["user", "Nice", " ", "\n", "é", "🦊", "assistant\n", "."]), max_size=5
).map("".join)


@pytest.fixture(scope="module")
def stock(load):
    load(SMOL)
    return transformers.AutoTokenizer.from_pretrained(download.cached(SMOL))


@given(st.lists(CONTENTS, min_size=1, max_size=4))
@pytest.mark.extended
def test_turns_are_the_templates_tokens_and_each_knows_its_place(load, stock, contents):
    turns = [
        {"role": ("user", "assistant")[index % 2], "content": each} for index, each in enumerate(contents)
    ]
    passage = read(prepare(load(SMOL), Input(messages=turns)).encodings)
    expected = stock.apply_chat_template(turns, add_generation_prompt=turns[-1]["role"] == "user")
    assert passage.ids == expected["input_ids"]
    for index, content in enumerate(contents):
        own = [token for token in passage.tokens if token.segment == index and token.origin == "text"]
        covered = {at for token in own for at in range(token.start, token.end)}
        assert covered >= {at for at, character in enumerate(content) if not character.isspace()}
        assert covered <= set(range(len(content)))


@pytest.mark.extended
def test_why_finds_the_turn_that_an_answer_rests_on(api):
    asked = {"model": SMOL, "messages": TURNS, "answer": "Pistachio"}
    found = api("attribute", **asked)
    assert (found["unit"], [each["label"] for each in found["sources"]]) == (
        "turn",
        [turn["content"] for turn in TURNS],
    )
    assert found["order"][0] == 1
    emptied = [turn | {"content": ""} if index == 1 else turn for index, turn in enumerate(TURNS)]
    expected = api("attribute", **asked | {"messages": emptied, "deletions": 0})["probability"]
    assert found["sources"][1]["probability_without"] == pytest.approx(expected, rel=1e-3)
    split = api("run", model=SMOL, messages=TURNS[:-1], text=TURNS[-1]["content"])
    assert split["tokens"] == api("run", model=SMOL, messages=TURNS)["tokens"]


@pytest.mark.extended
def test_token_ids_are_read_as_they_are(api):
    ids = [1169, 220, 9246, 220, 220, 49720]  # no tokenizer would cut the text so
    found = api("run", model=DISTILGPT2, input_ids=ids, max_new_tokens=2)
    assert [token["id"] for token in found["tokens"]][:6] == ids
    assert [each["label"] for each in api("attribute", model=DISTILGPT2, input_ids=ids)["sources"]][:2] == [
        "the",
        "cat",
    ]
    assert "from 0 to 50256" in api("run", 422, model=DISTILGPT2, input_ids=[60_000])["detail"]
    assert "whole input" in api("run", 422, model=DISTILGPT2, input_ids=ids, text="a")["detail"]
    assert "no chat template" in api("run", 422, model=DISTILGPT2, messages=TURNS)["detail"]
