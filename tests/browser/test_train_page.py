import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from playwright.sync_api import expect

from support import MARKUP, serving

QUICK = {"task": "reverse", "changes": {"length": 4, "steps": 60}}


def finished(page, count, status="Done"):
    expect(page.locator("article [role=status]", has_text=status)).to_have_count(count, timeout=120_000)
    return page.idle()


def test_the_default_run_finds_the_anti_diagonal_and_can_be_scrubbed_back(visit):
    page = finished(visit("/train").press_button("Train"), 1)
    weights = np.array(page.plotted(".attention")["z"])
    assert weights[:8].argmax(1).tolist() == [7, 6, 5, 4, 3, 2, 1, 0]
    assert page.serious_violations() == []

    page.get_by_role("slider").fill("0")
    assert np.max(page.idle().plotted(".attention")["z"]) < 0.4
    expect(page.locator("article")).to_contain_text("0 of 400")


def test_runs_overlay_and_a_download_opens_in_the_explorer(visit, tmp_path):
    page = finished(visit("/train", phone=True, dark=True, **QUICK).press_button("Train"), 1)
    page.get_by_label("Positions").select_option("none")
    finished(page.press_button("Train"), 2)
    curves = (
        page.get_by_role("img", name="Accuracy", exact=True).locator("> div").evaluate("plot => plot.data")
    )
    assert curves[1]["name"] == "Transformer, length 4, no positions, steps 60"
    assert curves[0]["y"][-1] > curves[1]["y"][-1]
    assert not page.overflows()
    assert page.serious_violations() == []

    with page.expect_download() as download:
        page.get_by_role("button", name="Download").first.click()
    download.value.save_as(file := tmp_path / "model.safetensors")
    page.locator("input[type=file]").set_input_files(file)
    explorer = visit(page.get_by_role("link", name="Open the loaded model").get_attribute("href"))
    assert explorer.plotted()["xLabels"][:4] == list("abcd")
    expect(explorer.get_by_label("Model", exact=True)).to_contain_text("Trained: Reverse")


def test_no_run_is_removed_but_by_its_owner(visit):
    page = visit("/train", task="reverse", changes={"length": 2, "steps": 2})
    for count in range(1, 6):
        finished(page.press_button("Train"), count)
    page.press_button("Positions off")
    expect(page.locator("article")).to_have_count(7)
    expect(page.locator(".curves")).to_contain_text("the last 4 of 7 runs")


def test_stopping_keeps_the_model_and_text_stays_text(visit):
    page = visit("/train", task="text", changes={"steps": 3000})
    page.get_by_label("Text", exact=True).fill("too short")
    expect(page.press_button("Train").get_by_role("alert")).to_contain_text("at least 400")
    expect(page.get_by_label("Text", exact=True)).to_have_value("too short")

    page.get_by_label("Text", exact=True).fill(MARKUP * 12)
    finished(page.press_button("Train"), 1, "Training")
    finished(page.press_button("Stop"), 1, "Stopped")
    explorer = visit(page.get_by_role("link", name="Open in the explorer").get_attribute("href"))
    assert explorer.link["text"] in MARKUP * 2
    assert len(explorer.plotted()["z"]) == 17


def test_a_diverging_run_says_so(visit):
    page = visit("/train", task="copy", changes={"learning_rate": 10, "norm": "off"}).press_button("Train")
    expect(page.get_by_role("alert")).to_contain_text("diverged at step")


def test_an_unknown_word_brings_up_the_known_ones(visit):
    page = visit(model="tiny-rnn", text="the zebra sees a", tab="arithmetic", key=1)
    expect(page.locator(".note")).to_contain_text("“zebra”")
    expect(page.get_by_role("columnheader", name="tanh(q + k)")).to_be_visible()
    assert page.serious_violations() == []
    page.get_by_label("Text", exact=True).fill("the black")
    page.get_by_role("group", name="Words it knows").get_by_role("button", name="dog", exact=True).click()
    expect(page.press_button("Run").locator(".output")).to_have_text("le chien noir")


def test_with_nothing_cached_the_page_opens_on_a_built_in_model(visit, tmp_path):
    """The hub is a local stand-in that first keeps the server waiting, then fails."""
    give_up = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            give_up.wait(60)
            self.send_error(400)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        try:
            with serving(env=env | {"HF_HUB_OFFLINE": "0"}) as server:
                page = visit(url=server.url)
                assert page.link["model"] == "tiny-encoder"
                expect(page.locator(".note")).to_contain_text("while BERT downloads")
                expect(page.press_button("Too small").locator(".finding h2")).to_contain_text("suitcase")
                give_up.set()
                expect(page.locator(".note")).to_contain_text("hub cannot be reached")
        finally:
            give_up.set()
            hub.shutdown()
