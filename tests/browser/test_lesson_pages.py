import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from headscope.app.classroom.course import lessons
from headscope.model.lessons.kinds import KINDS, exercise
from support import BERT


@pytest.mark.parametrize("name", lessons())
def test_a_lesson_on_a_phone(visit, name):
    page = visit(f"/learn/{name}", phone=True, dark=lessons()[name].number % 2 == 0)
    assert page.locator(".problem, .placeholder, .offer").all_inner_texts() == []
    assert all(page.locator(".figure").all_inner_texts())
    assert not page.overflows()
    assert page.serious_violations() == []


def test_a_typed_number_runs_through_every_step_and_the_link(visit):
    page = visit("/learn/queries-keys-values")
    weights, box = (
        page.get_by_role("table", name="Weights").first,
        page.get_by_label("X, row 1, column 1").first,
    )
    expect(weights.get_by_role("button")).to_have_text(["62%", "38%", "18%", "82%"])
    box.fill("1/2")  # q = (1.5, 1, 0, 0.5) scores 1.25 with its own key and 1.5 with the other
    expect(weights.get_by_role("button").first).to_have_text("44%")
    weights.get_by_role("button").first.click()
    expect(page.locator(".how").nth(1)).to_contain_text("exp(1.25) ÷ (exp(1.25) + exp(1.5)) = 44%")

    box.fill("a lot")
    expect(page.get_by_text("Type a number").first).to_be_visible()
    expect(box).to_have_value("a lot")
    again = visit("/learn/queries-keys-values", **page.link)
    expect(again.get_by_label("X, row 1, column 1").last).to_have_value("0.5")
    again.get_by_role("button", name="Restore the numbers").first.click()
    assert "numbers" not in again.link


def test_a_scene_its_check_and_the_way_into_the_explorer(visit):
    page = visit("/learn/self-attention", pronoun={"layer": "damaged"})
    figure = page.locator(".figure").first
    expect(figure.locator(".finding h2")).to_contain_text("it → trophy")
    figure.get_by_role("button", name="too small").click()
    expect(figure.locator(".finding h2")).to_contain_text("it → suitcase")
    page.get_by_label("The model keeps an embedding").check()
    expect(page.get_by_text("The table has one row")).to_be_visible()
    page.get_by_label("It takes in the values").check()
    figure.get_by_role("link", name="Open this in the explorer").click()
    expect(page.locator(".finding h2")).to_contain_text("it → suitcase")
    page.get_by_role("link", name="Learn", exact=True).click()
    expect(page.locator(".done b")).to_have_text(["Self-attention"])
    assert page.serious_violations() == []


def test_nothing_is_downloaded_unasked(visit, server):
    page, asked = visit("/learn", wait=False), []

    def without_bert(route):
        catalogue = route.fetch().json()
        for model in catalogue["models"]:
            model["downloaded"] &= model["name"] != BERT
        route.fulfill(json=catalogue)

    page.route("**/api/v1/models", without_bert)
    page.on(
        "request", lambda request: request.post_data and asked.append(json.loads(request.post_data)["model"])
    )
    page.goto(f"{server.url}/learn/self-attention")
    expect(page.idle().locator(".offer")).to_contain_text("BERT, which the server downloads once: 440 MB")
    assert set(asked) == {"tiny-encoder"}
    page.press_button("Download and run")
    expect(page.locator(".finding h2").last).to_contain_text("bank → river")


def test_the_diagram_shows_the_models_own_shapes(visit):
    page = visit("/learn/three-families").press_button("BERT")
    page.get_by_role("button", name="Feed-forward").click()
    expect(page.locator(".model-map .part")).to_contain_text("16 × 768 → 16 × 3072 → 16 × 768")


def test_an_exercise_is_marked_and_remembered(visit):
    page = visit("/learn/exercises/dot-product", phone=True, wait=False)
    page.wait_for_url("**/dot-product?seed=*")
    steps = exercise("dot-product", page.idle().get_by_label("Seed").input_value()).steps

    def answer(id, rows):
        form = page.locator(f"#{id}")
        for box, value in zip(form.locator("input").all(), np.ravel(rows), strict=True):
            box.fill(f"{value:.2f}".replace(".", ","))
        form.get_by_role("button", name="Check").click()
        return form.get_by_role("status")

    expect(answer("scores", steps[0].answer)).to_contain_text("Not yet. These are not scaled")
    assert page.serious_violations() == []
    for step in steps:
        expect(answer(step.id, step.answer)).to_have_text("Right.")
    page.get_by_role("link", name="Exercises").click()
    page.locator(".done").get_by_role("link", name="Scaled dot-product").click()
    expect(page.locator("#score")).to_contain_text("Solved")
    assert not page.overflows()


def test_worksheets_from_the_form(visit):
    page = visit("/learn", dark=True)
    page.get_by_label("Students").fill("2")
    page.get_by_role("button", name="Worksheets").click()
    expect(page.locator(".worksheet h3")).to_have_text(
        ["Attention: sheet class-1", "Attention: sheet class-2"]
    )
    assert page.serious_violations() == []
    page.get_by_role("link", name="The answer key").click()
    expect(page.locator(".worksheet").first.locator(".solution")).to_have_count(30)


@pytest.mark.parametrize(
    "kinds", [["family"], ["components", "diagram", "additive"], list(KINDS)[:5], list(KINDS)]
)
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_each_students_sheets_stand_alone_when_printed_on_both_sides(visit, kinds, paper):
    page = visit(f"/learn/worksheets?students=3&kind={'&kind='.join(kinds)}")
    printed = page.pdf(format=paper, margin=dict.fromkeys(("top", "right", "bottom", "left"), "10mm"))
    named = page.locator(".worksheet").last.locator("h3, .new-page").all_text_contents()
    assert (len(re.findall(rb"/Type /Page\b", printed)), len(named) % 2) == (3 * len(named), 0)
    assert all("class-3" in each for each in named)
