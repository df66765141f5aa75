import io
import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import headscope
from headscope.cli import cli
from headscope.model.figures import means
from support import DISTILGPT2, MARKUP, ROOT, UNICODE

STORED = ROOT / "tests/stored/experiments-1.json"
EXAMPLES = [
    {"text": f"the {thing} was too big because it", "kind": kind}
    for thing, kind in (("trophy", "=$a$<b>"), ("box", "=$a$<b>"), ("bag", UNICODE), ("suitcase", MARKUP))
]


def texts_in(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_first_stored_format_opens_whole():
    sweep, contributions, heads, circuit = results = headscope.load(STORED)
    assert [each.model_dump(mode="json") for each in results] == json.loads(STORED.read_text())
    assert (sweep.method, contributions.examples, len(heads.groups), circuit.unit) == ("patch", 4, 2, "edges")


def test_a_figure_has_a_lettered_panel_for_each_result_in_every_format(client, tmp_path):
    def made(format):
        response = client.post(
            f"/api/v1/examples/export?format={format}&size=10", content=STORED.read_bytes()
        )
        return response.raise_for_status().content

    texts, circuit = texts_in(svg := made("svg")), headscope.load(STORED)[3]
    assert [each[:3] for each in texts if "distilgpt2" in each] == ["(a)", "(b)", "(c)", "(d)"]
    assert {name.replace("mlp.", "MLP ") for name in circuit.stages[1].places} <= set(texts)
    assert (Image.open(io.BytesIO(made("png"))).width, made("pdf")[:5]) == (2160, b"%PDF-")
    CliRunner().invoke(cli, ["export", str(STORED), "--size", "10", "-o", str(tmp_path / "a.svg")])
    assert (tmp_path / "a.svg").read_bytes() == svg


def test_a_figure_draws_the_results_own_numbers():
    sweep = headscope.load(STORED)[0]
    grid, _, intervals = sweep.figure(column="").axes
    assert grid.collections[0].get_array().tolist() == sweep.mean
    assert list(intervals.lines[1].get_xdata()) == [
        sweep.mean[row][column] for row, column in sweep.strongest(10)
    ]


def test_an_axis_says_when_it_leaves_labels_out(monkeypatch):
    monkeypatch.setattr(means, "MOST_LABELS", 3)
    grid = headscope.load(STORED)[0].figure(column="").axes[0]
    assert (grid.get_xlabel(), len(grid.get_xticks())) == ("Part", 1)
    assert (grid.get_ylabel(), len(grid.get_yticks())) == ("Layer · 1 label in 2", 3)


@pytest.mark.filterwarnings("ignore:Glyph .* missing from font")  # on a machine without a font for Chinese
def test_users_text_stays_text_in_tables_and_figures(tmp_path):
    result = headscope.sweep(EXAMPLES, "tiny-decoder", group_by="kind")
    for suffix in ("csv", "svg", "png", "pdf", "json"):
        result.save(tmp_path / f"a.{suffix}")
    table, records = pd.read_csv(tmp_path / "a.csv"), pd.DataFrame(result.records())
    assert list(table) == ["column", "value", "layer", "head", "mean", "low", "high", "examples"]
    assert (table["mean"].tolist(), table["value"].dropna().iloc[0]) == (records["mean"].tolist(), "'=$a$<b>")
    assert " =$a$<b> (2)" in texts_in((tmp_path / "a.svg").read_bytes())
    assert headscope.load(tmp_path / "a.json").records("examples") == result.records("examples")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "newer Headscope"),
        ({"format": "headscope-scan"}, "not a saved experiment"),
        ({"mean": [[1]]}, "damaged"),
        ({"labels": None}, "damaged at “labels”"),
    ],
)
def test_a_file_that_is_not_whole_is_refused(client, change, words):
    response = client.post(
        "/api/v1/examples/export?format=svg", json=json.loads(STORED.read_text())[0] | change
    )
    assert (response.status_code, words in response.json()["detail"]) == (422, True)


@pytest.mark.extended
def test_the_command_line_runs_an_experiment_and_never_writes_over_its_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame([*EXAMPLES, {"text": "", "kind": "x"}]).to_csv("a.csv", index=False)

    def run(*words):
        return CliRunner().invoke(cli, ["experiment", *words, "-m", DISTILGPT2], catch_exceptions=False)

    done = run("sweep", "a.csv", "--over", "mlps", "-o", "out.json", "-o", "out.csv")
    result = headscope.sweep("a.csv", DISTILGPT2, over="mlps")
    assert (
        headscope.load("out.json").mean == result.mean == pd.read_csv("out.csv")[["mean"]].to_numpy().tolist()
    )
    assert f"{result.mean[0][0]:+.3f}" in done.stdout
    reading, *notices = done.stderr.splitlines()
    assert (reading.startswith("a.csv is read as a table"), notices) == (True, ["Line 8 has no text."])
    assert "cannot be written to a.csv" in run("sweep", "a.csv", "-o", "a.csv").stderr
    assert "End it with .json" in run("sweep", "a.csv", "-o", "out.txt").stderr
    assert "size" in run("sweep", "a.csv", "--size", "3").stderr
