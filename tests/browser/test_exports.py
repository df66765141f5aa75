"""Every tab in every format, over seeded random views, against what is on the screen."""

import base64
import csv
import html
import io
import json
import random
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import headscope
from support import BERT, GPT2, ROOT, T5

LONG = (
    "The committee met on a rainy Thursday to discuss the harbour, and although several members wanted to "
    "postpone the vote, the chairwoman insisted that the bridge be repaired before winter because the ferry "
    "could no longer carry the lorries. "
)
RUNS = [
    {"model": BERT, "text": "An old ferryman unplugged the =lamp.", "answer": "old", "rival": "new"},
    {
        "model": GPT2,
        "text": "An old ferryman unplugged the",
        "max_new_tokens": 4,
        "answer": "a",
        "rival": "the",
    },
    {
        "model": T5,
        "text": "translate English to German: An old refrigerator hums.",
        "answer": "Ein",
        "rival": "Der",
    },
]
TABS = ["heatmap", "lines", "table", "arithmetic", "compare", "test", "mask", "positions"]
FIGURES = {"compare": "figure:nth-child(3) plot-figure", "test": ".effects"}
FIELDS = {"compare": "difference", "test": "effects", "mask": "mask", "positions": "values"}


def random_view(tab, seed):
    draw = random.Random(f"{tab} {seed}")
    state = RUNS[seed] | {"tab": tab, "layer": draw.randrange(6), "head": draw.randrange(8), "query": 3}
    state["other_text"] = state["text"].replace("An old", "A very new")
    if seed == 0 and tab == "test":
        state["text"] = state["text"].replace("old", "[MASK]")
    kinds = ["encoder", "decoder"] + ["cross"] * 2 * (tab != "positions")
    options = {
        "level": ["token", "word"],
        "transpose": [False, True],
        "weighting": ["attention", "value"],
        "combine": ["", "", "mean", "max"],
        "hide": [[], ["first"], ["special", "special_rows"]],
        "edits": [
            [],
            [{"type": "silence", "layer": 0, "head": 1}],
            [{"type": "block", "query": [6], "key": [0]}],
        ],
        "rows": [[], [], [1, 4]],
        "kind": kinds if state["model"] == T5 else [""],
    }
    return state | {name: draw.choice(choices) for name, choices in options.items()}


class Exports:
    def __init__(self, page, media=None):
        self.page, self.media = page, media
        page.locator("summary", has_text="Export").click()

    def file(self, name):
        with self.page.expect_download() as saved:
            self.page.get_by_role("button", name=name, exact=True).click()
        return saved.value.path().read_bytes()

    def copied(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        expect(self.page.locator(".menu-panel [role=status]")).to_have_text(f"{name} copied.")
        return self.page.evaluate("() => navigator.clipboard.readText()")

    def table(self):
        (_, *columns), *lines = csv.reader(io.StringIO(self.file("CSV").decode("utf-8-sig")))
        plain = lambda label: label[1:] if label[:2] in ("'=", "'+", "'-", "'@") else label  # noqa: E731
        values = np.array([[float(cell or "nan") for cell in line[1:]] for line in lines])
        return [plain(line[0]) for line in lines], list(map(plain, columns)), values


def ticks(root, axis):
    groups = (each for each in root.iter() if each.get("class") == f"{axis}tick")
    return ["".join(group.itertext()) for group in groups][:: -1 if axis == "y" else 1]


def on_screen(page, tab):
    """Row labels, column labels and values, read from the page alone, and how finely the values are shown."""
    panel = page.get_by_role("tabpanel")
    if tab in ("table", "arithmetic"):
        lines = panel.locator("table").first.evaluate(
            "table => [...table.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.textContent.trim()))"
        )
        numbers = {"blocked": "nan", "✓": "1", "−∞": "0"}
        values = [
            [float(numbers.get(cell, cell).replace("−", "-")) for cell in line[1:] if cell] for line in lines
        ]
        columns = panel.locator("thead bdi").all_text_contents() if tab == "table" else None
        return [line[0] for line in lines], columns, np.array(values), 5.1e-4 if tab == "table" else 5.1e-3
    if tab == "lines":
        rows = panel.locator("text[id]").all_text_contents()
        columns = panel.locator("text:has(tspan)").evaluate_all(
            "all => all.map(text => [...text.childNodes].filter(n => n.nodeType === 3).map(n => n.data).join(''))"
        )
        return rows, columns, None, None
    drawn = page.plotted(FIGURES.get(tab, "[role=tabpanel] plot-figure"))
    values = np.array(drawn["z"], float)
    rows, columns = ([html.unescape(label) for label in drawn[axis]] for axis in ("yLabels", "xLabels"))
    return rows, columns, np.nan_to_num(values) if tab == "mask" else values, 1e-5


def check_numbers(exports, field, expected):
    """.npy, curl and Python give the table's numbers wherever it has one."""
    exec(exports.copied("Python").replace("path/to/the/file", str(exports.media)), names := {})
    reply = json.loads(subprocess.check_output(exports.copied("curl") + " -s", shell=True))
    for found in (
        np.load(io.BytesIO(exports.file(".npy"))),
        np.array(reply[field], float),
        names[field].numpy(),
    ):
        wanted = expected[:, -1] if found.ndim == 1 else expected
        found = found[:, -1] if wanted.ndim < found.ndim else found
        np.testing.assert_allclose(np.where(np.isnan(wanted), np.nan, found), wanted, atol=1e-4)


def check_picture(exports, rows, columns, values, edited):
    picture = ElementTree.fromstring(exports.file("SVG"))
    words = " ".join(" ".join(picture.itertext()).split())
    assert ("model is edited" in words) == edited
    with Image.open(io.BytesIO(exports.file("PNG"))) as raster:
        assert raster.width == pytest.approx(3 * float(picture.get("width")), abs=3)
        assert len(raster.convert("L").getcolors()) > 20
    if not ticks(picture, "y"):
        assert all(label in words for label in (*rows, *columns))
        return
    assert ticks(picture, "y") == rows
    assert ticks(picture, "x") == columns or columns[-1].isdecimal()
    cells = next(each for each in picture.iterfind(".//{*}g[@class='hm']/{*}image"))
    data = next(value for name, value in cells.attrib.items() if name.endswith("href")).partition(",")[2]
    with Image.open(io.BytesIO(base64.b64decode(data))) as image:
        pixels = np.array(image.convert("RGBA").resize(values.shape[::-1], Image.NEAREST), float)
    if values.min(initial=0, where=~np.isnan(values)) >= 0 and len(np.unique(values)) > 3:
        assert np.corrcoef(pixels[~np.isnan(values), 0], values[~np.isnan(values)])[0, 1] < -0.95, (
            "darker is more"
        )


@pytest.mark.parametrize(("seed", "tab"), [(seed, tab) for seed in range(len(RUNS)) for tab in TABS])
def test_every_export_holds_what_is_on_screen(visit, tab, seed):
    state = random_view(tab, seed)
    page = visit(**state)
    expect(page.get_by_role("alert")).to_have_count(0)
    rows, columns, values, tolerance = on_screen(page, tab)
    exports = Exports(page)
    saved_rows, saved_columns, saved = exports.table()
    for whole, drawn in zip([*saved_rows, *saved_columns], [*rows, *(columns or saved_columns)], strict=True):
        assert whole == drawn or (drawn.endswith("…") and whole.startswith(drawn[:-1]))
    if values is not None:
        np.testing.assert_allclose(saved, values, atol=tolerance)
    check_numbers(exports, FIELDS.get(tab, "weights"), saved)
    check_picture(exports, saved_rows, saved_columns, saved, bool(state["edits"]))
    assert exports.copied("Link") == page.url


@pytest.mark.parametrize("file", ["static/samples/cat.jpg", "tests/stored/timed.mp3"])
def test_a_picture_and_a_clip_export_what_is_on_screen(visit, file):
    page = visit("/media", tab="picture", layer=4, rollout=False)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a file…").click()
    chooser.value.set_files(ROOT / file)
    page.wait_for_function("() => !location.hash.includes('media=cat')")
    drawn, exports = page.idle().plotted("[role=tabpanel] plot-figure"), Exports(page, ROOT / file)
    rows, columns, saved = exports.table()
    check_numbers(exports, "weights", saved)
    if file.endswith("jpg"):
        np.testing.assert_allclose(saved[0, 1:].reshape(14, 14), drawn["z"], atol=1e-6)
        assert "Attention from [CLS]" in exports.file("SVG").decode()
    else:
        np.testing.assert_allclose(saved, drawn["z"], atol=1e-6)
        assert rows == drawn["yLabels"] == ticks(ElementTree.fromstring(exports.file("SVG")), "y")
        assert (rows[0], columns[1]) == ("▸ Yesterday", "0.02s")


@pytest.mark.parametrize(("count", "on_page", "in_file"), [(44, 1, 1), (64, 1, 1), (128, 3, 1), (200, 7, 2)])
def test_labels_are_all_there_or_their_thinning_is_stated(visit, load, count, on_page, in_file):
    tokenizer = load(GPT2).tokenizer
    page = visit(model=GPT2, text=tokenizer.decode(tokenizer.plain_ids(LONG * 5)[:count]))
    picture = ElementTree.fromstring(Exports(page).file("SVG"))
    for every, labels, words in (
        (on_page, page.locator(".ytick text").all_text_contents(), page.locator(".heatmap").text_content()),
        (in_file, ticks(picture, "x"), "".join(picture.itertext())),
    ):
        assert len(labels) == -(-count // every)
        assert (f"1 label in {every}" in words) == all(label.endswith("…") for label in labels) == (every > 1)
    assert page.locator(".heatmap").evaluate("figure => figure.scrollWidth <= figure.clientWidth + 1")


def test_a_difference_of_two_sentences_has_every_label(visit):
    text = " ".join(LONG.split()[:17])
    page = visit(model=GPT2, text=text, other_text=text.replace("rainy", "sunny"), tab="compare")
    assert len(page.locator("figure:nth-child(3) .xtick text").all()) == len(page.plotted()["z"]) == 18


def test_a_pooled_map_exports_as_drawn_or_with_every_cell(visit):
    page = visit(model=GPT2, text=LONG * 7, layer=2)
    drawn, exports = np.array(page.plotted()["z"], float), Exports(page)
    np.testing.assert_allclose(exports.table()[2], drawn, atol=1e-6)
    page.get_by_label("Numbers for every cell").check()
    assert len(exports.table()[0]) == len(headscope.run(LONG * 7, GPT2).tokens) > len(drawn)
