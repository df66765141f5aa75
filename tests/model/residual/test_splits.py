"""The lens, contributions and a score's sources, against published values and the stock model."""

from math import log

import pytest
import torch
from references import stock

import headscope
from headscope.model.analysis.registry import find
from headscope.model.analysis.session import Session
from headscope.model.core.inputs import Input
from headscope.model.loading.load import load as load_folder
from headscope.model.running.run import run
from support import BERT, GPT2, MARY, SENTIMENT, SMOL, SQUAD, T5, TROPHY, tiny_checkpoint

GROUPED = {"num_key_value_heads": 2, "head_dim": 8}


def check_adds_up(split, tolerance=1e-3):
    """The biases are measured by themselves, so nothing forces this sum."""
    parts = torch.tensor(split["heads"]).sum() + sum(split["mlps"]) + split["embedding"]
    assert float(parts) + split["biases"] == pytest.approx(split["total"], abs=tolerance)
    assert float(parts) + split["rest"] == pytest.approx(split["total"], abs=1e-5)


def test_gpt2_has_the_known_contributions_and_lens(api):
    found = api("contributions", model=GPT2, text=MARY, answer="Mary", rival="John")
    heads = [found["heads"][layer][head] for layer, head in ((9, 6), (10, 7), (10, 0), (10, 2))]
    assert [found["total"], *heads] == pytest.approx([2.006, 1.162, -1.028, 0.723, -0.678], abs=0.005)
    assert found["tokens"][9][6][0] == 1
    layers = api("lens", model=GPT2, text=MARY, answer="Mary")["layers"]
    assert [layers[at]["candidates"][0]["text"] for at in (8, 10)] == [" them", " Mary"]
    chances = [layers[8]["candidates"][0]["probability"], layers[9]["probability"], layers[10]["probability"]]
    assert chances == pytest.approx([0.836, 0.231, 0.607], abs=0.005)
    assert [each["rank"] for each in layers[9:]] == [2, 1, 1]


def test_the_lens_at_every_position_is_the_stock_head_on_each_blocks_output(api):
    found = api("lens", model=GPT2, text=MARY, position=7, rows=[5, 99])
    network, ids = stock(GPT2), [token["id"] for token in api("run", model=GPT2, text=MARY)["tokens"]]
    *inner, last = network(torch.tensor([ids]), output_hidden_states=True).hidden_states[1:]
    best = (
        network.lm_head(torch.cat([*map(network.transformer.ln_f, inner), last])[:, 5:]).softmax(-1).max(-1)
    )
    assert [[each["id"] for each in layer] for layer in found["grid"]] == best.indices.tolist()
    torch.testing.assert_close(torch.tensor(found["values"]).view(9, 12).T, best.values, atol=1e-3, rtol=0)
    assert [each["candidates"][0] for each in found["layers"]] == [layer[2] for layer in found["grid"]]


@pytest.mark.parametrize(
    "input",
    [
        {"model": SMOL, "text": TROPHY, "max_new_tokens": 2},
        {"model": BERT, "text": "The capital of France is [MASK]."},
        {"model": T5, "text": "translate English to German: The door is red."},
        {
            "model": SENTIMENT,
            "text": TROPHY,
            "edits": [{"type": "silence", "layer": 5, "head": 4, "method": "mean"}],
        },
        {"model": "tiny-seq2seq", "text": "this is very good"},
    ],
    ids=lambda input: input["model"],
)
@pytest.mark.extended
def test_the_parts_add_up_to_the_models_own_lead(api, input):
    found = api("contributions", **input, top=100)
    check_adds_up(found)
    lens, answer, rival = api("lens", **input), found["answer"], found["rival"]
    if input["model"] == SENTIMENT:
        own = api("run", **input)["prediction"]["slots"][0]["candidates"]
        found["heads"][5][4] = 0  # it is silenced, so it reads nothing
    else:
        own = api("predict", **input, position=found["position"])["candidates"]
    assert [each["id"] for each in own[:2]] == [answer["id"], rival["id"]]
    assert found["total"] == pytest.approx(log(own[0]["probability"] / own[1]["probability"]), abs=2e-3)
    assert lens["layers"][-1]["probability"] == pytest.approx(own[0]["probability"], abs=1e-4)
    torch.testing.assert_close(
        torch.tensor(found["by_token"]).sum(-1), torch.tensor(found["heads"]), atol=1e-3, rtol=0
    )


@pytest.mark.extended
def test_an_answer_span_is_split_at_its_first_token(api):
    asked = {"model": SQUAD, "text": "Who got a drink?", "text_pair": f"{MARY} Anna."}
    span, found = api("run", **asked)["prediction"]["span"], api("contributions", **asked, rival="store")
    check_adds_up(found)
    wanted = span["start_scores"][span["start"]] - span["start_scores"][found["rival"]["id"]]
    assert (found["rival"]["label"], found["total"]) == ("store", pytest.approx(wanted, abs=1e-3))


@pytest.mark.parametrize(
    ("family", "options", "wiring"),
    [
        ("Gemma2ForCausalLM", GROUPED | {"final_logit_softcapping": 2.0}, ("before", True, False)),
        ("Olmo2ForCausalLM", {}, ("none", True, False)),
        ("GPTNeoXForCausalLM", {}, ("before", False, True)),
        (
            "OPTForCausalLM",
            {"ffn_dim": 32, "word_embed_proj_dim": 32, "init_std": 0.3},
            ("before", False, False),
        ),
        ("ElectraForMaskedLM", {"embedding_size": 16}, ("after", False, False)),
        ("Lfm2ForCausalLM", {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]}, None),
    ],
)
def test_other_wirings_are_found_and_split(family, options, wiring, tmp_path):
    trace = run(load_folder(tiny_checkpoint(tmp_path, family, **options)), Input(text=TROPHY))

    def ask(name, **fields):
        return find(name)(find(name).request(**fields), Session(trace))

    found, score = ask("contributions", position=7), ask("score", layer=1, head=1, query=7, key=3)
    chance = ask("lens", position=7).layers[-1].probability
    assert chance == pytest.approx(ask("predict", position=7).candidates[0].probability, abs=1e-5)
    (stack,) = ask("routes").anatomy.stacks
    assert (stack.norm, stack.rescaled, stack.parallel) == (wiring or ("before", False, False))
    if wiring:
        assert max(abs(each.remainder) for each in (found, score.by_query, score.by_key)) < 1e-4
    assert float(found.parts.sum()) == pytest.approx(found.total, abs=1e-5)


def test_the_induction_heads_key_comes_from_the_previous_token_head(api, load):
    ids = torch.randint(1000, 10_000, (200,), generator=torch.Generator().manual_seed(0)).tolist()
    words = [word for word in map(load(GPT2).tokenizer.written, ids) if word[0] == " " and word[1:].isalpha()]
    asked = {"model": GPT2, "text": "".join(words[:20] * 2), "layer": 5, "head": 5, "query": 32}
    found = api("score", **asked)
    assert (found["key"], divmod(int(torch.tensor(found["by_key"]["heads"]).argmax()), 12)) == (13, (4, 11))
    scores = torch.tensor(api("explain", **asked)["scores"][:33])
    assert found["total"] == pytest.approx(float(scores[13] - scores.mean()), abs=1e-3)
    for side in ("by_query", "by_key"):
        check_adds_up(found[side])


def test_a_cross_attention_key_is_written_by_the_encoder(api):
    found = api(
        "score", model=T5, text="translate English to German: The door.", kind="cross", layer=3, query=1
    )
    assert (found["by_query"]["stack"], found["by_key"]["stack"]) == ("decoder", "encoder")
    assert all(torch.tensor(found["by_key"]["heads"]).any(1))
    for side in ("by_query", "by_key"):
        check_adds_up(found[side])


def test_a_users_own_module_is_split_too():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True, norm_first=True)
    blocks = torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    module = torch.nn.Sequential(blocks, torch.nn.Flatten(), torch.nn.Linear(24, 3)).eval()
    with headscope.capture(module, tokens=["a", "b", "c"]) as trace:
        logits = module(torch.randn(1, 3, 8))[0].detach()
    found = trace.contributions(answer=0, rival=1)
    assert (found.total, found.remainder) == pytest.approx((float(logits[0] - logits[1]), 0), abs=1e-5)
    assert trace.lens(answer=0).layers[-1].probability == pytest.approx(float(logits.softmax(0)[0]), abs=1e-5)
    assert "half of the flow" in " ".join(trace.routes().labels.notes)


@pytest.mark.parametrize(
    ("path", "asked", "cause"),
    [
        ("lens", {"model": BERT, "text": TROPHY}, "no word to fill in"),
        ("lens", {"model": SENTIMENT, "text": TROPHY, "rows": [0, 2]}, "answers only once"),
        ("lens", {"model": GPT2, "text": MARY, "rows": [40, 50]}, "has 14 tokens"),
        ("contributions", {"model": GPT2, "text": MARY, "answer": "a", "rival": "a"}, "are the same"),
        ("contributions", {"model": "tiny-rnn", "text": "the cat"}, "no blocks"),
        ("lens", {"model": "tiny-rnn", "text": "the cat"}, "no blocks"),
        ("routes", {"model": "tiny-rnn", "text": "the cat"}, "not a stack of blocks"),
        ("score", {"model": GPT2, "text": MARY, "query": 1, "key": 3}, "The mask keeps “Mary” from “John”"),
    ],
)
@pytest.mark.extended
def test_what_cannot_be_done_says_why(api, path, asked, cause):
    assert cause in api(path, status=422, **asked)["detail"]
