import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headscope.model.text.chat import Turn
from headscope.model.text.tokens import read
from support import BERT, DISTILBERT, DISTILGPT2, GPT2, MARKUP, MODERNBERT, ROBERTA, SMOL, T5, UNICODE

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def passage(load):
    tokenizers = {name: load(name).tokenizer for name in (BERT, GPT2, ROBERTA, T5, MODERNBERT)}
    return lambda name, text: read(tokenizers[name].encode(text)[0])


def labels(tokens):
    return [token.label for token in tokens]


def test_split_characters_and_whitespace_are_legible(passage):
    split = passage(GPT2, UNICODE)
    pieces = [f"{character} {part}/3" for character in "猫🦊" for part in (1, 2, 3)]
    assert labels(split.tokens) == ["na", "ïve", *pieces, "↵↵", "␣", "ok"]
    assert [UNICODE[token.start : token.end] for token in split.tokens[2:8]] == [*"猫猫猫🦊🦊🦊"]
    assert labels(split.words)[:3] == ["naïve", "猫", "🦊"]


def test_repeated_and_special_tokens_keep_their_order(passage):
    assert (
        labels(passage(ROBERTA, "the dog saw the dog, 10 2 2").tokens)
        == "<s> the dog saw the dog , 10 2 2 </s>".split()
    )


@pytest.mark.parametrize("name", [BERT, GPT2, ROBERTA, T5])
def test_words_are_the_same_for_every_tokenizer(name, passage):
    words = passage(name, "Tokenizers didn't misbehave unpredictably.").words
    assert labels(word for word in words if not word.special) == [
        "Tokenizers",
        "didn't",
        "misbehave",
        "unpredictably",
        ".",
    ]


@pytest.mark.parametrize("level", ["token", "word"])
def test_running_text_is_the_text_as_typed(level, passage):
    assert "".join(token.gap + token.label for token in passage(GPT2, MARKUP).at(level)).strip() == MARKUP


def test_a_token_that_the_model_cannot_read_says_so(passage):
    assert labels(passage(BERT, "a 🦊").tokens) == ["[CLS]", "a", "🦊 [UNK]", "[SEP]"]


def test_chat_offsets_index_the_users_own_text(load):
    tokens = read(load(SMOL).tokenizer.encode_chat([Turn("user", "You are here")])).tokens
    own = [token for token in tokens if token.origin == "text"]
    assert [(token.label, token.start, token.end) for token in own] == [
        ("You", 0, 3),
        ("are", 4, 7),
        ("here", 8, 12),
    ]
    assert labels(tokens)[:2] == ["<|im_start|>", "system"]


awkward = st.text(
    st.characters(codec="utf-8", exclude_characters="\ufffd") | st.sampled_from(" \n\ta猫🦊\u200d\u0301"),
    min_size=1,
)


@pytest.mark.parametrize("name", [BERT, GPT2, ROBERTA, T5, MODERNBERT])
@given(text=awkward)
def test_any_text_gives_labels_offsets_and_words_that_hold_together(name, passage, text):
    split = passage(name, text)
    for token in (*split.tokens, *split.words):
        assert token.label.strip()
        assert "\ufffd" not in token.label
        assert 0 <= token.start <= token.end <= len(text)
    for token in split.tokens:
        if (typed := text[token.start : token.end]).isalnum():
            assert all(character in token.label for character in typed)
    assert sorted({token.word for token in split.tokens}) == [word.index for word in split.words]


@pytest.mark.parametrize("model", [DISTILBERT, DISTILGPT2])
@given(text=awkward, level=st.sampled_from(["token", "word"]), head=st.integers(0, 11))
def test_any_text_gives_rows_that_sum_to_one_and_blocked_cells_that_are_zero(model, api, text, level, head):
    map = api("attention", model=model, text=f"{text} x", level=level, layer=2, head=head)
    weights, allowed = np.array(map["weights"]), np.array(map["mask"])
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-5)
    assert not weights[~allowed].any()
    assert (allowed == (np.tri(len(weights)) if model == DISTILGPT2 else 1)).all()
    assert all(key["label"].strip() and key["end"] <= len(text) + 2 for key in map["keys"])
