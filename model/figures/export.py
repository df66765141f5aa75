"""Experiments as a table, or as the panels of one figure."""

import io
import threading
from collections.abc import Sequence
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from headscope.model.analysis.formats import tidy_csv, to_json
from headscope.model.circuits.results import Circuit
from headscope.model.errors import InputError
from headscope.model.figures.stored import MOST_PANELS, Experiment
from headscope.model.schema import Request, Size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format = Literal["json", "csv", "svg", "png", "pdf"]
TITLE, NOTE_LINE = 0.3, 0.125  # inches
# Text stays text that can be edited, and the same results give the same bytes.
_SAVING: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "headscope"}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_drawing = threading.Lock()  # Matplotlib's settings and fonts are shared by all threads


class ExportRequest(Request):
    format: Format = "json"
    table: str | None = Field(None, max_length=100)
    """For `csv`: `means` or `examples`; for a circuit, `edges`, `nodes` or `sizes`. By default the first."""
    size: Size | None = None
    """The most edges of a circuit to draw. By default 50."""
    column: str | None = Field(None, max_length=300)
    """The column whose groups are drawn. By default the first; empty for none."""


def export(results: Sequence[Experiment], request: ExportRequest) -> bytes:
    if request.format == "json":
        return to_json(results if len(results) > 1 else results[0])
    if request.format == "csv":
        panels = [{"panel": letter} if len(results) > 1 else {} for letter in ascii_lowercase]
        tables = zip(panels, results, strict=False)
        return tidy_csv([panel | record for panel, each in tables for record in each.records(request.table)])
    import matplotlib

    from headscope.model.figures.style import fonts

    file = io.BytesIO()
    with _drawing, matplotlib.rc_context(_SAVING | {"font.family": fonts()}):
        drawn = figure(results, request.size, request.column)
        drawn.savefig(file, format=request.format, dpi=300, metadata=_UNDATED.get(request.format))
    return file.getvalue()


def figure(results: Sequence[Experiment], size: int | None = None, column: str | None = None) -> Figure:
    """One lettered panel for each result, with its title above it and its notes below."""
    from matplotlib.figure import Figure  # it takes half a second, for which a server's start need not wait

    from headscope.model.figures import graph, means
    from headscope.model.figures.style import INK, MUTED, SMALL, WIDTH, literal, wrapped

    if not 0 < len(results) <= MOST_PANELS:
        raise InputError(f"A figure has from 1 to {MOST_PANELS} panels, and this has {len(results)}.")
    stages = [graph.stage_of(each, size) if isinstance(each, Circuit) else None for each in results]
    notes = [
        wrapped(" ".join([stage.summary, *each.labels.notes] if stage else each.labels.notes), 145)
        for each, stage in zip(results, stages, strict=True)
    ]
    heights = [
        (TITLE, graph.height_of(stage) if stage else means.HEIGHT, NOTE_LINE * (note.count("\n") + 2))
        for stage, note in zip(stages, notes, strict=True)
    ]
    whole = Figure((WIDTH, sum(map(sum, heights))))
    parts = whole.subfigures(
        3 * len(results), 1, height_ratios=[each for own in heights for each in own], hspace=0, squeeze=False
    )
    for letter, result, stage, note, (above, panel, below) in zip(
        ascii_lowercase, results, stages, notes, parts.reshape(-1, 3), strict=False
    ):
        title = f"({letter}) " * (len(results) > 1) + literal(result.labels.title, 95)
        above.text(0.015, 0.4, title, fontsize=SMALL + 1.5, fontweight="bold", color=INK, va="center")
        below.text(0.015, 0.95, note, fontsize=SMALL - 0.5, color=MUTED, va="top", linespacing=1.35)
        if not isinstance(result, Circuit):
            means.draw_means(panel, result, column)
        elif stage:
            graph.draw_circuit(panel, result, stage)
    return whole
