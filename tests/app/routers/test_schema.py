"""The OpenAPI schema is true: its examples work, and no generated request gets a 500 or an unlisted answer."""

import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model.core.inputs import Input
from support import ROOT, TROPHY, serving

ANSWERS = {"answer": "trophy", "rival": "suitcase"}
DOCUMENT = create_app(Settings()).openapi()
OPERATIONS = [each.ok() for each in schemathesis.openapi.from_dict(DOCUMENT).get_all_operations()]


def body_of(operation):
    """Of a call that takes one text or many examples, the first; the second is also a call of its own."""
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    reference = schema.get("oneOf", [schema])[0].get("$ref")
    return reference and DOCUMENT["components"]["schemas"][reference.split("/")[-1]]


POSTS = {path: item["post"] for path, item in DOCUMENT["paths"].items() if body_of(item.get("post", {}))}


@pytest.mark.parametrize("path", POSTS)
@pytest.mark.extended
def test_each_calls_example_works_and_its_answer_fits_the_schema(client, path):
    response = client.post(path, json=body_of(POSTS[path])["examples"][0])
    assert response.status_code == 200, response.text
    if response.headers["content-type"] != "application/json":  # an example that would swamp the docs page
        response = client.post(path, json=body_of(POSTS[path])["examples"][0] | {"format": "json"})
    answer = POSTS[path]["responses"]["200"]["content"]["application/json"]["schema"]
    Draft202012Validator(answer | {"components": DOCUMENT["components"]}).validate(response.json())


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda each: each.label)
def test_each_call_that_takes_a_body_states_its_limits(operation):
    stated = (ROOT / "docs/limits.md").read_text("utf-8").partition("## By call")[2]
    rows = [line.split("|")[1] for line in stated.splitlines() if line.startswith("| `")]
    listed = any(f"`{operation.path.removeprefix('/api/v1')}`" in row for row in rows)
    assert listed == ("requestBody" in operation.definition.raw)


@pytest.mark.parametrize("path", POSTS)
@pytest.mark.extended
def test_no_text_or_list_of_any_call_is_unbounded(client, path):
    schema, huge = body_of(POSTS[path]), {"string": "a" * 3_000_000, "array": [0] * 100_001}
    for name, field in schema["properties"].items():
        for kind in huge.keys() & {each.get("type") for each in field.get("anyOf", [field])}:
            if name not in Input.model_fields or name == "text" or path.endswith("/run"):
                example = (
                    {}
                    if name in ("table", "file") and "set" in schema["properties"]
                    else schema["examples"][0]
                )
                response = client.post(path, json=example | {name: huge[kind]})
                assert response.status_code in (413, 422), name
                assert re.search("at most|must be", response.json()["detail"]), name


@pytest.fixture(scope="module")
def offline():
    """Only built-in models, so that a generated name is never looked up on the hub."""
    with serving("--allow", "named") as server:
        yield server.url


def with_a_real_model(case):
    """Random names and texts would nearly all stop at the first check."""
    body, fields = case.body, (body_of(case.operation.definition.raw) or {}).get("properties", {})
    if isinstance(body, dict) and "model" in fields:
        size = len(repr(body))
        body["model"] = ["tiny-encoder", "tiny-decoder", "tiny-seq2seq", "tiny-rnn"][size % 4]
        if isinstance(body.get("examples"), list):
            body["examples"] += [{"text": TROPHY, "contrast": TROPHY.replace("big", "small"), **ANSWERS}]
        elif size % 5:
            body["text"] = TROPHY
            body.pop("media", None)
    if isinstance(body, dict) and "steps" in fields and case.path.endswith("/train"):
        body["steps"] = 10


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda each: each.label)
@settings(max_examples=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(data=st.data())
@pytest.mark.extended
def test_no_request_breaks_the_server_or_the_schema(operation, offline, data):
    modes = [GenerationMode.POSITIVE, *[GenerationMode.NEGATIVE] * bool(body_of(operation.definition.raw))]
    case = data.draw(st.one_of(operation.as_strategy(generation_mode=mode) for mode in modes))
    with_a_real_model(case)
    checks = [
        not_a_server_error,
        status_code_conformance,
        content_type_conformance,
        response_schema_conformance,
    ]
    case.validate_response(case.call(base_url=offline, timeout=30), checks=checks)
