"""The main job, and the ways it can go wrong."""

import numpy as np
import pytest
from playwright.sync_api import expect

from support import DISTILGPT2, GPT2, MARKUP, ROBERTA, SMOL, T5, TROPHY, UNICODE


def word(page, label):
    return page.locator(".sentence").get_by_role("option", name=label, exact=True)


def type_text(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    page.keyboard.press("Enter")


@pytest.fixture(autouse=True)
def _downloaded(api):
    api("run", text="Hello")  # or the page would open on a built-in model


def test_the_first_screen_is_an_answer(visit, api):
    page = visit()
    expect(page.locator(".finding h2")).to_have_text("it → trophy: 82%")
    np.testing.assert_allclose(
        page.plotted()["z"], api("attention", text=TROPHY, layer=8, head=10)["weights"], atol=1e-6
    )
    assert (page.link["layer"], page.link["head"], page.link["text"]) == ("8", "10", TROPHY)

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    word(page, "fit").hover()
    expect(page.locator(".finding h2")).to_contain_text("fit → ")
    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 2.5 / 16, box["y"] + box["height"] * 11.5 / 16)
    expect(page.locator(".hovertext")).to_contain_text("it → trophy: 0.816")
    assert requests == []


def test_a_thumbnail_opens_its_head_and_back_returns(visit):
    page = visit()
    page.locator("head-grid").click(position={"x": 30, "y": 25})
    expect(page.locator(".finding")).to_contain_text("Head 0.0")
    type_text(page, "Birds sing.")
    assert page.idle().plotted()["xLabels"] == ["[CLS]", "Birds", "sing", ".", "[SEP]"]
    page.go_back()
    page.go_back()
    expect(page.locator(".finding h2")).to_have_text("it → trophy: 82%")
    expect(page.get_by_label("Text", exact=True)).to_have_value(TROPHY)


def test_a_slow_reply_never_replaces_a_newer_one(visit):
    page, held = visit(), []
    page.route(
        "**/api/v1/run",
        lambda route: held.append(route) if "slow" in route.request.post_data else route.continue_(),
    )
    type_text(page, "slow words")
    expect(page.locator("main")).to_have_attribute("aria-busy", "true")
    type_text(page, "quick words")
    page.idle()
    held[0].continue_()
    page.wait_for_timeout(400)
    assert page.plotted()["xLabels"][1] == "quick"


def test_an_error_keeps_the_text_and_the_last_picture_and_offers_a_way_out(visit):
    page = visit()
    type_text(page, "")
    expect(page.get_by_role("alert")).to_contain_text("The text is empty")
    type_text(page, "cat " * 511)
    expect(page.get_by_role("alert")).to_contain_text("513 tokens")
    assert page.plotted()["xLabels"][2] == "trophy"
    expect(page.get_by_label("Text", exact=True)).to_have_value("cat " * 511)
    page.press_button("Cut it to fit")
    expect(page.locator(".note")).to_contain_text("512 of its 513")
    page.get_by_label("Model").select_option(label="Another model…")
    page.get_by_label("Name on the Hugging Face hub").fill("not a name")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is not a model name")
    expect(page.get_by_label("Name on the Hugging Face hub")).to_have_value("not a name")


def test_the_selection_moves_into_a_smaller_models_range(visit):
    page = visit(model=SMOL, layer=29, head=8)
    page.get_by_label("Model").select_option(DISTILGPT2)
    expect(page.locator(".finding")).to_contain_text("Head 5.8 of DistilGPT-2")


def test_repeated_tokens_and_markup_are_drawn_as_typed(visit):
    page = visit(model=ROBERTA, text="the dog saw the dog, 10 2 2")
    assert (
        page.locator(".ytick text").all_text_contents()[::-1]
        == "<s> the dog saw the dog , 10 2 2 </s>".split()
    )
    for level in ("token", "word"):
        page = visit(model=GPT2, text=MARKUP, level=level)
        assert page.locator(".sentence").text_content().strip() == MARKUP
        assert "".join(page.locator(".ytick text").all_text_contents()[::-1]) == MARKUP.replace(" ", "")


def test_split_characters_are_shaded_where_they_stand(visit, api):
    page = visit(model=GPT2, text=UNICODE, layer=4, head=11, query=6)
    expect(page.locator(".finding h2")).to_contain_text("🦊 2/3 → 🦊 1/3")
    assert page.locator(".sentence .blocked").all_text_contents() == ["🦊 3/3", "↵↵", "␣", "ok"]


def test_one_token_draws_and_hiding_it_is_stated(visit):
    assert visit(model=GPT2, text="Hi").plotted()["z"] == [[1]]
    expect(visit(model=GPT2, text="Hi", hide=["first"]).get_by_role("tabpanel")).to_contain_text(
        "Every key is hidden"
    )


def test_seq2seq_has_three_kinds_with_their_masks_and_positions(visit):
    page = visit(
        model=T5, text="translate English to German: The red door is open.", target="Die rote Tür ist offen."
    )
    cross = page.press_button("Cross").plotted()
    assert (np.shape(cross["z"]), cross["yLabels"][0]) == ((8, 12), "&lt;pad&gt; ▸ Die")
    page.press_button("Decoder").get_by_role("tab", name="Mask").click()
    assert page.idle().plotted()["z"][0] == [1] + [None] * 7
    page.get_by_role("tab", name="Positions").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("A relative bias")
    assert len(page.idle().plotted()["z"]) == 8


def test_a_damaged_link_still_opens(visit):
    page = visit(layer="x", head=99.5, rows=[9, 2], hide="[", tab="nope", query=999, heads=[None], level="?")
    expect(page.locator(".finding")).to_contain_text("Head 8.11")


def test_the_api_docs_work_with_no_other_host(visit):
    expect(visit("/docs", wait=False).get_by_text("/api/v1/attention", exact=True)).to_be_visible()


def test_a_right_to_left_sentence_runs_from_the_right(visit):
    page = visit(text="שלום עולם", level="word", query=1)
    words = page.locator(".sentence bdi:not(.special)")
    assert words.all_inner_texts() == ["שלום", "עולם"]
    assert words.first.bounding_box()["x"] > words.last.bounding_box()["x"]
    page.locator(".sentence").press("ArrowLeft")
    expect(page.locator(".sentence .query")).to_have_text("עולם")
