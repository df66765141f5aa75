"""What the subcommands print and write."""

from pathlib import Path
from typing import Any

import torch
from plotly.colors import sample_colorscale, unlabel_rgb
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text
from torch import Tensor

from headscope.api.figure import RAMP
from headscope.api.tokens import indices
from headscope.api.trace import Trace
from headscope.cli.terminal import one_line
from headscope.model.analysis import formats
from headscope.model.analysis.labels import Labels
from headscope.model.errors import UnsupportedError, check_index
from headscope.model.text.tokens import Token
from headscope.model.writing import write_file

CONSOLE = Console(highlight=False, markup=False, emoji=False)
ALL_ROWS_UP_TO = 64

_SHADES = [
    f"{'#ffffff' if level > 55 else '#000000'} on rgb({','.join(str(round(x)) for x in unlabel_rgb(colour))})"
    for level, colour in enumerate(sample_colorscale(RAMP, 101))
]


def _row(trace: Trace, view: dict[str, Any], query: str) -> int:
    passage, level = trace._trace.queries(view.get("kind")), view.get("level", "token")
    *_, row = indices(passage, int(query) if query.removeprefix("-").isdecimal() else query, level)
    check_index(level, row, len(passage.at(level)))
    return row


def shaded(trace: Trace, view: dict[str, Any], query: str | None) -> RenderableType:
    """Each query's row: the text shaded from 0 to 100%, and its strongest link in words."""
    count = len(trace._trace.queries(view.get("kind")).at(view.get("level", "token")))
    if query is not None or count > ALL_ROWS_UP_TO:
        row = _row(trace, view, query or "-1")
        view = view | {"rows": (row, row + 1)}
    map = trace.map(**view)
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    if len(map.queries) < count:
        table.caption = f"Row {map.queries[0].index} of {count:,}; --query chooses another."
    for label, weights, mask in zip(map.labels.rows, map.weights.tolist(), map.mask.tolist(), strict=True):
        line = Text()
        for key, weight, allowed in zip(map.keys, weights, mask, strict=True):
            line.append(key.gap if key.index else "").append(
                key.label, _SHADES[round(weight * 100)] if allowed else "dim strike"
            )
        links = [
            (weight, key) for key, weight, allowed in zip(map.keys, weights, mask, strict=True) if allowed
        ]
        table.add_row(Text(f"{label} → {_strongest(links, map.sinks)}"), line)
    return table


def _strongest(links: list[tuple[float, Token]], sinks: list[int]) -> str:
    ranked = sorted(links, key=lambda link: -link[0])
    weight, key = next((link for link in ranked if link[1].index not in sinks), ranked[0])
    sink = f" (sink {ranked[0][1].label}: {ranked[0][0]:.0%})" * (ranked[0][1] is not key)
    return f"{key.label}: {weight:.0%}{sink}"


def write(trace: Trace, view: dict[str, Any], query: str | None, output: Path) -> RenderableType:
    """A page opens with the query selected; any other file holds its row alone."""
    suffix = output.suffix.lower()[1:]
    if query is not None:
        row, passage = _row(trace, view, query), trace._trace.queries(view.get("kind"))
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
