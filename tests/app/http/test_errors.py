import pytest

from support import GPT2, ROBERTA, SMOL, T5, TROPHY


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("run", {"text": ""}, "The text is empty"),
        ("run", {"text": " \n"}, "holds nothing"),
        ("run", {"text": "a" * 500_001}, "500,000 characters"),
        ("run", {"texts": "a"}, "no such field"),
        ("run", {"target": "a"}, "takes no target"),
        ("run", {"max_new_tokens": 3}, "cannot generate"),
        ("run", {"model": GPT2, "chat": True}, "no chat template"),
        ("run", {"model": GPT2, "text": "cat " * 600, "max_new_tokens": 500}, "at most 524 beside 500 new"),
        ("run", {"model": T5, "target": "cat " * 600}, "The target has 601 tokens"),
        ("run", {"edits": [{"type": "silence", "head": 12}]}, "from 0 to 11"),
        ("run", {"edits": [{"type": "block", "query": [99], "key": [0]}]}, "from 0 to 15"),
        ("run", {"edits": [{"type": "mask", "shape": "window"}]}, "needs a size"),
        ("attention", {"layer": 29}, "Choose a layer from 0 to 11"),
        ("attention", {"head": -1}, "“head” must be at least 0."),
        ("attention", {"kind": "cross"}, "Choose encoder"),
        ("attention", {"rows": [3, 99]}, "within [0, 16]"),
        ("attention", {"model": T5, "kind": "cross", "rollout": True}, "one sequence"),
        ("heads", {"query": [1]}, "either query and key, or metric"),
        ("explain", {"query": 16}, "from 0 to 15"),
    ],
)
def test_bad_input_names_its_cause(api, path, body, cause):
    assert cause in api(path, 422, **{"text": TROPHY} | body)["detail"]


def test_the_limit_is_exact_and_a_cut_is_stated(api):
    assert len(api("run", text="cat " * 510)["tokens"]) == 512
    refusal = api("run", 422, text="cat " * 511)
    assert refusal["code"] == "too_long"
    assert all(part in refusal["detail"] for part in ("513 tokens", "at most 512", "cut"))
    cut = api("run", text="Why?", text_pair="cat " * 600, truncate=True)
    assert [token["label"] for token in (*cut["tokens"][:4], cut["tokens"][-1])] == [
        "[CLS]",
        "Why",
        "?",
        "[SEP]",
        "[SEP]",
    ]
    assert cut["notes"] == ["The text was cut to fit: 512 of its 605 tokens are kept."]


@pytest.mark.extended
def test_a_cut_keeps_the_chat_template_whole(load):
    from headscope.model.core.inputs import Input
    from headscope.model.running.prompt import prepare

    ids = prepare(load(SMOL), Input(text="cat " * 9000, chat=True, truncate=True)).ids
    assert len(ids) == 8192
    assert load(SMOL).tokenizer.decode(ids).endswith("cat<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.extended
def test_the_wrong_spelling_of_a_mask_gets_a_hint(api):
    assert "<mask>" in api("run", model=ROBERTA, text="Rain is [MASK].")["notes"][0]
    assert api("run", model=ROBERTA, text="Rain is <mask>.")["notes"] == []


def test_a_request_cannot_name_a_folder(api, tmp_path):
    assert "not a model name" in api("run", 404, model=str(tmp_path), text="a")["detail"]


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        (b'{"text": "a"}', "application/x-www-form-urlencoded", "Content-Type: application/json"),
        (b'{"text": ', "application/json", "not valid JSON"),
        (rb'{"text": "\ud800"}', "application/json", "“text” "),
    ],
)
def test_a_malformed_body_names_its_cause(client, content, kind, cause):
    response = client.post("/api/v1/run", content=content, headers={"Content-Type": kind})
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)
