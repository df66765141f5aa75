"""The docs' examples run, and the docs keep up with the product."""

import os
import re
import runpy
import subprocess
from pathlib import Path

import pytest

import headscope
from headscope.app.limits import LIMITS
from headscope.app.settings import Settings
from headscope.model.core.inputs import Input
from headscope.model.corpus.scan import Scan
from headscope.model.tables.table import TableOptions
from support import HEADSCOPE, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(name), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "docs/python.md",
        "docs/why.md",
        "docs/whole-model.md",
        "docs/examples.md",
        "docs/tables.md",
    ],
)
@pytest.mark.extended
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(name, "python")), names := {})
    made = names.get("trace") or names.get("circuit") or names["scan"]
    assert isinstance(made, headscope.Trace | headscope.Experiment | Scan)


def test_the_tutorials_numbers_are_the_models():
    exec("\n".join(blocks("docs/tutorial.md", "python")), names := {})
    stated = re.findall(r"^(\w+) = .*  # (\d\.\d+)", text_of("docs/tutorial.md"), re.MULTILINE)
    assert len(stated) == 3
    assert [(name, f"{names[name]:.2f}") for name, _ in stated] == stated
    assert "falls from 2.01 to −3.55" in names["why"].summary


def test_the_python_reference_follows_the_docstrings():
    reference = runpy.run_path(str(ROOT / "tools/python_reference.py"))["reference"]()
    assert text_of("docs/python-reference.md") == reference, "Run `python tools/python_reference.py`."


def test_the_files_that_the_architecture_names_exist():
    named = {
        each for each in code_in(text_of("docs/architecture.md")) if re.fullmatch(r"\S+/\S+\.(py|js)", each)
    }
    assert named
    assert [each for each in named if not (ROOT / each).exists()] == []


@pytest.mark.parametrize("name", ["README.md", "docs/rest.md", "docs/why.md", "docs/examples.md"])
@pytest.mark.extended
def test_the_shell_examples_run(name, server, tmp_path):
    run_shell(name, tmp_path, server.url)


@pytest.mark.extended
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


def code_in(text):
    """What stands in backticks, outside the examples."""
    return set(re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL)))


def listed_in(text):
    """The same, but only in the first column of a table."""
    return code_in("\n".join(re.findall(r"^\|([^|\n]*)\|", text, re.MULTILINE)))


def undocumented(openapi, pages):
    """A name counts only where it stands whole, in the place where a reader would look it up."""
    rest = pages["rest.md"]
    calls = {f"{method.upper()} {path}" for path, methods in openapi["paths"].items() for method in methods}
    named = set().union(*(code_in(pages[name]) for name in ("rest.md", "lessons.md", "builtin-models.md")))
    named |= {
        f"POST /worked/{name}" for name in listed_in(pages["lessons.md"].partition("`POST /worked/…`")[2])
    }
    inputs = listed_in(rest.partition("## Input")[2].partition("\n## ")[0])
    methods = set(re.findall(r"^### Trace\.(\w+)$", pages["python-reference.md"], re.MULTILINE))
    return sorted(
        {call.replace("/api/v1", "") for call in calls} - {call.replace("/api/v1", "") for call in named}
        | Input.model_fields.keys() - inputs
        | TableOptions.model_fields.keys() - listed_in(pages["tables.md"])
        | {f"HEADSCOPE_{name.upper()}" for name in Settings.model_fields} - code_in(pages["deploying.md"])
        | LIMITS.keys() - listed_in(pages["limits.md"])
        | {name for name in vars(headscope.Trace) if name[0] != "_"} - methods
    )


@pytest.fixture(scope="module")
def pages():
    return {page.name: page.read_text("utf-8") for page in PAGES}


def test_every_call_field_setting_and_method_is_documented(client, pages):
    assert undocumented(client.get("/openapi.json").json(), pages) == []


@pytest.mark.parametrize(
    ("page", "row", "name"),
    [
        ("rest.md", "| `POST /heads`", "POST /heads"),
        ("rest.md", "| `POST /without`", "POST /without"),
        ("rest.md", "| `media`", "media"),
        ("python-reference.md", "### Trace.heads", "heads"),
        ("limits.md", "| `tokens`", "tokens"),
    ],
)
def test_a_name_that_is_only_mentioned_elsewhere_is_not_documented(client, pages, page, row, name):
    without = "\n".join(line for line in pages[page].splitlines() if not line.startswith(row))
    assert name.split()[-1] in without
    openapi = client.get("/openapi.json").json()
    assert {*undocumented(openapi, pages | {page: without})} - {*undocumented(openapi, pages)} == {name}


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
