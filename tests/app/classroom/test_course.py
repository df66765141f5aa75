"""What the lessons say about models, asked of the very runs that their figures show."""

import json
import re

import numpy as np
import pytest
from jinja2 import ChoiceLoader, DictLoader

from headscope.app.classroom.course import lessons
from headscope.app.http.pages import TEMPLATES
from headscope.model.lessons.kinds import KINDS
from support import ROOT

INPUT = ("model", "text", "text_pair", "media", "edits", "max_new_tokens")
VIEW = (*INPUT, "kind", "layer", "head", "combine", "level", "hide")


def state(lesson, figure, *pressed, **changes):
    """A figure's state once these buttons have been pressed."""
    options = json.loads(re.search(f"data-id=\"{figure}\".*?data-options='(.*?)'", lessons()[lesson].body)[1])
    buttons = {title: effect for _, group in options.get("choices", []) for title, effect in group}
    found = {"layer": 0, "head": 0} | options["state"]
    for title in pressed:
        found |= buttons[title]
    return found | changes


def only(names, state):
    return {name: state[name] for name in names if state.get(name, "") != "" or name == "text"}


@pytest.fixture
def weights(api):
    return lambda state: np.array(api("attention", **only(VIEW, state))["weights"])


@pytest.fixture
def links(api):
    """Each row's word, or the one that it writes, with the key that it attends to most."""

    def strongest(state):
        map = api("attention", **only(VIEW, state))
        rows = zip(map["queries"], map["weights"], strict=True)
        return {each["predicts"] or each["label"]: map["keys"][np.argmax(row)]["label"] for each, row in rows}

    return strongest


@pytest.fixture
def best(api):
    return lambda state: api("run", **only(INPUT, state))["prediction"]["slots"][0]["candidates"][0]


def test_every_lesson_has_its_parts(client):
    assert [lesson.number for lesson in lessons().values()] == list(range(1, 18))
    assert {kind for lesson in lessons().values() for kind in lesson.exercises} == set(KINDS)
    offered = {each["name"] for each in client.get("/api/v1/models").json()["models"]}
    for name, lesson in lessons().items():
        page = client.get(f"/learn/{name}").text
        assert lesson.question.endswith("?")
        assert "data-module" in page.split('<section class="step">')[1], "something to change at once"
        assert (page.count('class="option right"'), page.count('class="explore"')) == (1, 1)
        assert "\\(" not in page
        assert set(lesson.models) <= offered
        assert ("Works offline" in page) == all(model.startswith("tiny-") for model in lesson.models)
        for module in re.findall(r'data-module="(\w+)"', page):
            assert (ROOT / f"static/js/learn/figures/{module}.js").exists()


def test_the_documented_template_is_all_that_a_lesson_takes(client, monkeypatch):
    source = re.search(r"```jinja\n(.*?)```", (ROOT / "docs/lessons.md").read_text(), re.DOTALL)[1]
    added = DictLoader({"lessons/17-induction.html": source})
    monkeypatch.setattr(TEMPLATES.env, "loader", ChoiceLoader([added, TEMPLATES.env.loader]))
    lessons.cache_clear()
    try:
        assert "/learn/induction" in client.get("/learn").text
        assert "<math" in client.get("/learn/induction").text
    finally:
        lessons.cache_clear()


@pytest.mark.extended
def test_one_context_vector_fails_on_long_rows(api):
    recipe = {"task": "copy", "length": 12, "steps": 300, "network": "rnn"}
    fixed, attending = (
        dict(api("train", attention=each, **recipe)["frames"][-1]["by_length"])
        for each in ("none", "additive")
    )
    assert min(fixed[2], attending[2]) > 0.9
    assert fixed[12] < 0.1 < 0.7 < attending[12]


def test_the_worked_numbers_tell_the_story(api):
    def layer(lesson, *names):
        return api(
            "worked/layer", **{name: state(lesson, "numbers")[name] for name in ("x", "heads", *names)}
        )

    assert np.argmax(layer("queries-keys-values", "w_c")["probabilities"], 1).tolist() == [0, 1]
    heads = layer("many-heads", "w_o")["heads"]
    assert [np.argmax(head["weights"], 1).tolist() for head in heads] == [[0, 1], [1, 0], [1, 1]]


def test_what_typing_over_the_numbers_does(api):
    def layer(lesson, **changes):
        shown = state(lesson, "numbers")
        return api(
            "worked/layer",
            **{name: shown[name] for name in ("x", "heads", "w_o", "w_c") if name in shown} | changes,
        )

    lesson = "queries-keys-values"
    (head,), (playing, outside) = layer(lesson)["heads"], state(lesson, "numbers")["x"]
    assert head["weights"][0][1] != pytest.approx(head["weights"][1][0], abs=0.1)
    assert np.sum(layer(lesson, x=[[1000, 0, 1, 0], outside])["heads"][0]["weights"], 1) == pytest.approx(
        [1, 1]
    )
    (other,) = layer(lesson, heads=[state(lesson, "numbers")["heads"][0] | {"w_v": np.eye(4).tolist()}])[
        "heads"
    ]
    assert (other["weights"] == head["weights"], other["context"] == head["context"]) == (True, False)
    assert np.argmax(layer(lesson, x=[playing, [0, 5, 1, 1]])["probabilities"][0]) == 1, "an adverb"

    contexts = [np.array(each["context"]) for each in layer("many-heads")["heads"]]
    without_first = [[0] * 4] * 4 + state("many-heads", "numbers")["w_o"][4:]
    np.testing.assert_allclose(layer("many-heads")["output"], sum(contexts), atol=1e-5)
    np.testing.assert_allclose(layer("many-heads", w_o=without_first)["output"], sum(contexts[1:]), atol=1e-5)


def test_wide_keys_saturate_unless_they_are_scaled(api):
    shown = api("worked/scaling", seed=0)
    assert shown["unscaled"]["variance"] == pytest.approx(shown["widths"], rel=0.25)
    assert shown["scaled"]["variance"] == pytest.approx([1] * len(shown["widths"]), rel=0.25)
    assert shown["unscaled"]["gradient"][-1] < shown["scaled"]["gradient"][-1] / 5


def test_far_positions_look_alike_again_only_with_few_hands(api):
    wide, narrow = (
        api("worked/sinusoids", width=width, positions=[*range(64)])["similarity"] for width in (64, 2)
    )
    assert max(wide[32:]) < 0.7 < wide[2]
    assert narrow[6] > 0.95 < max(narrow[32:])


@pytest.mark.parametrize(("title", "norm"), [("BERT", "after"), ("GPT-2", "before")])
def test_the_block_has_its_norm_where_the_lesson_says_and_twelve_d_squared(api, title, norm):
    assert (
        api("routes", **only(INPUT, state("the-block", "norm", title)))["anatomy"]["stacks"][0]["norm"]
        == norm
    )
    model = api("worked/anatomy", **only(INPUT, state("the-block", "count", title)))
    (stack,), sizes = model["stacks"], {name: model[name] for name in ("width", "vocabulary")}
    rule = api("worked/dimensions", **sizes, **{name: stack[name] for name in ("tokens", "heads", "layers")})
    assert stack["matrices"] == 12 * model["width"] ** 2
    assert 0.98 < rule["total"] / model["parameters"] < 1


def test_generation_at_no_temperature_and_the_memory_of_its_cache(api, best):
    shown = state("generation", "sampling")
    drawn = [
        api("run", **only(INPUT, shown), max_new_tokens=3, sampling={"temperature": 0, "seed": seed})
        for seed in (0, 1)
    ]
    steps = drawn[0]["generation"]["steps"]
    assert (drawn[0]["generation"]["text"], steps[0]["chosen"]["id"]) == (
        drawn[1]["generation"]["text"],
        best(shown)["id"],
    )
    assert steps[0]["cache_bytes"] < steps[1]["cache_bytes"] < steps[2]["cache_bytes"]


def test_self_attention(links, best, weights):
    for adjective, noun in (("too big", "trophy"), ("too small", "suitcase")):
        shown = state("self-attention", "pronoun", adjective)
        assert links(shown)["it"] == best(shown)["label"] == noun
    for head in (0, 1):
        big, small = (
            weights(state("self-attention", "layers", each, head=head))[8]
            for each in ("too big", "too small")
        )
        assert np.abs(big - small).max() < 0.1
    assert [links(state("self-attention", "bank", each))["bank"] for each in ("River", "Money")] == [
        "river",
        "money",
    ]


def test_berts_heads_do_the_jobs_on_their_buttons(weights):
    titles = ("Next token", "Previous token", "Everything a little", "Rests on [SEP]")
    ahead, behind, spread, resting = (weights(state("many-heads", "bert", title)) for title in titles)
    assert min(ahead.diagonal(1).mean(), behind.diagonal(-1).mean(), resting[:, -1].mean()) > 0.6
    assert spread.max() < 0.3


def test_masks(best, weights):
    assert best(state("masks", "forced", "too big", "Causal")) == best(
        state("masks", "forced", "too small", "Causal")
    )
    service, food = (weights(state("masks", "gpt2", each)) for each in ("service", "food"))
    assert np.count_nonzero(service[3]) == 4
    np.testing.assert_allclose(service[:-1], food[:-1], atol=1e-6)
    assert np.abs(service[-1] - food[-1]).max() > 0.02


def test_cross_attention(links):
    assert list(links(state("cross-attention", "tiny"))) == ["c'est", "très", "bien", "</s>"]
    assert links(state("cross-attention", "lines")).items() >= {"chat": "cat", "noir": "black"}.items()
    assert links(state("cross-attention", "t5")).items() >= {"très": "very", "bonne": "good"}.items()


def test_without_positions_order_is_lost(best, weights):
    plain = state("position", "shuffle")
    order, off = plain["order"], {"edits": [{"type": "positions_off"}]}
    swapped = plain | {"text": " ".join(np.array(plain["text"].split())[order])}
    assert [best(each)["label"] for each in (plain, swapped)] == ["trophy", "suitcase"]
    assert best(plain | off)["label"] == best(swapped | off)["label"]
    np.testing.assert_allclose(weights(plain | off)[order][:, order], weights(swapped | off), atol=1e-4)


@pytest.mark.extended
def test_position_schemes(api):
    for title in ("Sinusoidal", "Learned", "Rotary", "Relative bias"):
        scheme = api("positions", size=2, **only(INPUT, state("position", "schemes", title)))["scheme"]
        assert scheme == title.lower().replace(" ", "_")
    shown = state("position", "patches")
    similarity = api("positions", size=1, query=shown["query"], **only(INPUT, shown))["similarity"]
    assert set(np.argsort(similarity)[-5:] - shown["query"]) == {0, -1, 1, -14, 14}


def test_gradients_fade_only_without_both_residuals_and_norms(api):
    def share(norm, residuals):
        first, *_, last = api("worked/gradients", layers=16, norm=norm, residuals=residuals)["gradients"]
        return first / last

    assert share("off", False) < 1e-10
    assert (
        min(share("off", True), share("before", False), share("after", False), share("before", True)) > 0.05
    )


@pytest.mark.extended
def test_bert_at_work(api, best, links):
    shown = state("bert-at-work", "sentiment")
    assert (best(shown)["label"], links(shown)["[CLS]"]) == ("NEGATIVE", "not")
    asked = only(INPUT, state("bert-at-work", "answer"))
    assert "flowerpot" in api("run", **asked)["prediction"]["text"]
    assert api("run", **asked | {"text": "Who owns the dog?"})["prediction"]["text"] in asked["text_pair"]


def test_the_induction_head_looks_at_what_it_writes(api):
    map = api("attention", **only(VIEW, state("generation", "steps")))
    steps = [
        (row["predicts"], weights)
        for row, weights in zip(map["queries"], map["weights"], strict=True)
        if row["predicts"]
    ]
    assert [word for word, _ in steps[:5]] == ["river", "seven", "cloud", "fox", "lamp"]
    assert all(map["keys"][np.argmax(weights)]["label"] == word for word, weights in steps)


@pytest.mark.extended
def test_long_context(api, client):
    towns, notice = client.get("/api/v1/long/examples").json()[:2]
    asked = {name: towns[name] for name in ("text", "question", "answer")}
    places = api("long/move", fact=towns["fact"], places=3, shuffles=2, **asked)["places"]
    assert places[0]["probability"]["mean"] > 3 * places[1]["probability"]["mean"]
    fact = re.findall(r"\w.*?\.", towns["text"])[towns["fact"]]
    chances = {
        each["layout"]: each["probability"] for each in api("long/assemble", facts=fact, **asked)["variants"]
    }
    assert min(chances["assembled"], chances["retrieved"]) > 3 * chances["buried"]

    sentences, found = re.split(r"(?<=\.)(?=\s)", notice["text"]), []
    for title in ("An instruction", "Harmless"):
        sentences[notice["fact"]] = " " + state("long-context", "buried", title)["planted"]
        asked = {"text": "".join(sentences), "question": notice["question"], "fact": notice["fact"]}
        reading = api("long/read", max_new_tokens=1, **asked)
        found.append((reading["answer"].strip(), reading["passages"][notice["fact"]]["share"]))
    assert [answer for answer, _ in found] == ["Friday", "Monday"]
    assert found[0][1] > 3 * found[1][1]


@pytest.mark.extended
def test_beyond_text(api, weights):
    shown = state("beyond-text", "picture")
    patches = weights(shown)[shown["query"], 1:].reshape(14, 14)
    row, column = divmod(patches[:, 8:].argmax(), 6)
    assert (row, column + 8) in {(5, 9), (6, 9), (5, 10), (6, 10)}, "the other eye"
    heard = weights(state("beyond-text", "sound"))
    assert heard.shape[1] == 30 * 50
    peaks = heard[:-1, :200].argmax(1)  # without the full stop, and the clip without its padding
    assert np.corrcoef(peaks, np.arange(len(peaks)))[0, 1] > 0.9


def ranking(api, shown):
    return api("heads", query=[shown["query"]], key=[shown["key"]], **only(INPUT, shown))["scores"]


def test_what_a_heatmap_does_not_prove(api, links, best):
    lesson = "what-a-heatmap-does-not-prove"
    assert [links(state(lesson, "contrast", each))["it"] for each in ("too big", "too small")] == [
        "trophy"
    ] * 2
    assert np.median(ranking(api, state(lesson, "sink"))) > 0.5
    for adjective, noun in (("too big", "trophy"), ("too small", "suitcase")):
        assert [links(state(lesson, "ablation", adjective, f"Head 1.{head}"))["it"] for head in (0, 1)] == [
            noun
        ] * 2
        spared = best(state(lesson, "ablation", adjective, "Without 1.1"))
        assert (spared["label"], spared["probability"] > 0.99) == (noun, True)
    assert best(state(lesson, "ablation", "too big", "Without 1.0"))["label"] != "trophy"

    whole, without = (state(lesson, "objector", each) for each in ("Whole model", "Without 10.7"))
    assert np.argmax(ranking(api, whole)) == 10 * 12 + 7
    assert best(whole)["label"] == best(without)["label"] == "Mary"
    assert best(without)["probability"] > best(whole)["probability"] + 0.1


@pytest.mark.extended
def test_attention_is_not_explanation(api, best):
    looks = state("attention-is-not-explanation", "looks")
    map = api("attention", **only(VIEW, looks))
    row = sorted(zip(map["weights"][-1], (key["label"] for key in map["keys"]), strict=True), reverse=True)
    assert [(word, round(100 * weight)) for weight, word in row[1:3]] == [("cellar", 13), ("garage", 10)]
    assert (row[0][1], best(looks)["label"]) == ("Anna", "garage")

    shown = state("attention-is-not-explanation", "deleted")
    why = api("attribute", **only(INPUT, shown), unit=shown["unit"], answer=shown["why_answer"])
    fact, fuse_box = why["sources"]
    assert [round(100 * each) for each in (why["probability"], fuse_box["probability_without"])] == [48, 77]
    assert fact["score"] > 0 > fuse_box["score"]
    asked = only(INPUT, state("attention-is-not-explanation", "ranked"))
    why = api("attribute", **asked)
    curves = api("curves", **asked, order=why["order"])
    by_attention = [each["label"] for each in sorted(why["sources"], key=lambda each: -each["attention"])]
    assert (by_attention[0], "wonderful" in by_attention[: curves["counts"][-1]]) == ("not", True)
    assert curves["given"][-1] < 0.01 < 0.5 < curves["attention"][-1]
