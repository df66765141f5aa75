import json
import re
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from support import DISTILGPT2, ROOT

STORED = ROOT / "tests/stored/experiments-1.json"
TABLE = """text\tcontrast\tanswer\trival\tkind
The [key](subject) to the <b>doors\tThe keys to the <b>doors\tis\tare\t<i>one
The [keys](subject) to the door\tThe key to the door\tare\tis\tmany
\tno text\tis\tare\tmany
"""


def open_result(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a result…").click()
    chooser.value.set_files(path)


def download(page, name):
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as saved:
        page.get_by_role("button", name=name, exact=True).click()
    page.keyboard.press("Escape")
    return saved.value.path()


def test_a_pasted_table_leads_to_means_and_on_to_the_explorer(visit, api):
    page = visit("/corpus", tab="sweep", source="table", model=DISTILGPT2)
    page.get_by_label("Examples (examples.csv)").fill(TABLE)
    page.get_by_label("Change each").select_option(label="Feed-forward layer")
    page.press_button("Run")
    expect(page.locator(".source")).to_contain_text("of 2 examples")
    expect(page.locator(".source .notices")).to_contain_text("Line 4 has no text")
    examples = api("examples/read", table=TABLE)["examples"]
    wanted = api("sweep", model=DISTILGPT2, examples=examples, over="mlps")
    assert page.idle().plotted(".means")["z"] == [pytest.approx(row, abs=1e-4) for row in wanted["mean"]]

    page.get_by_label("Measure").select_option(label="KL divergence")
    expect(page.locator(".options")).to_contain_text("of other examples or options")
    page.wait_for_function("() => location.hash.includes('kl')")
    page.reload()
    assert json.loads(download(page.idle(), "JSON").read_text())["measure"] == "logit_difference"
    expect(page.get_by_label("Examples (examples.csv)")).to_have_value(TABLE)
    with page.expect_popup() as opened:
        page.get_by_role("link", name="The key to the <b>doors").click()
    explorer = type(page)(opened.value)
    expect(explorer.get_by_label("Each part's effect")).to_be_visible()
    own = explorer.idle().plotted('[aria-label="Each part\'s effect"]')["z"]
    assert own == [pytest.approx(row, abs=1e-3) for row in wanted["samples"][0]["values"]]

    explorer.press_button("Patch from the contrast")
    expect(explorer.locator(".edits")).to_contain_text("The keys to the <b>doors")


def test_a_table_is_previewed_and_waits_for_its_column(visit, tmp_path):
    page = visit("/corpus", model="tiny-encoder", phone=True, dark=True)
    preview, typed = (
        page.get_by_label("What will be read"),
        "id,type,<i>said\n1,text,it was <b>big\n2,text,it was small",
    )
    long = "the box saw the cup and " * 7 + "then the trophy"
    page.get_by_label("Corpus, one text a line").fill(long)
    example = page.press_button("Scan").locator(".examples a").first
    expect(example).to_have_text(re.compile("^the box saw.*….*then the trophy$"))
    assert dict(parse_qsl(urlsplit(example.get_attribute("href")).fragment))["text"] == long

    page.get_by_label("Corpus, one text a line").fill(typed)
    expect(preview).to_contain_text("Choose the column")
    assert (page.idle().serious_violations(), page.overflows()) == ([], False)
    page.press_button("<i>said")
    expect(preview.locator("td.chosen")).to_have_text(["it was <b>big", "it was small"])
    expect(page.get_by_label("Heads by role")).to_contain_text("2 texts in")

    with pd.ExcelWriter(book := tmp_path / "a.xlsx") as writer:
        for sheet, rows in (("Train", 3), ("Test", 4)):
            pd.DataFrame({"text": ["it was big"] * rows}).to_excel(writer, sheet_name=sheet)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a corpus…").click()
    chooser.value.set_files(book)
    expect(preview).to_contain_text("Choose the sheet")
    page.get_by_label("Sheet").select_option("Train")
    expect(page.get_by_label("Heads by role")).to_contain_text("3 texts in")
    page.press_button("Close")
    expect(page.get_by_label("Corpus, one text a line")).to_have_value(typed)


def test_a_circuit_has_one_size_control_and_cancelling_keeps_the_last(visit):
    page = visit("/corpus", tab="circuit", source="agreement", count=4, model=DISTILGPT2)
    page.press_button("Run")
    circuit = json.loads(download(page, "JSON").read_text())
    page.get_by_label("Size", exact=True).fill("1")
    expect(page.locator(".circuit .lead")).to_have_text(circuit["stages"][1]["summary"])
    assert page.locator(".circuit path").count() == 10
    assert page.plotted(".faithfulness")["y"] == [each["kept"]["mean"] for each in circuit["stages"]]
    page.locator(".circuit").get_by_role("button", name="logits").click()
    expect(page.locator(".edge-list li")).to_have_count(
        sum(each["target"] == "logits" for each in circuit["edges"][:10])
    )
    assert "The strongest 10 of" in download(page, "SVG").read_text()

    page.get_by_label("How many").fill("60")
    page.get_by_role("button", name="Run").click()
    page.press_button("Cancel")
    expect(page.locator(".circuit .lead")).to_have_text(circuit["stages"][1]["summary"])


def test_a_template_is_previewed_and_a_mistake_in_it_loses_nothing(visit):
    page = visit("/corpus", tab="examples", source="template", model=DISTILGPT2)
    expect(page.locator(".outcomes tbody tr")).to_have_count(7)
    page.get_by_label("Text", exact=True).fill("A {animal} says")
    page.press_button("Use these")
    expect(page.get_by_role("alert")).to_contain_text("a list “animal”")
    expect(page.get_by_label("Text", exact=True)).to_have_value("A {animal} says")
    page.get_by_role("combobox", name="Examples").select_option("table")
    page.get_by_label("Examples (examples.csv)").fill("text\nMy own")
    page.wait_for_function("() => history.state.table.includes('My own')")
    page.reload()
    page.get_by_role("combobox", name="Examples").select_option("pronouns")
    page.idle().press_button("Edit a copy")
    expect(page.locator(".outcomes tbody tr")).to_have_count(40)
    page.get_by_role("combobox", name="Examples").select_option("table")
    expect(page.get_by_label("Examples (examples.csv)")).to_have_value("text\nMy own")
    open_result(page, ROOT / "tests/stored/scan-1.json")
    expect(page.get_by_role("alert").first).to_contain_text("Roles tab")


@pytest.mark.parametrize("look", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"])
def test_stored_results_open_and_each_tab_is_accessible_and_fits(visit, look):
    page = visit("/corpus", tab="examples", count=4, model=DISTILGPT2, **look)
    assert (page.serious_violations(), page.overflows()) == ([], False)
    open_result(page, STORED)
    for tab in ("Sweep", "Contributions", "Attention", "Circuit"):
        expect(page.locator(".results .card")).to_have_count(2)
        page.get_by_role("tab", name=tab).click()
        assert (page.idle().serious_violations(), page.overflows(), page.get_by_role("alert").count()) == (
            [],
            False,
            0,
        )
