"""A question about a picture, and a conversation of several turns."""

import numpy as np
from playwright.sync_api import expect

from support import SMOL, SMOLVLM


def test_a_word_of_the_reply_shows_where_it_looked(visit, api):
    asked = {"model": SMOLVLM, "media": "cat", "text": "What animal is this?", "max_new_tokens": 2}
    view = {"layer": 22, "combine": "mean"}
    page = visit("/media", phone=True, rollout=False, **asked, **view)
    page.get_by_role("group", name="The reply").get_by_role("button", name="Cat").click()
    expect(page.idle().locator(".picture-view h2")).to_have_text("Where Cat looks")
    row = int(page.link["query"])
    wanted = api("attention", **asked, **view, rows=[row, row + 1])
    weights = [
        each
        for key, each in zip(wanted["keys"], wanted["weights"][0], strict=True)
        if key["origin"] == "picture"
    ]
    np.testing.assert_allclose(page.plotted(".overlay")["z"], np.reshape(weights, (8, 8)), atol=1e-6)
    assert (page.link["span"], page.overflows(), page.serious_violations()) == ("[0,1]", False, [])


def test_a_conversation_grows_by_a_turn_and_comes_back_with_back(visit):
    page = visit(model=SMOL, text="My dog is called Rex.", chat=True, max_new_tokens=3)
    page.press_button("+ Next turn")
    expect(page.get_by_label("User").first).to_have_value("My dog is called Rex.")
    page.get_by_label("Assistant").fill("Nice <b>name</b>!")
    page.get_by_label("User").last.fill("Who is Rex?")
    page.press_button("Run")
    expect(page.get_by_role("listbox", name="Sentence")).to_contain_text("Nice <b>name</b>!")
    page.go_back()
    expect(page.idle().get_by_label("Assistant")).to_have_count(0)
    page.go_forward()
    expect(page.idle().get_by_label("Assistant")).to_have_value("Nice <b>name</b>!")
