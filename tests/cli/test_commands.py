import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from headscope.cli import cli, options
from headscope.model.catalogue import DEFAULT_MODEL
from support import GPT2, MARKUP, MARY, MARY_TWICE, TROPHY


def headscope(*arguments, input=None):
    return CliRunner().invoke(cli, [str(each) for each in arguments], input=input, catch_exceptions=False)


def test_help_does_not_wait_for_torch():
    probe = "import sys, headscope.cli; print({'torch', 'pydantic', 'fastapi'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
    assert options.BERT == DEFAULT_MODEL


def test_show_prints_a_row_in_words_and_text_stays_text():
    assert (
        "it → trophy: 82%"
        in headscope("show", "-", "--head", "8.10", "--query", "it", input=TROPHY + "\r\n").stdout
    )
    assert "(sink The: " in headscope("show", TROPHY, "-m", GPT2, "--head", "8.10", "--query", "it").stdout
    assert "[bold]x" in headscope("show", "[bold]x\x1b[31m", "-m", GPT2).stdout
    assert "⟨U+001B⟩" in headscope("show", "[bold]x\x1b[31m", "-m", GPT2).stdout


@pytest.mark.extended
def test_show_writes_every_format(tmp_path):
    for suffix in ("npy", "json", "csv", "html", "png", "svg"):
        assert (
            headscope("show", MARKUP, "-m", GPT2, "--head", "4.11", "-o", tmp_path / f"a.{suffix}").exit_code
            == 0
        )
    weights = np.load(tmp_path / "a.npy")
    np.testing.assert_allclose(json.loads((tmp_path / "a.json").read_text())["weights"], weights)
    assert np.diag(weights, -1).mean() > 0.9
    assert len((tmp_path / "a.csv").read_text().splitlines()) == len(weights) + 1
    assert "Head 4.11" in (tmp_path / "a.svg").read_text()
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width == picture.height == 2160


def test_sweep_lists_the_strongest_heads():
    printed = headscope(
        "sweep", MARY, "-m", GPT2, "--answer", "Mary", "--rival", "John", "--corrupted-text", MARY_TWICE
    ).stdout
    assert "by +2.006" in printed
    assert "8.10 +0.305" in printed


def test_scan_counts_and_names_what_it_left_out(tmp_path):
    (tmp_path / "a.jsonl").write_text(f'{{"text": "{TROPHY}"}}\nnot json\n{{"text": "{"cat " * 600}"}}\n')
    result = headscope("scan", tmp_path / "a.jsonl", "-o", tmp_path / "scan.json")
    assert result.stdout.startswith("2 rows scanned, 1 skipped, 1 cut.")
    assert "Line 2 is not JSON.\nLine 3 was cut to 512 tokens." in result.stderr
    assert json.loads((tmp_path / "scan.json").read_text())["rows"] == 2


def test_models_lists_and_fetches():
    assert headscope("models", "--download", "gpt2").stdout == f"{GPT2} is ready.\n"
    assert f"{GPT2}  (decoder, 548.1 MB, downloaded)" in headscope("models").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("show", ""), "The text is empty"),
        (("show", "a", "--head", "12.0"), "from 0 to 11"),
        (("show", "a", "--head", "x"), "layer.head"),
        (("show", "a", "--kind", "sideways"), "no sideways attention"),
        (("show", "a", "-o", "a.doc"), ".html, .svg"),
        (("scan", "no-such-file.txt"), "No such file"),
        (("serve", "--device", "tpu"), "“device”"),
        (("serve", "--port", "0", "--device", "cuda:99"), "finds no cuda:99"),
        (("serve", "--model", "./no-such-folder"), "there is no folder"),
    ],
)
def test_a_failure_is_one_line_on_stderr(arguments, cause):
    result = headscope(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr


def test_show_asks_a_named_server_for_the_same_rows_without_importing_torch(server, tmp_path):
    shown = ["show", TROPHY, "-m", "tiny-encoder", "--head", "1.1"]
    for more in ([], ["--query", "it"], ["--query", "-2", "--level", "word"]):
        assert (
            headscope(*shown, *more, "--server", server.url).stdout == headscope(*shown, *more).stdout != ""
        )
    translated = ["show", "the black cat", "-m", "tiny-seq2seq", "--kind", "cross", "--level", "word"]
    for asked in ([*shown, "--query", "the suitcase"], [*translated, "--query", "chat"]):
        assert headscope(*asked, "--server", server.url).stdout == headscope(*asked).stdout != ""
    probe = (
        "import sys; from headscope.cli import cli; cli(standalone_mode=False); print('torch' in sys.modules)"
    )
    asked = [*shown, "--server", server.url.removeprefix("http://"), "-o", tmp_path / "a.npy"]
    assert subprocess.check_output([sys.executable, "-c", probe, *asked], text=True).split()[-1] == "False"
    np.testing.assert_allclose(np.load(tmp_path / "a.npy").sum(1), 1, atol=1e-5)
    assert "There is no layer 99" in headscope(*shown, "--head", "99.0", "--server", server.url).stderr
    assert (
        "stands at"
        in headscope("show", "it it", "-m", "tiny-encoder", "--query", "it", "--server", server.url).stderr
    )
