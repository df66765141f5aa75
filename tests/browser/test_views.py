"""Each of the explorer's views, driven as a user would."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

from support import DISTILGPT2, GPT2, MARY, SENTIMENT, SQUAD, T5, TROPHY

START = {"text": TROPHY}


def word(page, label):
    return page.locator(".sentence").get_by_role("option", name=label, exact=True)


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.idle().get_by_role("tabpanel")


def open_menu(page, name):
    page.locator("summary", has_text=name).click()


def test_one_head_as_lines_a_table_and_text_with_things_hidden(visit):
    page = visit(**START)
    expect(tab(page, "Lines").locator("text", has_text="82%")).to_have_text("trophy82%")
    expect(tab(page, "Table").locator("tr.selected")).to_contain_text("0.816")
    tab(page, "Heatmap")
    page.press_button("To it")
    expect(page.locator(".finding h2")).to_contain_text("→ it")
    open_menu(page, "View")
    page.press_button("Words").press_button("0–100%")
    page.get_by_label("Transpose").check()
    page.get_by_label("Hide special tokens").check()
    drawn = page.idle().plotted()
    assert (drawn["yLabels"], drawn["xLabels"], drawn["zmax"]) == (TROPHY.split(), TROPHY.split(), 1)
    expect(page.get_by_role("tabpanel")).to_contain_text("Hidden: special tokens, holding")


def test_a_pair_shows_one_segments_attention_to_the_other(visit):
    page = visit(text="The cat sat.", text_pair="It slept.")
    open_menu(page, "View")
    page.get_by_label("Segments").select_option(label="B → A")
    drawn = page.idle().plotted()
    assert (drawn["yLabels"][0], drawn["xLabels"][-1], np.shape(drawn["z"])) == ("It", "[SEP]", (4, 6))


def test_a_pooled_map_zooms_to_exact_cells(visit, api):
    input = {
        "model": DISTILGPT2,
        "text": " ".join(map(str, range(900))),
        "truncate": True,
        "layer": 2,
        "head": 2,
    }
    page = visit(**input)
    expect(page.get_by_role("tabpanel")).to_contain_text("each cell covers 4 × 4 tokens")
    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 40, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + 90, box["y"] + 90, steps=4)
    page.mouse.up()
    expect(page.get_by_role("button", name="Whole map")).to_be_visible()
    exact = api("attention", **input, **{side: json.loads(page.link[side]) for side in ("rows", "cols")})
    np.testing.assert_allclose(
        np.nan_to_num(np.array(page.idle().plotted()["z"], float)), exact["weights"], atol=1e-5
    )


def test_heads_combine_roll_out_and_weigh_by_value(visit, api):
    page = visit(**START)

    def shows(**view):
        np.testing.assert_allclose(
            page.idle().plotted()["z"], api("attention", **START, **view)["weights"], atol=1e-6
        )

    page.locator("head-grid").click(position={"x": 30, "y": 25}, modifiers=["Shift"])
    shows(combine="mean", heads=[[8, 10], [0, 0]])
    page.get_by_label("Layer", exact=True).select_option("5")
    page.get_by_label("Head", exact=True).select_option("rollout max")
    open_menu(page, "View")
    page.get_by_label("Scale by value size").check()
    shows(layer=5, rollout=True, combine="max", weighting="value")


def test_two_clicks_rank_the_heads_and_roles_sort_them(visit):
    page = visit(**START, layer=0, head=0)
    word(page, "it").click()
    word(page, "trophy").click()
    expect(page.locator(".head-list button").first).to_have_text("8.10 82%")
    page.locator(".head-list button").nth(1).click()
    expect(page.locator(".finding h2")).to_have_text("it → trophy: 72%")
    page.get_by_label("Show", exact=True).select_option(label="Previous token")
    page.idle().press_button("Sort")
    best = page.locator(".head-list b").first.text_content()
    page.locator("head-grid").click(position={"x": 20, "y": 20})
    expect(page.locator(".finding")).to_contain_text(f"Head {best} ")


def test_a_cell_opens_into_its_arithmetic(visit, api):
    page, row = visit(**START), api("explain", **START, layer=8, head=10, query=11)
    panel = tab(page, "Arithmetic")
    panel.get_by_role("button", name="trophy").click()
    assert panel.locator("tr.selected").inner_text().split() == [
        "trophy",
        f"{row['dot'][2]:.2f}",
        f"{row['scores'][2]:.2f}",
        "0.816",
    ]
    expect(panel).to_contain_text(f"the products sum to {row['dot'][2]:.3f}")
    expect(panel).to_contain_text("768 × 768")
    expect(visit(model=T5, tab="arithmetic").get_by_role("columnheader", name="+ bias")).to_be_visible()


def test_two_texts_and_two_models_compare(visit):
    page = visit(**START, tab="compare")
    assert page.plotted("figure:nth-child(3) plot-figure")["xLabels"][14] == "big / small"
    assert (
        page.plotted("figure:nth-child(1) plot-figure")["zmax"]
        == page.plotted("figure:nth-child(2) plot-figure")["zmax"]
    )
    page.get_by_label("On", exact=True).select_option(label="trophy")
    page.get_by_label("Against").select_option(label="suitcase")
    expect(page.get_by_role("tabpanel").locator(".head-list")).to_contain_text("8.10 −0.10")
    page.get_by_label("Compare with").select_option(GPT2)
    expect(page.locator("figcaption").nth(1)).to_have_text("Second: GPT-2, head 8.10")
    expect(visit(model=GPT2, tab="compare").get_by_role("tabpanel")).to_contain_text("The mask is causal")


@pytest.mark.parametrize(
    ("state", "conclusion"),
    [
        ({"model": GPT2, "text": MARY}, "Next token Mary 45%"),
        ({"text": "The capital of France is [MASK]."}, "Masked word paris"),
        ({"model": SENTIMENT, "text": "A fine film."}, "Class, read from [CLS] POSITIVE"),
        ({"model": SQUAD, "text": "Who sang?", "text_pair": "At noon the birds sang."}, "Answer birds"),
        (
            {"model": T5, "text": "translate English to French: this is very good"},
            "Output Cette situation est très bonne",
        ),
    ],
)
def test_the_conclusion_stands_beside_the_attention(visit, state, conclusion):
    assert " ".join(visit(**state).get_by_label("Prediction").inner_text().split()).startswith(conclusion)


def test_generation_streams_stops_and_scrubs(visit):
    page = visit(model=GPT2, text="Once upon a time")
    open_menu(page, "Generate")
    page.get_by_label("New tokens").fill("500")
    page.get_by_label("Temperature").fill("0.7")
    page.get_by_label("Seed").fill("3")
    page.get_by_role("button", name="Start").click()
    page.wait_for_function("() => document.querySelector('.live .output')?.textContent.length > 20")
    written = len(json.loads(page.press_button("Stop").link["output_ids"]))
    assert 2 < written == page.locator(".sentence .generated").count() < 500
    page.get_by_role("slider").fill("1")
    expect(page.locator(".scrubber")).to_contain_text(f"Step 2 of {written}")
    expect(page.locator(".scrubber")).to_contain_text("369 kB")  # 5 tokens × 12 layers × 2 × 768 × 4 bytes
    second = page.locator(".sentence .generated").nth(1).text_content()
    expect(page.locator(".bars .chosen")).to_contain_text(second)
    expect(page.locator(".finding")).to_contain_text(f"“{second}”")


def test_an_edit_shows_before_and_after_and_is_undone(visit):
    page = visit(model=GPT2, text=MARY, layer=0, head=10, tab="test")
    page.press_button("Silence")
    expect(page.get_by_label("Edits")).to_contain_text("Silence head 0.10")
    assert [each.split() for each in page.locator(".prediction .bars li:first-child").all_inner_texts()] == [
        ["Mary", "45%"],
        ["Mary", "34%"],
    ]
    assert json.loads(page.link["edits"]) == [{"type": "silence", "layer": 0, "head": 10}]
    assert "edits" not in page.press_button("Undo").link


def test_a_sweep_draws_effects_and_opens_a_head(visit):
    page = visit(**START, tab="test").press_button("Mary or John? (GPT-2)")
    assert page.plotted(".effects")["z"][8][10] == pytest.approx(0.305, abs=0.005)
    assert len(page.plotted("[aria-label='Attention against effect']")["x"]) == 144
    page.locator(".effects").scroll_into_view_if_needed()
    box = page.locator(".effects .nsewdrag").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 3.5 / 12, box["y"] + box["height"] * 7.5 / 12)
    expect(page.locator(".finding")).to_contain_text("Head 7.3")
    expect(tab(page, "Test")).to_contain_text("Mary")
    expect(page.press_button("Trophy or suitcase? (BERT)").get_by_role("tabpanel")).to_contain_text(
        "trails suitcase"
    )


def test_a_sweep_can_be_cancelled(visit):
    page = visit(model=GPT2, text=MARY * 30, tab="test")
    page.get_by_role("button", name="Sweep").click()
    expect(page.locator(".progress")).to_contain_text("Sweeping")
    expect(page.press_button("Cancel").get_by_role("button", name="Sweep")).to_be_visible()


def test_the_keyboard_alone_finds_a_head(visit):
    page = visit(**START, layer=0, head=0)

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"{selector} cannot be reached")

    tab_to(".sentence")
    for key in ["Enter", *["ArrowLeft"] * 9, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".head-list button").first).to_have_text("8.10 82%")
    tab_to("[role=tab]")
    page.keyboard.press("ArrowRight")
    tab_to("head-grid")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert [page.idle().link[name] for name in ("tab", "layer", "head")] == ["lines", "2", "1"]


@pytest.mark.parametrize("look", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"])
def test_every_view_is_accessible_and_fits(visit, look):
    page = visit(**START, **look, edits=[{"type": "silence", "layer": 0}])
    for label in ("it", "trophy"):
        word(page, label).tap() if look else word(page, label).click()
    expect(page.locator(".head-list")).to_be_visible()
    for name in page.get_by_role("tab").all_inner_texts():
        tab(page, name)
        assert (name, page.serious_violations(), page.overflows()) == (name, [], False)
    page = visit(model=T5, kind="cross", **look)
    assert (page.serious_violations(), page.overflows()) == ([], False)


def test_the_colour_bar_tells_the_scale_on_the_page_and_in_a_file(visit):
    page = visit(model=GPT2, text=MARY, layer=9, head=9, hide=["first"])
    top, bar = page.plotted()["zmax"], page.locator(".heatmap .colour-bar")
    *ticks, title = bar.locator("text").evaluate_all(
        "all => all.map(t => [t.textContent, t.getAttribute('y')])"
    )
    length = float(bar.locator("rect").get_attribute("height"))
    assert (title[0], len(ticks) >= 3) == ("Attention", True)
    for label, y in ticks:
        assert float(label.removesuffix("%")) / 100 == pytest.approx(top * (1 - (float(y) - 4) / length))

    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as saved:
        page.get_by_role("button", name="SVG").click()
    picture = ElementTree.parse(saved.value.path())
    words = {each.text for each in picture.iterfind(".//{*}text")}
    assert {"Key (to)", "Query (from)", "Attention", *(label for label, _ in ticks)} <= words
    assert picture.find(".//{*}rect[@class='hatching']") is not None


def test_the_address_is_current_as_soon_as_the_page_is_not_busy(visit):
    page = visit()
    page.get_by_label("Text", exact=True).fill("A sentence for the address")
    address = page.evaluate("""() => new Promise((done) => {
        const main = document.querySelector("main");
        new MutationObserver(() => main.ariaBusy === "false" && done(location.hash))
            .observe(main, {attributeFilter: ["aria-busy"]});
        document.querySelector("textarea").form.requestSubmit();
    })""")
    assert "text=A+sentence+for+the+address" in address
