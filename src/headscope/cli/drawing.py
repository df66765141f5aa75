"""Draw a Trace in the terminal or into a file, and rank heads by a score."""

import json
from pathlib import Path
from typing import Any

import torch
from rich.console import RenderableType
from torch import Tensor

from headscope.api.tokens import units_of
from headscope.api.trace import Trace
from headscope.api.units import Units
from headscope.cli.shading import ALL_ROWS_UP_TO, row_of, shaded_rows
from headscope.cli.terminal import one_line
from headscope.model.analysis import formats
from headscope.model.analysis.labels import Labels
from headscope.model.errors import UnsupportedError, missing_extra
from headscope.model.writing import write_file


def _queries(trace: Trace, view: dict[str, Any]) -> Units:
    return units_of(trace._trace.queries(view.get("kind")), view.get("level", "token"))


def shaded(trace: Trace, view: dict[str, Any], query: str | None) -> RenderableType:
    count = len((queries := _queries(trace, view)).labels)
    if query is not None or count > ALL_ROWS_UP_TO:
        row = row_of(queries, query or "-1")
        view = view | {"rows": (row, row + 1)}
    return shaded_rows(json.loads(formats.to_json(trace.map(**view))), count)


def write(trace: Trace, view: dict[str, Any], query: str | None, output: Path) -> RenderableType:
    """A page opens with the query selected; any other file holds its row alone."""
    suffix = output.suffix.lower()[1:]
    if query is not None:
        row, passage = row_of(_queries(trace, view), query), trace._trace.queries(view.get("kind"))
        token = passage.spans(view.get("level", "token"))[row].start
        view = view | ({"query": token} if suffix == "html" else {"rows": (row, row + 1)})
    if suffix == "html":
        trace.save_html(output, **view)
    elif suffix in ("svg", "png"):
        write_file(output, _picture(trace, view, suffix))
    else:
        write_file(output, formats.encode(trace.map(**view), suffix))
    return one_line(f"Wrote {output}.")


def _picture(trace: Trace, view: dict[str, Any], format: str) -> bytes:
    try:
        import kaleido
        from kaleido.errors import ChromeNotFoundError
    except ImportError:
        raise missing_extra("A PNG or SVG file", "export") from None

    options = {"format": format, "scale": 3 if format == "png" else 1}
    try:
        # Without mathjax=False it would fetch a script from another host.
        picture: bytes = kaleido.calc_fig_sync(trace.figure(**view), opts=options, kopts={"mathjax": False})
    except ChromeNotFoundError:
        raise UnsupportedError(
            "Pictures are drawn by Chrome or Chromium. Install one, or write .html."
        ) from None
    return picture


def ranking(
    scores: Tensor | list[list[float]], format: str, count: int, labels: Labels | None = None
) -> list[str]:
    """The heads, or the cells of `labels`, with the largest scores, whatever their sign."""
    scores = torch.as_tensor(scores)
    best = scores.abs().flatten().topk(min(count, scores.numel())).indices.tolist()
    places = [divmod(index, scores.shape[1]) for index in best]
    names = [labels.name_of(*place) if labels else "{}.{}".format(*place) for place in places]
    return [
        f"{name:<{name.find('.') + 3}} {float(scores[place]):{format}}"
        for name, place in zip(names, places, strict=True)
    ]
