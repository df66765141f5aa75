"""The Why tab, and the same painting on Long prompts, in a picture and in a saved file."""

import csv
from pathlib import Path

import pytest
from playwright.sync_api import expect

import headscope
from support import SENTIMENT, T5, TROPHY

TURN = "The plot sounds wonderful, but the film is not."


def source(page, label):
    return page.get_by_role("listbox", name="Sources").get_by_role("option", name=label, exact=True)


def saved(page, title):
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name=title, exact=True).click()
    page.keyboard.press("Escape")
    return Path(download.value.path()).read_text("utf-8-sig")


@pytest.mark.parametrize("look", [{}, {"phone": True, "dark": True}])
def test_a_source_is_deleted_and_its_head_opened(visit, api, look):
    page = visit(model=SENTIMENT, text=TURN, tab="why", **look)
    why = api("attribute", model=SENTIMENT, text=TURN)
    expect(page.locator(".verdict")).to_have_text(why["summary"])
    assert page.plotted(".why plot-figure")["name"] == "By chance"
    assert (page.serious_violations(), page.overflows()) == ([], False)
    rows = list(csv.reader(saved(page, "CSV").splitlines()))[1:]
    assert [(label, float(score)) for label, score in rows] == [
        (each["label"], pytest.approx(each["score"], abs=0.01)) for each in why["sources"]
    ]
    picture = saved(page, "SVG")
    assert all(f">{words}" in picture for words in ("wonderful<", "Without “not”"))

    source(page, "wonderful").click()
    expect(page.idle().locator(".why .pair")).to_contain_text("Without “wonderful”, “NEGATIVE”")
    page.locator(".why .head-list button").first.click()
    head = why["sources"][3]["heads"][0]
    expect(page.idle().locator(".finding")).to_contain_text(f"Head {head['layer']}.{head['head']}")
    expect(page.locator(".finding h2")).to_contain_text("[CLS] → wonderful")


def test_a_part_of_the_output_lights_its_sources_and_goes_with_its_text(visit):
    text, target = "The door is red. I have a bicycle.", "Die Tür ist rot. Ich habe ein Fahrrad."
    page = visit(model=T5, text=f"translate English to German: {text}", target=target, tab="why")
    page.locator(".reply [role=button]", has_text="Fahrrad").click()
    expect(page.idle().locator(".why h2")).to_contain_text("Ich habe ein Fahrrad.")
    box = page.locator(".reply bdi", has_text="Fahrrad").bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 6, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 10, middle, steps=4)
    page.mouse.up()
    expect(page.idle().locator(".why h2")).to_have_text("Why “Fahrrad”?")
    expect(source(page, "bicycle")).to_have_attribute("aria-selected", "true")
    page.get_by_label("Text", exact=True).fill("translate English to German: Good morning.")
    page.get_by_label("Target").fill("")
    expect(page.press_button("Run").locator(".why h2")).to_have_text("Why “Guten Morgen.”?")
    page.go_back()
    expect(page.idle().locator(".why h2")).to_have_text("Why “Fahrrad”?")


def test_a_rival_carries_over_to_the_test_tab(visit):
    page = visit(model="tiny-encoder", text=TROPHY, tab="why", phone=True)
    for answer, rival in (("", "box"), ("suitcase", "trophy")):
        page.get_by_role("tab", name="Why").click()
        page.get_by_label("Explain another answer").fill(answer)
        page.get_by_label("Against a rival").fill(rival)
        page.press_button("Explain").get_by_role("tab", name="Test").click()
        expect(page.get_by_label("Answer", exact=True)).to_have_value(answer or "trophy")
        expect(page.get_by_label("Rival", exact=True)).to_have_value(rival)
        expect(page.press_button("Sweep").locator(".lead")).to_contain_text(rival)
    field, parts = (page.get_by_label(name, exact=True).bounding_box() for name in ("Rival", "Parts"))
    assert 0 < parts["y"] - field["y"] - field["height"] <= 10, "the next row follows without a gap"


def test_long_prompts_opens_on_what_the_answer_rests_on_and_can_be_cancelled(visit):
    page = visit("/long", wait=False)
    page.get_by_role("button", name="Cancel").click(timeout=120_000)
    expect(page.idle().locator(".verdict")).not_to_contain_text("Without")
    page.press_button("Go on")
    expect(page.locator(".verdict")).to_contain_text("Without “We keep the spare key in the greenhouse”")
    expect(page.locator(".verdict")).to_contain_text("falls from 91%")
    assert (page.serious_violations(), page.link["paint"]) == ([], "why")
    expect(page.press_button("Attention").locator(".legend")).to_contain_text("of the attention")


def test_a_saved_file_carries_the_explanation(visit, tmp_path):
    trace = headscope.run(TURN, SENTIMENT)
    trace.save_html(tmp_path / "why.html", tab="why", why_answer="positive")
    page = visit("/why.html", url=tmp_path.as_uri())
    expect(page.locator(".verdict")).to_have_text(trace.attribute(answer="positive").summary)
    source(page, "not").click()
    expect(page.idle().locator(".why plot-figure")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
