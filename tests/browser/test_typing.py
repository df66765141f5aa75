"""The explorer follows a short text as it is typed."""

from playwright.sync_api import expect


def text_field(page):
    field = page.get_by_label("Text", exact=True)
    field.focus()
    page.keyboard.press("ControlOrMeta+A")
    return field


def runs_of(page):
    texts = []
    page.on("request", lambda sent: sent.url.endswith("/run") and texts.append(sent.post_data_json["text"]))
    return texts


def test_each_word_is_drawn_and_the_sentence_is_one_step_back(visit):
    page = visit(model="tiny-encoder", text="it was small", layer=1, head=0)
    page.clock.install()
    page.clock.pause_at(page.evaluate("() => Date.now() / 1000") + 1)  # so that no key counts as a pause
    field, runs, entries = text_field(page), runs_of(page), page.evaluate("() => history.length")
    words = page.locator(".sentence")

    field.press_sequentially("the trophy ")
    expect(words).to_have_text("the trophy")
    expect(field).to_have_value("the trophy ")
    field.press_sequentially("was")
    page.clock.run_for(400)
    expect(words).to_have_text("the trophy was")
    field.press_sequentially(" big")
    field.press("Enter")
    expect(words).to_have_text("the trophy was big")
    page.clock.resume()
    page.wait_for_url("**was+big*")
    assert runs == ["the", "the trophy", "the trophy was", "the trophy was big"]
    assert page.evaluate("() => history.length") == entries + 1
    page.go_back()
    expect(field).to_have_value("it was small")


def test_nothing_is_generated_or_lost_and_no_long_work_starts(visit, server):
    page = visit(model="tiny-decoder", text="it was")
    runs = runs_of(page)
    for state, typed in (
        ("model=tiny-decoder&max_new_tokens=3", "the box "),
        ("model=tiny-seq2seq", "this is "),
        ("model=tiny-encoder&tab=why", "the box "),
        ('model=tiny-encoder&edits=[{"type":"block","query":[1],"key":[0]}]', "the box "),
        ("model=tiny-encoder", "the box " * 50),
    ):
        page.goto(f"{server.url}/#text=it+was&{state}")
        field = text_field(page.idle())
        field.fill(typed[:-1])
        field.press("Space")
        assert (set(runs) <= {"it was"}, page.idle().link["text"]) == (True, "it was"), state
        expect(field).to_have_value(typed)
