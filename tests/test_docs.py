"""The docs' examples run, and the docs keep up with the product."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import headscope
from headscope.app.settings import Settings
from headscope.model.core.inputs import Input
from headscope.model.corpus.scan import Scan
from support import HEADSCOPE, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(name), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "name",
    ["README.md", "docs/python.md", "docs/why.md", "docs/model.md", "docs/examples.md", "docs/tables.md"],
)
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(name, "python")), names := {})
    made = names.get("trace") or names.get("circuit") or names["scan"]
    assert isinstance(made, headscope.Trace | headscope.Experiment | Scan)


@pytest.mark.parametrize("name", ["README.md", "docs/rest.md", "docs/why.md", "docs/examples.md"])
def test_the_shell_examples_run(name, server, tmp_path):
    run_shell(name, tmp_path, server.url)


def test_the_command_lines_examples_run_without_a_server(tmp_path):
    run_shell("docs/command-line.md", tmp_path, "")


def run_shell(name, tmp_path, url):
    examples = [block for block in blocks(name, "sh") if "./run" not in block]
    script = "\n".join(examples).replace("curl ", "curl --silent --fail ").replace("localhost:8000", url)
    path = f"{Path(HEADSCOPE).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert (result.returncode, bool(result.stdout), '{"error"' in result.stdout) == (0, True, False), (
        result.stderr
    )


def test_every_call_field_setting_and_method_is_documented(client):
    everything = "".join(page.read_text("utf-8") for page in PAGES)
    paths = [
        re.sub(r"^/api/v1(/worked/)?|/\{\w+\}$", "", path)
        for path in client.get("/openapi.json").json()["paths"]
    ]
    assert [path for path in paths if path not in everything] == []
    assert [name for name in Input.model_fields if f"`{name}`" not in text_of("docs/rest.md")] == []
    assert [
        name
        for name in Settings.model_fields
        if f"`HEADSCOPE_{name.upper()}`" not in text_of("docs/deploying.md")
    ] == []
    assert [
        name
        for name in vars(headscope.Trace)
        if name[0] != "_" and f"`{name}" not in text_of("docs/python.md")
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
