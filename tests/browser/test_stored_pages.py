"""What the pages of release 0.1.0 wrote still opens in them."""

import json

import numpy as np
from playwright.sync_api import expect

from support import DISTILGPT2, ROOT

FIRST = ROOT / "tests/stored/0.1.0"
LINKS = json.loads((FIRST / "links.json").read_text("utf-8"))


def choose_file(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)


def test_links_show_the_same_cells_and_keep_the_defaults_that_they_leave_out(visit, server):
    page = visit(LINKS["links"][0]["link"])
    for each in LINKS["links"]:
        page.goto(server.url + each["link"])
        cells = np.array(page.idle().plotted()["z"], float)
        np.testing.assert_allclose(cells, np.array(each["cells"], float), atol=2e-4, err_msg=each["link"])
    for name, then in LINKS["defaults"].items():
        now = page.evaluate(f"async () => (await import('headscope/{name}/state.js')).DEFAULTS")
        assert {field: now.get(field) for field in then} == then


def test_links_into_long_prompts_and_a_lesson_show_what_they_showed(visit, server):
    page = visit("/long", model=DISTILGPT2, text="The bus is blue. The van is red.", question="The van is")
    expect(page.locator(".legend")).to_contain_text("of the attention")

    # The lesson's diagram counted a model's stacks: 0 was the encoder.
    page.goto(server.url + '/learn/three-families#step=0&plan={"part":"attention","stack":0}')
    expect(page.locator(".model-map .part")).to_contain_text("all tokens, on both sides")


def test_saved_views_and_a_scan_open(visit, server):
    page = visit("/teach")
    choose_file(page, "Open a file…", FIRST / "views.json")
    page.get_by_role("button", name="Present these").click()
    expect(page.get_by_label("X, row 1, column 1").first).to_have_value("3")

    page.goto(f"{server.url}/corpus#model=tiny-encoder")
    choose_file(page, "Open a saved scan…", FIRST / "scan.json")
    expect(page.get_by_label("Heads by role")).to_contain_text("2 texts in tiny-encoder")
    expect(page.locator(".notices")).to_contain_text("Line 3 has no text")
    expect(page.get_by_role("link", name="the box saw the box").first).to_be_visible()
