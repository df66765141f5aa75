"""The explorer as one self-contained page about one Trace, and the answers that such a page asks for."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from headscope import templates
from headscope.model.analysis.formats import encode
from headscope.model.analysis.registry import find
from headscope.model.analysis.session import Session
from headscope.model.core.inputs import Input
from headscope.model.core.trace import Trace
from headscope.static import STATIC

_FOLDERS = ("core", "ui", "charts", "explorer", "views", "why", "map", "viewer")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(templates.__file__).parent), autoescape=True
)


def answer(session: Session, path: str, fields: Mapping[str, Any]) -> bytes:
    """What the REST call of that name would send. Without input fields, it is about the session's own Trace."""
    analysis, trace = find(path), session.given
    assert trace is not None
    body = analysis.body.model_validate(fields if "model" in fields else dict(trace.input) | dict(fields))
    return encode(
        analysis(body.holding(trace.input.file) if isinstance(body, Input) else body, session),
        fields.get("format", "json"),
    )


def page(trace: Trace, state: Mapping[str, Any], **saved: Any) -> str:
    """Without saved answers, the page asks the window that it is framed in."""
    scripts = STATIC / "js"
    modules = {
        f"headscope/{file.relative_to(scripts).as_posix()}": _data_url(file, "text/javascript")
        for folder in _FOLDERS
        for file in sorted((scripts / folder).glob("*.js"))
    }
    font = "vendor/inter/inter-latin-wght-normal.woff2"
    styles = "".join(
        (STATIC / f"css/{name}.css").read_text("utf-8")
        for name in ("base", "controls", "numbers", "explorer", "reading", "panels", "why", "map")
    )
    return _TEMPLATES.get_template("viewer.html").render(
        title=trace.info.name,
        imports=modules | {"lit-html": _data_url(STATIC / "vendor/lit-html/lit-html.js", "text/javascript")},
        plotly=_data_url(STATIC / "vendor/plotly/plotly-cartesian.min.js", "text/javascript"),
        styles=styles.replace(f"../{font}", _data_url(STATIC / font, "font/woff2")),
        licences=[
            (STATIC / f"vendor/{name}/LICENSE").read_text("utf-8") for name in ("plotly", "lit-html", "inter")
        ],
        data={"state": {"model": trace.input.model, **state}, **saved},
    )


def _data_url(file: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.read_bytes()).decode()}"
