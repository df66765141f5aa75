"""The Model tab: its map, its three questions, its exports and its clicker."""

import csv
from pathlib import Path

import pytest
from playwright.sync_api import expect

import headscope
from support import DISTILGPT2, GPT2, MARKUP, MARY, T5


def saved(page, title):
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name=title, exact=True).click()
    page.keyboard.press("Escape")
    return Path(download.value.path()).read_text("utf-8-sig")


def table(page):
    return {
        name: [float(cell) for cell in cells]
        for name, *cells in list(csv.reader(saved(page, "CSV").splitlines()))[1:]
    }


def test_each_question_shows_and_exports_the_models_numbers(visit, api):
    page, asked = visit(model=GPT2, text=MARY, tab="model", why_rival="John"), {"model": GPT2, "text": MARY}
    expect(page.locator(".model-map h2")).to_have_text("After “to”, GPT-2 says “Mary” 45%")
    assert (page.serious_violations(), page.overflows()) == ([], False)
    page.get_by_label("Routes", exact=True).fill("5")
    expect(page.locator("path.route")).to_have_count(5)
    routes = api("routes", **asked, count=5)
    assert [flow for _, flow in table(page).values()] == pytest.approx(routes["flows"], abs=1e-4)
    assert saved(page, "SVG").count('class="route"') == 5

    side = page.press_button("Who wrote it").locator(".side")
    for words in (
        "“Mary” leads “John” by 2.006",
        "Head 9.6+1.162",
        "Sum+2.006",
        "The model's own+2.006",
        "Mary +1.21",
    ):
        expect(side).to_contain_text(words)
    assert table(page)["Head 10.7"] == pytest.approx([-1.028], abs=0.005)
    assert "Head 9.6" in saved(page, "SVG")
    page.press_button("Compare with each head's total effect")
    assert max(page.plotted(".side plot-figure")["x"]) == pytest.approx(1.162, abs=0.005)

    expect(page.press_button("By depth").locator(".side")).to_contain_text(
        "“Mary” comes first from layer 10 on"
    )
    assert page.serious_violations() == []
    assert table(page)["to after layer 8: them"] == pytest.approx([0.836], abs=0.005)

    page.press_button("Routes").get_by_label("Routes", exact=True).fill("12")
    page.locator(".routes button", has_text="John → went").click()
    expect(page.idle().locator(".side .verdict")).to_contain_text("John → went")
    expect(page.locator(".model-map h2")).to_contain_text("After “to”")
    expect(page.locator(".arithmetic .query-row")).to_contain_text("q of John")
    page.get_by_role("button", name="Head 4.11").click()
    expect(page.idle().locator(".side .verdict")).to_contain_text("went → John")
    page.go_back()
    page.idle().press_button("Open this head")
    expect(page.locator(".finding h2")).to_contain_text("John → went")


def test_a_clicker_steps_from_the_encoder_to_the_output(visit):
    text = "translate English to German: The door is red."
    page = visit(model=T5, text=text, tab="model", kind="cross", dark=True).press_button("Present")
    page.get_by_role("button", name="Stop presenting").wait_for()
    places = []
    for _ in range(15):
        page.keyboard.press("PageDown")
        link = page.idle().link
        places.append((link["part"], link["layer"], "encoder" in link.get("link", "")))
        expect(page.locator(".veil")).to_have_count(int(link["part"] != "output"))
    stack = [("embedding", "0"), *(("block", str(layer)) for layer in range(6))]
    assert places == [
        *((*each, True) for each in stack),
        *((*each, False) for each in stack),
        ("output", "5", False),
    ]
    assert not page.overflows()


def test_a_long_text_keeps_to_the_tokens_on_its_routes_and_text_stays_text(visit):
    page = visit(model=DISTILGPT2, text=f"{MARY} her. " * 8 + MARKUP, tab="model", phone=True)
    assert 2 < page.get_by_role("button", name="Follow ").count() < 30
    expect(page.locator("fitted-picture")).to_contain_text("tokens that are on no route")
    assert not page.overflows()
    page.get_by_label("Text", exact=True).fill("It costs </b>")
    page.press_button("Run").get_by_role("button", name="Follow </", exact=True).click()
    expect(page.idle().locator(".model-map h2")).to_contain_text("After “</”")
    assert "“&lt;/”" in saved(page, "SVG")


def test_a_saved_file_carries_the_map(visit, tmp_path):
    headscope.run("Mary gave John a drink, and John gave", DISTILGPT2).save_html(
        tmp_path / "a.html", tab="model"
    )
    page = visit("/a.html", url=tmp_path.as_uri())
    page.locator(".routes button").first.click()
    expect(page.idle().locator(".side")).to_contain_text("Who wrote the key")
    expect(page.press_button("By depth").locator("fitted-picture")).to_contain_text("After layer 5")
    page.press_button("Who wrote it").get_by_role("button", name="Follow drink").click()
    expect(page.idle().locator(".side")).to_contain_text("The model's own")
    expect(page.get_by_role("alert")).to_have_count(0)
