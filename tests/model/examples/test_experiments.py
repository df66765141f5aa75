"""Means over examples, against one example at a time and against the stock model."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from references import stock

import headscope
from headscope.model.examples import job
from headscope.model.examples.bootstrap import Bootstrap
from headscope.model.progress import listening
from support import DISTILBERT, DISTILGPT2, GPT2, MARY, MARY_TWICE, T5

FIELDS = ("text", "corrupted_text", "answer", "rival", "size")
EXAMPLES = [
    dict(zip(FIELDS, row, strict=True))
    for row in (
        ("The key to the doors", "The keys to the doors", "is", "are", "short"),
        ("The dogs near the car", "The dog near the car", "are", "is", "short"),
        (
            "Last week the boys behind the old wall",
            "Last week the boy behind the old wall",
            "were",
            "was",
            "long",
        ),
    )
]


def masked(example):
    return example | {name: f"{example[name]} [MASK]." for name in FIELDS[:2]}


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DISTILGPT2, {"method": "patch"}),
        (DISTILGPT2, {"method": "zero", "over": "mlps"}),
        (DISTILBERT, {"method": "patch", "over": "mlps"}),
        (T5, {"method": "zero", "kind": "cross"}),
    ],
)
@pytest.mark.extended
def test_a_sweep_is_the_mean_of_each_examples_own(api, model, options):
    result = api("sweep", model=model, examples=EXAMPLES, group_by="size", **options)
    own = [
        api("sweep", model=model, **{name: each[name] for name in FIELDS[:4]}, **options)["effects"]
        for each in (map(masked, EXAMPLES) if model == DISTILBERT else EXAMPLES)
    ]
    np.testing.assert_allclose([each["values"] for each in result["samples"]], own, atol=1e-3)
    np.testing.assert_allclose(result["effects"], np.mean(own, 0), atol=1e-3)
    short, long = result["groups"]
    assert (short["value"], short["examples"], long["low"][0][0]) == ("short", 2, None)
    np.testing.assert_allclose(short["low"], np.min(own[:2], 0), atol=1e-3)


@pytest.mark.extended
def test_positions_are_counted_from_the_end_and_spans_are_patched_whole():
    tokens = headscope.sweep(EXAMPLES, DISTILGPT2, over="positions")
    assert tokens.labels.columns == ["−7", "−6", "−5", "−4", "−3", "−2", "−1", "last"]
    assert tokens.samples[0].values[0] == pytest.approx([None] * 3 + [0, 1, 0, 0, 0], abs=1e-3)
    marked = [EXAMPLES[0] | {"text": "[The key](subject) to the [doors](other)"}]
    spans = headscope.sweep(marked, DISTILGPT2, over="positions", spans=["subject", "other"])
    assert spans.mean[0] == pytest.approx([1, 0], abs=1e-3)


@pytest.mark.parametrize("measure", ["log_probability", "kl"])
@pytest.mark.extended
def test_mean_ablation_and_the_other_measures_are_those_of_the_stock_model(load, measure):
    examples = [
        {"text": "He flew to New", "answer": "York City"},
        {"text": "We met in the big city of San", "answer": "Francisco Bay"},
    ]
    network, encode = (
        stock(DISTILGPT2),
        lambda text: [each.id for each in headscope.run(text, DISTILGPT2).tokens],
    )
    answers = [encode(f" {each['answer']}") if measure != "kl" else [0] for each in examples]
    texts = [encode(each["text"]) + answer[:-1] for each, answer in zip(examples, answers, strict=True)]
    projection, seen = network.transformer.h[4].attn.c_proj, []

    def predictions(change):
        with projection.register_forward_pre_hook(lambda _, inputs: change(inputs[0])):
            logits = [
                network(torch.tensor([text])).logits[0, -len(a) :]
                for text, a in zip(texts, answers, strict=True)
            ]
        return [each.log_softmax(-1) for each in logits]

    before = predictions(lambda joined: seen.append(joined[0]))
    mean, head = torch.cat(seen).mean(0), torch.arange(768) // 64 == 3
    after = predictions(lambda joined: mean.where(head, joined))
    wanted = [
        float((old.exp() * (old - new)).sum() if measure == "kl" else (new - old)[range(len(a)), a].sum())
        for old, new, a in zip(before, after, answers, strict=True)
    ]
    result = headscope.sweep(examples, DISTILGPT2, method="mean", measure=measure)
    assert [each.values[4][3] for each in result.samples] == pytest.approx(wanted, abs=2e-4)
    assert min(map(abs, wanted)) > 1e-3


@pytest.mark.parametrize("model", [DISTILGPT2, DISTILBERT, T5])
@pytest.mark.extended
def test_contributions_are_the_mean_of_each_examples_own(api, model):
    result = api("contributions", model=model, examples=EXAMPLES)
    own = [
        api("contributions", model=model, text=each["text"], answer=each["answer"], rival=each["rival"])
        for each in (map(masked, EXAMPLES) if model == DISTILBERT else EXAMPLES)
    ]
    for name in ("heads", "mlps", "embedding", "rest", "total"):
        np.testing.assert_allclose(result[name], np.mean([each[name] for each in own], 0), atol=2e-3)


@pytest.mark.extended
def test_a_span_is_marked_in_the_text_or_named_by_a_column():
    examples = [
        {"text": "The [old trophy](thing) fell because [it](pronoun) slid", "word": "old trophy"},
        {"text": "I saw the [dog](thing) and the dogs, and [it](pronoun) ran", "word": "dog"},
    ]
    wanted = [
        headscope.run("The old trophy fell because it slid", DISTILBERT).heads("it", "old trophy"),
        headscope.run("I saw the dog and the dogs, and it ran", DISTILBERT).heads("it", "dog"),
    ]
    for key in ("thing", "word"):
        found = headscope.heads(examples, DISTILBERT, query="pronoun", key=key)
        assert found.samples[0].example.text == "The old trophy fell because it slid"
        np.testing.assert_allclose(found.mean, sum(wanted) / 2, atol=1e-4)


def test_the_preview_has_the_stock_models_probabilities():
    wrong = EXAMPLES[0] | {"answer": "are", "rival": "is"}
    preview = headscope.preview([*EXAMPLES, wrong], GPT2)
    ids = torch.tensor([[each.id for each in headscope.run(wrong["text"], GPT2).tokens]])
    assert preview.outcomes[3].probability == pytest.approx(
        float(stock(GPT2)(ids).logits[0, -1].softmax(0)[389]), rel=1e-3
    )
    assert [each.right for each in preview.outcomes] == [True, True, True, False]
    assert "3 of 4 examples (75%)" in preview.summary


@pytest.mark.parametrize("name", ["indirect-objects", "agreement", "induction", "pronouns"])
def test_gpt2_does_what_each_shipped_set_asks(name):
    preview = headscope.preview(name, GPT2, count=20)
    assert (preview.examples, preview.skipped.count, preview.accuracy.mean >= 0.9) == (20, 0, True)
    assert {each.contrast_problem for each in preview.outcomes} == {None}


def test_the_indirect_object_circuit_is_the_published_one():
    circuit = headscope.circuit("indirect-objects", GPT2, count=12)
    roles = {node.name: node.role for node in circuit.nodes}
    assert {"9.9", "9.6", "10.0", "10.7", "11.10", "7.3", "7.9", "8.6", "8.10", "5.5"} <= roles.keys()
    assert (roles["9.9"], roles["8.6"], roles["5.5"]) == ("reads object", "reads repeat", "induction")
    assert (circuit.candidates, len(circuit.edges), circuit.held_out) == (32_491, 400, 6)
    assert circuit.kept.mean > 0.8


@pytest.mark.extended
def test_a_bad_row_is_named_by_its_line_and_the_rest_run(tmp_path):
    (file := tmp_path / "a.csv").write_text(
        f'Text,Contrast,Answer,Rival\n"{MARY}","{MARY_TWICE}",Mary,John\n\nToo short,Far too long here,a,b\n'
        "No contrast,,a,b\nA cat,A dog,antidisestablishment,b\n,x,y,z\nA cat,A dog,a,a\n"
    )
    result = headscope.sweep(file, DISTILGPT2, over="mlps")
    reasons = {each.line: each.reason for each in result.skipped.first}
    assert (result.examples, list(reasons)) == (1, [4, 5, 6, 7, 8])
    assert ("tokens" in reasons[4], reasons[5], "log-probability" in reasons[6]) == (
        True,
        "has no contrast text",
        True,
    )
    with pytest.raises(headscope.HeadscopeError, match="Line 1 has no contrast"):
        headscope.circuit(["A cat"], DISTILGPT2, check=False)


@pytest.mark.extended
def test_shards_a_dataframe_and_a_cluster_give_the_same_result(monkeypatch):
    from distributed import LocalCluster

    template = {
        "frames": [
            {
                "text": "the {thing} was too {size} because it",
                "contrast": "the {thing2} was too {size} because it",
            }
        ],
        "lists": {"thing": ["trophy", "suitcase", "box", "bag"], "size": ["big", "small"]},
    }
    whole = headscope.sweep(template, DISTILGPT2, method="mean", over="mlps", group_by="size")
    table = pd.DataFrame([each.example.model_dump() for each in whole.samples])
    circuit, seen = headscope.circuit(table, DISTILGPT2, check=False), []
    monkeypatch.setattr(job, "SHARD_EXAMPLES", 3)
    with (
        LocalCluster(
            n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
        ) as cluster,
        listening(seen.append),
    ):
        options = {"scheduler": cluster.scheduler_address}
        split = headscope.sweep(
            table, DISTILGPT2, method="mean", over="mlps", group_by="size", keep=2, **options
        )
        scores = [edge.score for edge in headscope.circuit(table, DISTILGPT2, check=False, **options).edges]
    assert (split.examples, len(split.samples), len(split.groups)) == (8, 2, 2)
    np.testing.assert_allclose(split.mean, whole.mean, atol=1e-5)
    assert scores[:10] == pytest.approx([edge.score for edge in circuit.edges[:10]], abs=1e-5)
    assert [(each.done, each.total) for each in seen if each.stage == "Sweeping"] == [(0, 8), (3, 8), (6, 8)]


def test_intervals_cover_the_true_mean_95_times_in_100():
    bootstrap, values = Bootstrap(), torch.randn(100, 2000, generator=torch.Generator().manual_seed(0))
    for shard in values.split(32):
        bootstrap.add(shard)
    _, low, high = bootstrap.bounds()
    assert float(((low < 0) & (high > 0)).float().mean()) == pytest.approx(0.95, abs=0.02)


@given(st.lists(st.floats(-1e3, 1e3) | st.just(np.nan), min_size=1, max_size=30), st.integers(1, 9))
def test_a_mean_leaves_out_missing_values_and_its_interval_lies_among_the_rest(values, size):
    bootstrap, known = Bootstrap(), [each for each in values if each == each]
    for shard in torch.tensor(values)[:, None].split(size):
        bootstrap.add(shard)
    found = bootstrap.bounds().at(0)
    assert found.mean == pytest.approx(np.mean(known or 0), abs=1e-2)
    assert (
        found.low is None
        if len(known) < 2
        else min(known) - 1e-2 <= found.low <= found.high <= max(known) + 1e-2
    )


@pytest.mark.extended
def test_a_sink_is_not_taken_for_a_previous_token_head():
    examples = [
        {
            "text": "The capital of France is",
            "contrast": "The capital of Italy is",
            "answer": "Paris",
            "rival": "Rome",
        }
    ]
    roles = {
        node.name: node.role for node in headscope.circuit(examples, DISTILGPT2, size=2000, check=False).nodes
    }
    assert (roles["5.3"], roles["5.10"], "previous token" in roles.values()) == (None, None, True)
