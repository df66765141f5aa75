import json

import numpy as np
import pytest
import torch
from references import stock

from headscope.model.core.inputs import Sampling
from headscope.model.running.generate import choose
from support import DISTILGPT2, SMOL, T5

STORY = {"model": DISTILGPT2, "text": "Once upon a time", "max_new_tokens": 10}


def chosen(run):
    return [step["chosen"]["id"] for step in run["generation"]["steps"]]


@pytest.mark.parametrize(
    "input", [STORY, {"model": T5, "text": "translate English to German: Thank you.", "max_new_tokens": 10}]
)
@pytest.mark.extended
def test_greedy_output_is_stock_generates_with_or_without_the_cache(api, input):
    cached, uncached = api("run", **input), api("run", **input, kv_cache=False)
    prompt = [token["id"] for token in cached["tokens"] if token["origin"] == "text"]
    expected = (
        stock(input["model"]).generate(torch.tensor([prompt]), max_new_tokens=10, do_sample=False)[0].tolist()
    )
    assert chosen(cached) == chosen(uncached) == expected[1 if cached["output_tokens"] else len(prompt) :]
    assert {step["cache_bytes"] for step in uncached["generation"]["steps"]} == {0}


@pytest.mark.extended
def test_the_cache_grows_by_one_key_and_value_a_layer(api):
    sizes = [step["cache_bytes"] for step in api("run", **STORY)["generation"]["steps"]]
    assert sizes == [tokens * 6 * 2 * 768 * 4 for tokens in range(4, 14)]


@pytest.mark.extended
def test_given_output_ids_make_the_same_trace(api):
    run = api("run", **STORY)
    again = {"model": DISTILGPT2, "text": STORY["text"], "output_ids": chosen(run)}
    assert api("run", **again)["tokens"] == run["tokens"]
    assert run["tokens"][3]["predicts"] == run["tokens"][4]["label"]
    np.testing.assert_allclose(
        api("attention", **again, layer=4)["weights"],
        api("attention", **STORY, layer=4)["weights"],
        atol=1e-5,
    )


@pytest.mark.extended
def test_a_seed_gives_its_own_text_again(api):
    def sampled(seed, **more):
        return chosen(api("run", **STORY, sampling={"seed": seed}, **more))

    assert sampled(1) == sampled(1, kv_cache=False) != sampled(2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.1, 0.6, 0.3]),
        ({"top_k": 2}, [0, 2 / 3, 1 / 3]),
        ({"top_p": 0.5}, [0, 1, 0]),
        ({"top_p": 0.7}, [0, 2 / 3, 1 / 3]),
        ({"temperature": 0.5}, [1 / 46, 36 / 46, 9 / 46]),
    ],
)
def test_sampling_draws_from_the_stated_distribution(options, expected):
    random, logits = torch.Generator().manual_seed(0), torch.tensor([0.1, 0.6, 0.3]).log()
    draws = [choose(logits, Sampling(**options), random) for _ in range(2000)]
    np.testing.assert_allclose(np.bincount(draws, minlength=3) / 2000, expected, atol=0.03)


@pytest.mark.extended
def test_tokens_stream_before_the_result_and_the_chat_template_is_shown(client):
    body = {"model": SMOL, "text": "What is the capital of Japan?", "chat": True, "max_new_tokens": 12}
    *progress, last = map(
        json.loads,
        client.post("/api/v1/run", json=body, headers={"Accept": "application/x-ndjson"}).iter_lines(),
    )
    streamed = [line["progress"]["partial"] for line in progress if line["progress"]["partial"]]
    assert streamed == last["result"]["generation"]["steps"]
    assert "Tokyo" in "".join(step["output"] for step in streamed)
    assert {"<|im_start|>", "system", "user"} <= {
        t["label"] for t in last["result"]["tokens"] if t["origin"] == "template"
    }
