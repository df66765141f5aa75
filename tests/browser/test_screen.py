"""What the screen says is true: nothing unseen changes a number, and the first screen is an answer."""

import json
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

import headscope
from support import BERT, DISTILGPT2, GPT2, HEADSCOPE, ROBERTA, SMOL, T5, TROPHY

SHIP = "Executives at the harbour company said on Tuesday that the storm had damaged the old body of the ship"
FRIDGE = "translate English to German: The refrigerator is in the living room."


def word(page, label):
    return page.locator(".sentence").get_by_role("option", name=label, exact=True)


def open_menu(page, name):
    page.locator("summary", has_text=name).click()


@pytest.mark.parametrize(
    "state",
    [
        {"model": BERT, "text": SHIP},
        {"model": GPT2, "text": SHIP},
        {"model": T5, "text": f"{FRIDGE} It hums all night."},
        {"model": T5, "text": f"{FRIDGE} It hums all night.", "kind": "cross"},
    ],
)
def test_the_whole_map_of_twenty_tokens_is_on_the_first_screen(visit, state):
    page = visit(**state)
    box = page.locator(".heatmap .nsewdrag").bounding_box()
    assert len(page.plotted()["xLabels"]) >= 20
    assert box["y"] + box["height"] <= 900


def test_a_sink_is_called_a_sink_beside_the_strongest_real_link(visit, api):
    page = visit(model=GPT2, text=SHIP, query=17)
    map = api("attention", model=GPT2, text=SHIP, layer=8, head=10)
    row = np.array(map["weights"][17])
    real = 1 + row[1:].argmax()
    expect(page.locator(".finding h2")).to_contain_text(f"body → {map['keys'][real]['label']}: ")
    expect(page.locator(".sink")).to_contain_text(f"{row[0]:.0%} rests on “Exec”, an attention sink")
    expect(page.get_by_role("tabpanel")).to_contain_text("“Exec” is an attention sink")

    # In a narrower window the lines under the headline are whole, and hovering does not move the text.
    for width in (1280, 920):
        page.set_viewport_size({"width": width, "height": 900})
        page.mouse.move(0, 0)
        expect(page.locator(".finding .muted")).to_contain_text("%).", use_inner_text=True)
        assert page.locator(".finding .muted").evaluate("line => line.scrollWidth <= line.clientWidth")
        before = page.locator(".sentence").bounding_box()
        word(page, "storm").hover()
        expect(page.locator(".finding h2")).to_contain_text("storm → ")
        assert page.locator(".sentence").bounding_box() == before


def test_words_of_an_output_agree_in_the_map_the_text_and_the_slider(visit):
    page = visit(model=T5, text=FRIDGE, kind="cross", level="word")
    page.get_by_role("slider").fill("1")
    assert page.idle().plotted()["yLabels"][:3] == ["▸ Der", "▸ Kühlschrank", "▸ befindet"]
    expect(page.locator(".scrubber")).to_contain_text("Word 2 of 8: “Kühlschrank”")
    expect(page.locator(".sentence .query")).to_have_text("Kühlschrank")
    expect(page.locator(".finding h2")).to_contain_text("Kühlschrank → ")


def test_a_decoders_words_are_read_whole_and_written_whole(visit, load):
    ids = load(GPT2).tokenizer.plain_ids(" unplugged everything")
    page = visit(model=GPT2, text="The ferryman", output_ids=ids, level="word")
    assert page.locator(".sentence bdi").all_text_contents() == ["The", "ferryman", "unplugged", "everything"]
    word(page, "ferryman").click()
    expect(page.locator(".finding h2")).to_contain_text("unplugged → ")


@pytest.mark.parametrize(
    "pin", [{"target": "Guten Morgen."}, {"output_ids": [660, 3]}], ids=["typed", "stopped"]
)
def test_a_pinned_output_says_so_and_one_click_frees_it(visit, pin):
    page = visit(
        model=T5, text=FRIDGE, kind="cross", edits=[{"type": "silence", "kind": "cross", "layer": 5}], **pin
    )
    expect(page.get_by_label("Pinned output")).to_contain_text("The output is pinned")
    expect(page.get_by_role("tabpanel")).to_contain_text("it was given to the model")
    before, after = page.locator(".prediction .bars").all_inner_texts()
    assert before != after
    page.press_button("Let the model write it")
    expect(page.get_by_label("Pinned output")).to_have_count(0)
    expect(page.get_by_label("Prediction")).to_contain_text("Der Kühlschrank")


def test_a_comparisons_captions_state_every_difference(visit):
    page = visit(text="Birds sing at dawn.", other_text="Birds sing at dusk.", tab="compare")
    page.get_by_label("Compare with").select_option(ROBERTA)
    expect(page.idle().get_by_label("Second sentence")).to_have_value("Birds sing at dawn.")
    page.get_by_label("Second sentence").fill("Birds sing at noon.")
    page.keyboard.press("Enter")
    assert page.idle().locator("figcaption").all_inner_texts()[:2] == [
        "First: BERT, head 8.10, “dawn.”",
        "Second: RoBERTa, head 8.10, “noon.”",
    ]


def test_a_blocked_link_is_named_in_words_and_follows_them_into_a_comparison(visit):
    edits = [{"type": "block", "query": [11], "key": [2]}]
    page = visit(text=TROPHY, edits=edits, other_text=f"Alas, {TROPHY}", tab="compare")
    expect(page.get_by_label("Edits", exact=True)).to_contain_text("Block “it” → “trophy” in every layer")
    second = page.plotted("figure:nth-child(2) plot-figure")
    blocked = [
        (second["yLabels"][r], second["xLabels"][c])
        for r, c in np.argwhere(np.isnan(np.array(second["z"], float)))
    ]
    assert blocked == [("it", "trophy")]


def test_arithmetic_by_word_says_which_token_it_opens(visit, api):
    input = {"model": GPT2, "text": "She unplugged it", "layer": 4, "head": 7}
    page = visit(**input, level="word", query=1, tab="arithmetic")
    expect(page.get_by_role("tabpanel")).to_contain_text("takes 3 tokens, and the headline is their mean")
    page.get_by_label("Token to open").get_by_role("button", name="ged").click()
    expect(page.get_by_role("tabpanel")).to_contain_text(
        f"{api('explain', **input, query=3)['weights'][3]:.3f}"
    )


def test_a_picked_pair_survives_the_pointer_and_is_ranked_by_the_weighting(visit, api):
    page = visit(text=TROPHY, weighting="value")
    word(page, "it").click()
    word(page, "trophy").click()
    box = word(page, "trophy").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2 + 2, box["y"] + box["height"] / 2)
    share = api("attention", text=TROPHY, layer=8, head=10, weighting="value")["weights"][11][2]
    expect(page.locator(".finding h2")).to_have_text(f"it → trophy: {share:.0%}")
    expect(page.locator(".head-list")).to_contain_text(f"8.10 {share:.0%}")


def test_enter_starts_a_generation_and_a_double_click_does_not_cancel_a_sweep(visit):
    page = visit(model=DISTILGPT2, text="Once upon a time", tab="test")
    open_menu(page, "Generate")
    page.get_by_label("New tokens").fill("3")
    page.keyboard.press("Enter")
    expect(page.idle().locator(".sentence .generated")).to_have_count(3)
    page.get_by_role("button", name="Sweep").dblclick()
    expect(page.locator(".effects")).to_be_visible()


def test_a_server_that_cannot_be_reached_is_said_in_plain_words(visit):
    page = visit("/media", tab="picture")
    page.route("**/api/v1/media", lambda route: route.abort())
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a file…").click()
    chooser.value.set_files({"name": "a.png", "mimeType": "image/png", "buffer": b"x"})
    expect(page.get_by_role("alert")).to_contain_text("server cannot be reached")
    page.route("**/api/v1/models", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("server cannot be reached")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".overlay")).to_be_visible()


def test_on_a_phone_the_ranking_and_the_softmax_are_on_screen(visit):
    page = visit(phone=True, text=TROPHY, tab="arithmetic")
    word(page, "it").tap()
    word(page, "trophy").tap()
    expect(page.locator(".head-list")).to_be_in_viewport(ratio=1)
    for model in (BERT, T5):
        page = visit(phone=True, model=model, text=FRIDGE, kind="decoder", tab="arithmetic", query=2)
        box = page.locator("td.weight").first.bounding_box()
        assert box["x"] + box["width"] <= 390 - 22


def test_the_seen_example_in_the_api_docs_is_a_file_to_download(visit):
    page = visit("/docs", wait=False)
    page.get_by_text("/api/v1/seen", exact=True).click()
    page.get_by_role("button", name="Execute").click()
    expect(page.get_by_text("Download file")).to_be_visible()


def test_a_scan_outlasts_a_reload(visit):
    page = visit("/corpus")
    page.get_by_label("Corpus, one text a line").fill("Birds sing.\nDogs bark.")
    page.press_button("Scan").reload()
    expect(page.get_by_label("Heads by role")).to_contain_text("2 texts")
    expect(page.get_by_label("Corpus, one text a line")).to_have_value("Birds sing.\nDogs bark.")


def test_a_score_is_not_shown_as_a_probability(visit):
    page = visit(model="cross-encoder/ms-marco-MiniLM-L6-v2", text="Who sang?", text_pair="The birds sang.")
    expect(page.get_by_label("Prediction")).to_contain_text("raw output, not a probability")
    expect(page.get_by_label("Prediction")).not_to_contain_text("%")


def test_a_click_on_the_opening_picture_visibly_answers(visit):
    page = visit("/media")
    expect(page.locator(".verdict")).to_contain_text("patches, “Egyptian cat” falls from 97%")
    page.get_by_role("tab", name="Picture").click()
    page.idle()
    box, maps = page.locator(".overlay .nsewdrag").bounding_box(), []
    for x, y in ((4.5, 5.5), (8.5, 11.5)):
        page.wait_for_timeout(400)  # or it would be a double click
        page.mouse.click(box["x"] + box["width"] * x / 14, box["y"] + box["height"] * y / 14)
        expect(page.locator(".picture-view h2")).to_contain_text(f"r{int(y)}c{int(x)}")
        maps.append(np.ravel(page.idle().plotted(".overlay")["z"]))
    assert np.corrcoef(maps)[0, 1] < 0.3


def test_an_examples_answer_goes_with_its_document_and_a_chat_shows_both_answers(visit):
    page = visit("/long")
    page.get_by_label("Document").first.fill("The bus is blue. The van is red.")
    expect(page.get_by_label("Right answer")).to_have_value("")
    page.get_by_label("Question").fill("What colour is the van?")
    page.get_by_label("Right answer").fill("red")
    page.get_by_label("Chat template").check()
    own, right = page.press_button("Ask").locator(".findings .output").all_inner_texts()
    assert (len(own.split()) > 2, right) == (True, "red")


def test_a_saved_file_opens_on_the_view_that_was_asked_for(visit, api, tmp_path):
    file = tmp_path / "a.html"
    subprocess.run([HEADSCOPE, "show", TROPHY, "--head", "8", "--query", "fit", "-o", file], check=True)
    page = visit("", url=file.as_uri())
    expect(page.locator(".finding")).to_contain_text("Mean of layer 8")
    expect(page.locator(".sentence .query")).to_have_text("fit")
    expect(page.get_by_label("Head", exact=True)).to_have_value("mean")
    np.testing.assert_allclose(
        page.plotted()["z"], api("attention", text=TROPHY, layer=8, combine="mean")["weights"], atol=1e-6
    )


def test_a_saved_file_names_its_edits_and_keeps_every_option(visit, tmp_path):
    trace = headscope.run(SHIP, DISTILGPT2, edits=[{"type": "silence", "layer": 0}])
    view = {"level": "word", "hide": ["first"], "weighting": "value", "rows": [2, 9], "transpose": True}
    trace.save_html(tmp_path / "a.html", 3, 2, query="storm", **view)
    page = visit("", url=(tmp_path / "a.html").as_uri())
    expect(page.get_by_label("Edits")).to_contain_text("Silence layer 0")
    expect(page.locator(".finding h2")).to_contain_text("storm → ")
    expect(page.get_by_role("alert")).to_have_count(0)
    np.testing.assert_allclose(
        np.nan_to_num(np.array(page.plotted()["z"], float)), trace.attention(3, 2, **view)
    )
    assert "Silence layer 0" in json.dumps(trace.figure(3, 2).to_dict()["layout"]["title"])


def test_a_long_text_is_saved_pooled_and_says_so(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("headscope.api.saved.MOST_WEIGHTS", 1 << 24)
    headscope.run(" ".join([SHIP] * 105), SMOL).save_html(tmp_path / "a.html", 3, 2)
    page = visit("", url=(tmp_path / "a.html").as_uri())
    expect(page.get_by_role("tabpanel")).to_contain_text("Pooled: each cell covers 9 × 9 tokens")
    expect(page.locator(".note")).to_contain_text("holds pooled maps")
    expect(page.locator(".finding h2")).to_contain_text("%")


def test_the_colour_bar_stays_in_view_beside_a_crowded_map_on_a_laptop(visit):
    page = visit(model=GPT2, text="My granddaughter said" + " it was big" * 14 + ".")
    page.set_viewport_size({"width": 1280, "height": 800})
    plot = page.idle().locator("plot-figure.heatmap")
    assert len(page.plotted()["xLabels"]) == 46
    assert plot.evaluate("(plot) => plot.scrollWidth - plot.clientWidth") == 0


def test_on_a_phone_the_navigation_shows_the_page_that_is_open(visit):
    expect(visit("/teach", phone=True).locator(".masthead [aria-current]")).to_be_in_viewport(ratio=1)
