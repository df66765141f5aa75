"""The server reads a shared opening only once, and gives the numbers of a fresh run."""

import numpy as np
import pytest
import torch

from headscope.model.analysis.cost import Shape
from headscope.model.analysis.registry import find
from headscope.model.analysis.session import Session
from headscope.model.core.inputs import Input
from headscope.model.core.points import Pass
from headscope.model.running.prefixes import longest_prefix
from headscope.model.running.run import run
from support import DISTILGPT2, MARY, SMOL

DOCUMENT = " ".join(
    f"Room {number} is {colour}." for number, colour in enumerate(["red", "blue", "green"] * 28)
)


@pytest.fixture
def rows_read(monkeypatch):
    """The number of queries in each attention call."""
    rows, attend = [], Pass.attend
    monkeypatch.setattr(
        Pass, "attend", lambda *args, **options: rows.append(args[2].shape[2]) or attend(*args, **options)
    )
    return rows


def fresh(load, name, **fields):
    return find(name)(find(name).body(**fields), Session(models=load))


@pytest.mark.parametrize("text", [f"Once more. {MARY}", DOCUMENT], ids=["short", "long"])
@pytest.mark.extended
def test_a_word_added_is_all_that_is_read(api, load, rows_read, text):
    for earlier in (text[: len(text) // 2], text, text[:20]):
        api("run", model=DISTILGPT2, text=earlier)
    body = {"model": DISTILGPT2, "text": f"{text} Then", "layer": 5, "head": 3}
    rows_read.clear()
    weights = api("attention", **body)["weights"]
    assert rows_read == [1] * 6
    np.testing.assert_allclose(weights, fresh(load, "attention", **body).weights, atol=1e-5)


@pytest.mark.extended
def test_a_second_question_reads_only_itself(api, load, rows_read):
    body = {"model": SMOL, "text": DOCUMENT[:600], "chat": True, "max_new_tokens": 5, "fact": 1}
    api("long/read", **body, question="Which room is red?")
    rows_read.clear()
    second = api("long/read", **body, question="Is room 1 blue?")
    assert max(rows_read) < 20 < 128 < second["tokens"]
    alone = fresh(load, "long/read", **body, question="Is room 1 blue?")
    assert (second["answer"], second["probability"]) == (
        alone.answer,
        pytest.approx(alone.probability, rel=1e-3),
    )
    np.testing.assert_allclose(second["fact_scores"], alone.fact_scores, atol=1e-5)


@pytest.mark.extended
def test_a_chats_next_turn_reads_only_itself(api, load, rows_read):
    turns = [{"role": "user", "content": DOCUMENT[:200]}]
    api("run", model=SMOL, messages=turns)
    body = {
        "model": SMOL,
        "messages": [*turns, {"role": "assistant", "content": "Yes."}],
        "text": "Why?",
        "layer": 29,
    }
    rows_read.clear()
    weights = api("attention", **body)["weights"]
    assert max(rows_read) < 20 < 80 < len(weights)
    np.testing.assert_allclose(weights, fresh(load, "attention", **body).weights, atol=1e-4)


@pytest.mark.extended
def test_continuing_leaves_the_earlier_trace_as_it_was_and_keeps_only_its_own(load):
    model, text = load(DISTILGPT2), DOCUMENT[:700]
    earlier = run(model, Input(text=text, max_new_tokens=2))
    keys = earlier.record(None, 5).k.clone()
    input = Input(text=f"{text} But", max_new_tokens=6)
    later, uncached = run(model, input, earlier), run(model, input.replace(kv_cache=False))
    assert torch.equal(earlier.record(None, 5).k, keys)
    torch.testing.assert_close(later.attention(5, 0), uncached.attention(5, 0), atol=1e-5, rtol=0)
    assert later.nbytes < 1.01 * uncached.nbytes


@pytest.mark.extended
def test_only_a_trace_that_was_read_the_same_way_is_continued_and_its_tokens_cost_nothing(load):
    model, input = load(DISTILGPT2), Input(model=DISTILGPT2, text=DOCUMENT[:400])
    plain, edited = run(model, input), run(model, Input(**vars(input) | {"edits": [{"type": "silence"}]}))
    longer = input.replace(text=f"{input.text} too")
    prefix = longest_prefix(model, longer, [plain, edited])
    assert (prefix.trace.input, prefix.tokens) == (input, plain.length)
    for other in ({"model": SMOL}, {"chat": True}, {"kv_cache": False}, {"edits": edited.input.edits}):
        assert longest_prefix(model, longer.replace(**other), [plain]) is None
    shape = Shape.counted(model, longer)
    assert shape.run(longer, prefix.tokens).seconds < shape.run(longer).seconds / 4
