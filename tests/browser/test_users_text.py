"""Whatever a user's text looks like, the views and their files show it and never obey it."""

import csv
import io
import json
from xml.etree import ElementTree

from playwright.sync_api import expect

from support import DISTILGPT2

# Short, since labels are cut. Plotly would make a link of the one, and XML cannot hold the other.
LINK, CONTROL = "<a>=1</a>", "\x01"
TEXT = f"=A1 {LINK} <img src=x> %{{z}}{CONTROL} and then"


def export(page, name):
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as saved:
        page.get_by_role("button", name=name, exact=True).click()
    page.keyboard.press("Escape")
    return saved.value.path().read_bytes()


def check(page, table="CSV"):
    """Gives the words of the view's picture."""
    assert page.idle().locator("main :is(img[src=x], svg a), [role=alert]").count() == 0
    picture = ElementTree.fromstring(export(page, "SVG"))
    assert not [each for each in picture.iter() if each.tag.rpartition("}")[2] in ("a", "img")]
    rows = csv.reader(io.StringIO(export(page, table).decode("utf-8-sig")))
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(("=", "@"))] == []
    return "".join(picture.itertext())


def test_in_why_and_the_model_map(visit):
    page = visit(model=DISTILGPT2, text=TEXT, tab="why", level="word", why_answer=LINK + CONTROL, layer=1)
    expect(page.get_by_role("tabpanel")).to_contain_text("<img src=x>")
    assert f"{LINK}⟨U+0001⟩" in check(page)
    page.get_by_role("tab", name="Model").click()
    expect(page.get_by_role("alert")).to_contain_text(f"“{LINK}")
    page.locator("#field-why_answer").fill("<")
    page.keyboard.press("Enter")
    assert "<" in check(page)


def test_in_experiments_and_circuits(visit):
    rows = [
        {"text": f"[{TEXT}](span) {a}", "contrast": f"{TEXT} {b}", "answer": "=", "rival": "<", LINK: kind}
        for a, b, kind in (("he", "she", LINK), ("she", "he", f"={CONTROL}")) * 2
    ]
    page = visit("/corpus", tab="sweep", source="table", over="mlps", model=DISTILGPT2)
    page.get_by_label("Examples (examples.csv)").fill("\n".join(map(json.dumps, rows)))
    page.press_button("Use these").get_by_label("Group by").select_option(LINK)
    page.press_button("Run")
    expect(page.locator(".legendtext").first).to_contain_text(LINK)
    assert LINK in check(page, "Examples")
    page.get_by_role("tab", name="Circuit").click()
    page.idle().press_button("Run")
    assert "logits" in check(page, "Edges")
