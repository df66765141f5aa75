"""The explorer outside the server: in a saved file, and in a real JupyterLab."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import torch
from playwright.sync_api import expect

import headscope
from headscope.api import saved
from support import GPT2, MARKUP, ROOT, TROPHY


def test_a_saved_file_works_offline_and_says_what_it_left_out(visit, tmp_path):
    headscope.run(TROPHY).save_html(tmp_path / "a.html", layer=8, head=10)
    page = visit("", url=(tmp_path / "a.html").as_uri())
    expect(page.locator(".finding h2")).to_have_text("it → trophy: 82%")
    expect(page.locator(".note")).to_contain_text("all 144 heads, by token and by word")
    for label in ("it", "trophy"):
        page.get_by_role("option", name=label, exact=True).click()
    page.locator(".head-list button", has_text="3.10").click()
    expect(page.locator(".finding h2")).to_have_text("it → trophy: 72%")
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as picture:
        page.get_by_role("button", name="PNG").click()
    assert picture.value.path().read_bytes().startswith(b"\x89PNG")


def test_a_file_too_small_for_every_head_says_so_and_keeps_text_as_text(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "BUDGET", 10_000)
    headscope.run(MARKUP, GPT2).save_html(tmp_path / "a.html", layer=4)
    page = visit("", url=(tmp_path / "a.html").as_uri())
    assert page.locator(".sentence").text_content().strip() == MARKUP
    expect(page.locator(".note")).to_contain_text("heads nearest to this one, of 144")
    page.get_by_label("Layer", exact=True).select_option("11")
    expect(page.get_by_role("alert")).to_contain_text("leaves that out")
    expect(page.press_button("Go back").get_by_role("alert")).to_have_count(0)


def test_the_example_notebook_runs_and_its_explorer_asks_the_kernel(browser, tmp_path):
    shutil.copy(ROOT / "examples/tour.ipynb", tmp_path)
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("RUNTIME", "CONFIG", "DATA")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.expose_app_in_browser=True",
    ]
    quiet = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options, *quiet]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | folders, stderr=subprocess.DEVNULL) as lab:
        try:
            for _ in range(600):
                if found := [
                    file.read_text()
                    for file in (tmp_path / "RUNTIME").glob("jpserver-*.json")
                    if file.stat().st_size
                ]:
                    break
                time.sleep(0.1)
            server = json.loads(found[0])
            page = browser.new_page(viewport={"width": 1500, "height": 3600})
            page.goto(f"{server['url']}lab/tree/tour.ipynb?token={server['token']}")
            page.wait_for_function(
                "() => window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'",
                timeout=90_000,
            )
            page.evaluate("() => window.jupyterapp.commands.execute('notebook:run-all-cells')")
            outputs = page.locator(".jp-Notebook")
            expect(outputs).to_contain_text("<Trace of TransformerEncoderLayer: 3 tokens", timeout=120_000)
            expect(outputs).to_contain_text("Head 8.10: 82%")

            frame = page.frame_locator("iframe[title=Headscope]").first
            expect(frame.locator(".finding h2")).to_have_text("it → trophy: 82%")
            frame.get_by_label("Layer", exact=True).select_option("3")
            expect(frame.locator(".finding h2")).to_have_text("it → trophy: 72%")
            frame.get_by_role("tab", name="Arithmetic").click()
            expect(frame.get_by_role("tabpanel")).to_contain_text("0.721")
            frame.get_by_role("tab", name="Test").click()
            frame.get_by_role("button", name="Silence", exact=True).click()
            expect(frame.get_by_label("Edits")).to_contain_text("Silence head 3.10")

            frame = page.frame_locator("iframe[title=Headscope]").last
            expect(frame.locator(".model-map h2")).to_contain_text("At “[MASK]”")
            frame.get_by_role("tab", name="Why").click()
            expect(frame.locator(".verdict")).to_contain_text("Without ")
            page.close()
        finally:
            lab.terminate()


def test_any_trace_opens_in_the_whole_explorer(visit):
    model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(8, 2, batch_first=True), 2).eval()
    with headscope.capture(model, tokens=["one", "two", "three"]) as captured:
        model(torch.randn(1, 3, 8))
    edit = {"type": "silence", "layer": 0}

    def opened(trace, **state):
        address, _, rest = trace.explore(browser=False, wait=False, **state).partition("/#")
        return visit(f"/#{rest}", url=address)

    page = opened(captured, tab="test")
    page.press_button("Layer 0").press_button("Silence").get_by_role("tab", name="Heatmap").click()
    page.get_by_label("Layer", exact=True).select_option("1")
    np.testing.assert_allclose(page.idle().plotted()["z"], captured.edit(edit).attention(1, 0), atol=1e-6)
    page.get_by_label("Text", exact=True).fill("Another text")
    expect(page.press_button("Run").get_by_role("alert")).to_contain_text("was captured on one input")

    page = opened(headscope.from_weights(torch.tensor([[1.0, 0.0], [0.25, 0.75]]), ["Hello", "world"]))
    assert page.plotted()["z"] == [[1, None], [0.25, 0.75]]

    page = opened(
        headscope.run("the trophy was too big", "tiny-encoder", edits=[edit]), layer=1, query="trophy"
    )
    expect(page.locator(".finding h2")).to_contain_text("trophy → ")
    expect(page.get_by_label("Edits")).to_contain_text("Silence layer 0")
    page.get_by_label("Text", exact=True).fill("the suitcase was too small")
    assert "suitcase" in page.press_button("Run").plotted()["xLabels"]
