import hashlib
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headscope.model.errors import InputError
from headscope.model.lessons.exercise import mark
from headscope.model.lessons.kinds import KINDS, exercise
from headscope.model.lessons.typed_numbers import read_number

SEEDS = st.integers(0, 10**6).map(str)

# Students and lecturers keep seeds. If this fails, undo the change: never update these.
PINNED = {
    "dot-product": "f4840a00df01",
    "additive": "2344d10b6137",
    "sinusoids": "9e29468babd4",
    "family": "e5dd8c644126",
    "dimensions": "7a88ff13ad39",
    "components": "d1cedde86d48",
    "diagram": "0082ec4dd41f",
}


def typed(answer, digits=2):
    if isinstance(answer, str):
        return [answer]
    return [f"{value:.{digits}f}".replace(".", ",").removesuffix(",00") for value in np.ravel(answer)]


def parts(made):
    return [np.array(grid.values) for grid in made.given], {step.id: step.answer for step in made.steps}


def softmax(scores, axis=-1):
    return np.exp(scores) / np.exp(scores).sum(axis, keepdims=True)


def fingerprint(kind):
    """Of the numbers, the choices and the answers; the wording around them may improve."""
    facts = []
    for seed in [*map(str, range(20)), "zoë müller", "cs-12"]:
        made = exercise(kind, seed)
        facts += [re.findall(r"\d+", made.setting), [grid.values for grid in made.given]]
        facts += [each.model_dump() for each in made.diagram]
        facts += [
            [step.id, step.options and [step.prompt, step.options], typed(step.answer, 3)]
            for step in made.steps
        ]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]


def test_a_seed_gives_the_same_exercise_in_every_release():
    assert {kind: fingerprint(kind) for kind in PINNED} == PINNED


def test_a_seed_is_read_as_copied_from_paper(api):
    assert exercise("additive", " Zoe\u0308  Müller") == exercise("additive", "zoë müller")
    assert api("exercise", kind="additive", seed=7) == api("exercise", kind="additive", seed="7")


@pytest.mark.parametrize("kind", ["dot-product", "additive", "family", "components"])
def test_a_class_gets_different_exercises(kind):
    assert len({exercise(kind, f"class-{n}").model_dump_json() for n in range(30)}) == 30


@given(st.sampled_from(list(KINDS)), SEEDS)
def test_the_key_is_right_at_two_decimals(kind, seed):
    made = exercise(kind, seed)
    marks = mark(made, {step.id: typed(step.answer) for step in made.steps})
    assert [each.verdict for each in marks.values()] == ["right"] * len(made.steps)
    assert all(
        value == int(value) and abs(value) <= 3 for grid in made.given for value in np.ravel(grid.values)
    )


def verdicts(made, **answers):
    return mark(made, {id.replace("_", "-"): typed(answer) for id, answer in answers.items()})


@given(SEEDS)
def test_dot_product_by_hand_and_its_slips(seed):
    made = exercise("dot-product", seed)
    (q, k, v), key = parts(made)
    dot = q @ k.T
    np.testing.assert_allclose(key["context"], softmax(dot / 2) @ v, atol=1e-5)
    rounded = softmax(dot / 2).round(2)
    marks = verdicts(made, dot=dot, scores=dot / 2, weights=rounded, context=rounded @ v)
    assert {each.verdict for each in marks.values()} == {"right"}

    assert "KQᵀ" in verdicts(made, dot=dot.T)["dot"].hint
    assert "not scaled" in verdicts(made, scores=dot)["scores"].hint
    assert "unscaled" in verdicts(made, weights=softmax(dot))["weights"].hint
    assert "columns" in verdicts(made, weights=softmax(dot / 2, 0))["weights"].hint


@given(SEEDS)
def test_additive_by_hand_carrying_two_decimals(seed):
    made = exercise("additive", seed)
    (q, k, w_q, w_k, w), key = parts(made)
    sums = q @ w_q + k @ w_k
    np.testing.assert_allclose(key["context"], softmax(w @ np.tanh(sums).T) @ k, atol=1e-5)
    hidden = np.tanh(sums).round(2)
    weights = softmax(w @ hidden.T).round(2)
    marks = verdicts(
        made, sums=sums, hidden=hidden, scores=w @ hidden.T, weights=weights, context=weights @ k
    )
    assert {each.verdict for each in marks.values()} == {"right"}
    assert "tanh is missing" in verdicts(made, hidden=sums)["hidden"].hint


@given(SEEDS)
def test_sinusoids_by_hand_and_their_slips(seed):
    made = exercise("sinusoids", seed)
    width, base = map(int, re.search(r"d = (\d+).*?/ (\d+)", made.setting).groups())
    id = made.steps[1].id
    angles = int(id.split("-")[1]) / base ** (np.arange(0, width, 2) / width)

    def marked(even, odd):
        return mark(made, {id: typed(np.stack([even, odd], 1))})[id]

    assert marked(np.sin(angles), np.cos(angles)).verdict == "right"
    assert "swapped" in marked(np.cos(angles), np.sin(angles)).hint
    assert "degrees" in marked(np.sin(np.radians(angles)), np.cos(np.radians(angles))).hint


def careful(made, kind):
    """A student who writes every result with two decimals, and goes on from what they wrote."""

    def written(values):
        return np.round(values, 2)

    def weights(scores):
        powers = written(np.exp(scores))
        return written(powers / powers.sum(-1, keepdims=True))

    given, _ = parts(made)
    if kind == "dot-product":
        q, k, v = given
        return [q @ k.T, scores := q @ k.T / 2, weights(scores), weights(scores) @ v]
    if kind == "additive":
        q, k, w_q, w_k, w = given
        hidden = written(np.tanh(sums := q @ w_q + k @ w_k))
        return [sums, hidden, scores := w @ hidden.T, weights(scores), weights(scores) @ k]
    if kind == "sinusoids":
        width, base = map(int, re.search(r"d = (\d+).*?/ (\d+)", made.setting).groups())
        divisors = written(base ** (np.arange(0, width, 2) / width))
        angles = [written(int(step.id.split("-")[1]) / divisors) for step in made.steps[1:]]
        return [divisors, *(np.stack([np.sin(each), np.cos(each)], 1) for each in angles)]
    return [step.answer for step in made.steps]  # nothing is rounded in the others


@pytest.mark.parametrize("kind", KINDS)
def test_a_careful_student_is_right_on_a_thousand_seeds_and_the_known_slips_are_not(kind):
    for number in range(1, 1001):
        made = exercise(kind, f"class-{number}")
        marks = mark(
            made, {step.id: typed(own) for step, own in zip(made.steps, careful(made, kind), strict=True)}
        )
        assert {each.verdict for each in marks.values()} == {"right"}, number
        for step in made.steps:
            for slip in step.slips:
                # On some numbers a slip happens to lead to the answer, or as near to it as rounding does.
                gap = (
                    slip.answer != step.answer
                    if step.options
                    else np.abs(np.subtract(slip.answer, step.answer)).max()
                )
                if gap > 0.06:
                    assert mark(made, {step.id: typed(slip.answer)})[step.id].verdict == "wrong", (
                        number,
                        slip.hint,
                    )


def test_a_count_may_have_decimals_or_thousands():
    made = next(
        each
        for n in range(9)
        if (each := exercise("sinusoids", str(n))).steps[0].answer == [[1, 10, 100, 1000]]
    )
    assert mark(made, {"divisors": ["1.000", "10,000", "100.00", "1.000"]})["divisors"].verdict == "right"
    assert mark(made, {"divisors": ["1", "1.000", "100", "1000"]})["divisors"].cells == [
        True,
        False,
        True,
        True,
    ]


@given(SEEDS)
def test_dimensions(seed):
    made = exercise("dimensions", seed)
    layers, d, heads, _, n = map(int, re.findall(r"\d+", made.setting))
    expected = [[n, d / heads], [n, n], [n, d], [4 * d * d], [8 * d * d], [12 * d * d * layers]]
    assert [step.answer[0] for step in made.steps] == expected
    assert mark(made, {"stack": [f"{12 * d * d * layers:,}"]})["stack"].verdict == "right"
    assert "output matrix" in mark(made, {"attention": [str(3 * d * d)]})["attention"].hint


@given(SEEDS)
def test_the_diagram_has_the_one_error_that_the_key_names(seed):
    made = exercise("diagram", seed)
    faults = ["order"] * (made.diagram[0].part != "attention")
    faults += [name for each in made.diagram for name in ("residual", "norm") if not getattr(each, name)]
    (fault,) = faults
    assert fault in made.steps[0].answer
    for each in made.diagram:
        assert (each.part in made.steps[1].answer) == (not (each.residual and each.norm))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(
            (text, 0.71)
            for text in ("0.71", "0,71", ".71", ",71", "71%", "71 %", " 0.71 ", "≈ 0.71", "7.1e-1", "０.７１")
        ),
        *((text, 0.5) for text in ("1/2", "1 / 2", "½", "+.5", "0,500", "1/√4", "1/sqrt(4)")),
        *((text, -0.5) for text in ("-0.5", "−0,5", "–.5", "- 1/2", "-50%")),
    ],
)
def test_numbers_as_people_type_them(text, value):
    assert read_number(text) == pytest.approx(value)


@pytest.mark.parametrize(
    "text", ["1920000", "1,920,000", "1.920.000", "1 920 000", "1\u202f920\u202f000", "1'920'000", "1.92e6"]
)
def test_counts_as_people_type_them(text):
    assert read_number(text, whole=True) == 1_920_000


@pytest.mark.parametrize(
    "text", ["abc", "1/0", "1 1/2", "1½", "4²", "0.7.1", "1/2/3", "nan", "inf", "--1", "0.6 0.4", "%"]
)
def test_what_is_not_one_number_is_never_guessed(text):
    with pytest.raises(InputError, match="does not read as one number"):
        read_number(text)


def test_marking_over_the_api(api):
    right = typed(api("exercise", kind="dot-product", seed="7")["steps"][0]["answer"])

    def marked(boxes):
        return api("mark", kind="dot-product", seed="7", answers={"dot": boxes})["marks"]["dot"]

    assert marked(right) == {"verdict": "right", "cells": [True] * 4, "hint": ""}
    assert marked(["99", *right[1:]])["cells"] == [False, True, True, True]
    assert marked([*right[:3], ""])["verdict"] == "unfinished"
    assert marked([*right[:3], "x"])["verdict"] == "unreadable"
    assert "takes 4 answers" in api("mark", 422, kind="dot-product", seed="7", answers={"dot": []})["detail"]
    assert "dot, scores" in api("mark", 422, kind="dot-product", seed="7", answers={"x": []})["detail"]
    assert "dot-product, additive" in api("exercise", 422, kind="essay", seed="7")["detail"]


def test_worksheets_and_their_key(client):
    asked = {"kind": list(KINDS), "students": 3, "name": "<b>cs"}
    sheets, key = (
        client.get("/learn/worksheets", params=asked | {"key": each}).text for each in (False, True)
    )
    assert re.findall(r"sheet (\S+)</h3>", sheets) == [f"&lt;b&gt;cs-{n}" for n in (1, 2, 3)]
    for n in (1, 2, 3):
        made = exercise("dot-product", f"<b>cs-{n}")
        assert made.setting in sheets
        assert made.steps[2].working[0] in key
        assert made.steps[2].working[0] not in sheets


@pytest.mark.parametrize(
    ("address", "status", "says"),
    [
        ("worksheets?kind=family&students=301", 422, "1 to 300 students"),
        ("worksheets?kind=family&students=many", 422, "1 to 300 students"),
        ("worksheets?students=3", 422, "No exercise is ticked"),
        ("exercises/essay", 404, "no exercise “essay”"),
        ("exercises/family?seed=+", 422, "A seed has 1 to 80"),
        ("nothing", 404, "no lesson “nothing”"),
    ],
)
def test_a_wrong_address_gets_a_page_that_explains(client, address, status, says):
    response = client.get(f"/learn/{address}")
    assert (response.status_code, says in response.text) == (status, True)
