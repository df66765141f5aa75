"""An analysis is declared once, and every interface gives the same answer for it."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import headscope
from headscope.api.viewer import answer
from headscope.cli import cli
from headscope.model.analysis.formats import to_json
from headscope.model.analysis.registry import analyses
from headscope.model.analysis.session import Session
from headscope.model.core.inputs import Input
from support import ROOT

SAMPLES = {"cat": ROOT / "static/samples/cat.jpg", "speech": ROOT / "static/samples/speech.mp3"}
TIMINGS = ("seconds", "attention_seconds", "other_seconds", "time_to_first_token", "tokens_per_second")


def same(found, wanted):
    if isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(
            same(found[key], wanted[key]) for key in wanted.keys() - TIMINGS
        )
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(same, found, wanted, strict=False))
    return abs(found - wanted) < 2e-3 if isinstance(wanted, float) else found == wanted


@pytest.mark.parametrize("name", analyses())
@pytest.mark.extended
def test_every_interface_gives_what_rest_does(name, api):
    analysis = analyses()[name]
    body = {
        k: v
        for k, v in analysis.body.model_config["json_schema_extra"]["examples"][0].items()
        if k != "format"
    }
    wanted = api(name, **body)
    body |= {"media": str(SAMPLES[body["media"]])} if "media" in body else {}

    found = {"call": to_json(headscope.call(name, **body))}
    fields = [
        f"{field}={value if isinstance(value, str) else json.dumps(value)}" for field, value in body.items()
    ]
    found["command line"] = CliRunner().invoke(cli, ["call", name, *fields], catch_exceptions=False).stdout
    if analysis.reads_trace:
        trace = headscope.run(
            **{field: value for field, value in body.items() if field in Input.model_fields}
        )
        request = {field: value for field, value in body.items() if field not in Input.model_fields}
        found["notebook and saved page"] = answer(Session(trace._trace), name, request)
        result = getattr(trace, {"attention": "map"}.get(name, name))(**request)
        found["Trace"] = to_json(wanted | {"scores": result} if name == "heads" else result)
    assert [interface for interface, result in found.items() if not same(json.loads(result), wanted)] == []


def test_every_post_with_a_json_body_is_an_analysis(client):
    paths = client.get("/openapi.json").json()["paths"]
    posts = {path.removeprefix("/api/v1/") for path, item in paths.items() if "post" in item}
    assert posts - analyses().keys() == {"examples/export", "media", "train"}


@pytest.mark.extended
def test_long_prompts_have_calls_of_their_own_names():
    assert {"read", "without", "move", "assemble", "cost"} == set(dir(headscope.long))
    read = headscope.long.read(text="The van is red. The bus is blue.", question="The van is", answer="red")
    assert [passage.text for passage in read.passages] == ["The van is red.", "The bus is blue."]


def test_the_library_does_not_import_the_server(tmp_path):
    script = f"""
import sys, headscope
trace = headscope.run("the trophy was too big", "tiny-encoder")
trace.overview(), trace.figure(), trace.save_html({str(tmp_path / "a.html")!r})
headscope.call("exercise", kind="dot-product", seed=1)
print([name for name in sys.modules if name.startswith(("headscope.app", "fastapi", "starlette", "uvicorn"))])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
