"""The explorer as one self-contained page about one Trace, and the answers that such a page asks for."""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from headscope.app import formats
from headscope.app.pages import STATIC, TEMPLATES
from headscope.model.analysis.explain import Row, explain
from headscope.model.analysis.heads import Ranking, score_heads
from headscope.model.analysis.maps import Frame, attention_map
from headscope.model.analysis.overview import Thumbnails, overview
from headscope.model.analysis.positions import Place, positions
from headscope.model.analysis.summary import summarise
from headscope.model.core.trace import Trace
from headscope.model.loading.model import Model
from headscope.model.running.predict import predict_at

Q = TypeVar("Q", bound=BaseModel)
_FOLDERS = ("core", "ui", "charts", "explorer", "views", "viewer")


def answer(model: Model, trace: Trace, path: str, body: Mapping[str, Any]) -> bytes:
    """What the REST call of that name would send. The body's input fields are ignored: there is one Trace."""

    def asked(query: type[Q]) -> Q:
        return query.model_validate(
            {name: value for name, value in body.items() if name in query.model_fields}
        )

    calls: dict[str, Callable[[], BaseModel]] = {
        "run": lambda: summarise(model, trace),
        "attention": lambda: attention_map(model, trace, asked(Frame)),
        "overview": lambda: overview(model, trace, asked(Thumbnails)),
        "heads": lambda: score_heads(model, trace, asked(Ranking)),
        "explain": lambda: explain(model, trace, asked(Row)),
        "positions": lambda: positions(model, trace, asked(Place)),
        "predict": lambda: predict_at(model, trace, body["position"]),
    }
    return formats.encode(calls[path](), body.get("format", "json"))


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
        for name in ("base", "controls", "numbers", "explorer", "panels")
    )
    return TEMPLATES.get_template("viewer.html").render(
        title=trace.model,
        imports=modules | {"lit-html": _data_url(STATIC / "vendor/lit-html/lit-html.js", "text/javascript")},
        plotly=_data_url(STATIC / "vendor/plotly/plotly-cartesian.min.js", "text/javascript"),
        styles=styles.replace(f"../{font}", _data_url(STATIC / font, "font/woff2")),
        licences=[
            (STATIC / f"vendor/{name}/LICENSE").read_text("utf-8") for name in ("plotly", "lit-html", "inter")
        ],
        data={"state": {"model": trace.model, **state}, **saved},
    )


def _data_url(file: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.read_bytes()).decode()}"
