"""Long prompts, corpora, pictures and sound."""

import json

import pytest
from playwright.sync_api import expect

from support import ROOT


def choose_file(page, button, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(file)


def test_a_long_prompt_is_painted_moved_assembled_and_timed(visit):
    page = visit("/long").press_button("Lost in the middle")
    expect(page.locator(".document [aria-selected=true]")).to_have_text("Paul lives in Lisbon.")
    assert page.locator(".minimap rect").count() == 30
    best = page.locator(".head-list b").first
    best.click()
    expect(page.get_by_role("tabpanel")).to_contain_text(f"Head {best.text_content()}")
    page.get_by_role("tab", name="Move the fact").click()
    page.get_by_label("Places").fill("3")
    page.get_by_label("Shuffles").fill("1")
    assert page.press_button("Measure").plotted("[role=tabpanel] plot-figure")["x"] == [1, 15, 30]
    page.get_by_role("tab", name="Assemble").click()
    expect(page.press_button("Measure").locator(".variant")).to_have_count(3)
    page.get_by_role("tab", name="Cost").click()
    assert len(page.press_button("Measure").plotted("[role=tabpanel] plot-figure")["y"]) == 5
    expect(page.press_button("A buried instruction").locator(".findings .stats")).to_contain_text("90%")
    page.get_by_role("link", name="Open in the explorer").click()
    expect(page.locator(".finding")).to_contain_text("“Monday”")


def test_a_document_is_opened_from_a_file(visit, tmp_path):
    page = visit("/long")
    (tmp_path / "old.txt").write_text("Café.", "utf-16")
    choose_file(page, "Open a file…", tmp_path / "old.txt")
    expect(page.get_by_role("alert")).to_contain_text("not plain UTF-8")
    (tmp_path / "a.txt").write_bytes("\ufeffThe <b>café</b> is red.\r\n\r\nThe bus is blue.\r\n".encode())
    choose_file(page, "Open a file…", tmp_path / "a.txt")
    expect(page.get_by_label("Right answer")).to_have_value("")
    page.get_by_label("Question").fill("What colour is the bus?")
    page.press_button("Ask")
    assert page.locator(".document span").all_text_contents() == [
        "The <b>café</b> is red.",
        "The bus is blue.",
    ]


def test_a_corpus_leads_from_a_point_to_examples_and_the_explorer(visit, tmp_path):
    page = visit("/corpus")
    (tmp_path / "a.csv").write_text("id;text\n1;The dog saw the <dog>.\n2;\n3;Birds sing.\n")
    choose_file(page, "Open a corpus…", tmp_path / "a.csv")
    expect(page.locator(".notices")).to_contain_text("Line 3 has no text")
    page.get_by_label("Up").select_option(label="Entropy")
    points = page.idle().plotted()
    page.locator(".point").first.click(force=True)
    expect(page.locator(".findings h2")).to_contain_text("Head {}.{} ".format(*points["customdata"][0]))
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save scan").click()
    assert json.loads(saved.value.path().read_text())["rows"] == 2
    with page.expect_popup() as opened:
        page.get_by_role("link", name="The dog saw the <dog>.").first.click()
    expect(opened.value.get_by_label("Text", exact=True)).to_have_value("The dog saw the <dog>.")

    page = visit("/corpus")
    choose_file(page, "Open a saved scan…", ROOT / "tests/stored/scan-1.json")
    expect(page.get_by_label("Heads by role")).to_contain_text("2 texts in tiny-encoder")


def test_a_picture_shows_where_a_patch_looks(visit, api):
    page = visit("/media", tab="picture", layer=4, rollout=False)
    choose_file(page, "Open a file…", ROOT / "static/samples/cat.jpg")
    page.wait_for_function("() => !location.hash.includes('media=cat')")
    expect(page.idle().locator(".bars")).to_contain_text("Egyptian cat")
    box = page.locator(".overlay .nsewdrag").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 4.5 / 14, box["y"] + box["height"] * 2.5 / 14)
    expect(page.locator(".picture-view h2")).to_have_text("Where r2c4 looks")
    row = api(
        "attention",
        model=page.link["model"],
        media="cat",
        layer=int(page.link["layer"]),
        combine="mean",
        rows=[33, 34],
    )
    assert page.idle().plotted(".overlay")["z"][3][5] == pytest.approx(
        row["weights"][0][1 + 3 * 14 + 5], rel=1e-3
    )
    assert page.plotted(".similarity")["z"][2][4] == pytest.approx(1)


def test_a_clip_is_aligned_played_and_recorded(visit):
    page = visit("/media", tab="picture").press_button("A spoken sentence")
    drawn = page.plotted(".alignment")
    peaks = {
        label.removeprefix("▸ "): row.index(max(row)) * drawn["dx"]
        for label, row in zip(drawn["yLabels"], drawn["z"], strict=True)
    }
    assert 0 < peaks["trophy"] < peaks["suitcase"] < peaks["too"] < 3.6
    expect(page.get_by_role("tabpanel")).to_contain_text("that padding is not drawn, and holds")
    page.press_button("Play")
    expect(page.locator(".alignment .shapelayer path")).to_have_count(2)
    page.press_button("Stop").press_button("Record")
    page.wait_for_timeout(1200)
    page.press_button("Stop recording")
    page.wait_for_function("() => !location.hash.includes('media=speech')")
    drawn = page.idle().plotted(".alignment")
    assert 0.5 < len(drawn["z"][0]) * drawn["dx"] != pytest.approx(3.5, abs=0.02)


@pytest.mark.parametrize("look", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"])
@pytest.mark.parametrize(
    "path", ["/long", "/corpus", "/media", "/media#model=whisper-tiny&media=speech&kind=cross"]
)
def test_each_page_is_accessible_and_fits(visit, path, look):
    page = visit(path, **look)
    assert (page.serious_violations(), page.overflows(), page.get_by_role("alert").count()) == ([], False, 0)
