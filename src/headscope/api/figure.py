"""A table of weights as a Plotly figure, in the look of the page's own heatmap."""

import html
import textwrap
from math import ceil

import plotly.graph_objects as go
import torch

from headscope.model.analysis.labels import Table
from headscope.model.colours import RAMP

MOST_LABELS = 128
LABEL_PITCH = 13  # pixels
AROUND = 280  # pixels for the labels, the title and the colour bar


def heatmap(table: Table) -> go.Figure:
    labels, (rows, cols) = table.labels, table.values.shape
    cells = go.Heatmap(
        z=table.values.where(table.shown, torch.nan).numpy(),
        zmin=0,
        colorscale=RAMP,
        hoverongaps=False,
        xgap=int(cols <= 48),
        ygap=int(rows <= 48),
        colorbar={
            "title": {"text": "Attention", "side": "right"},
            "thickness": 10,
            "tickformat": ".2~%",
            "len": 0.6,
        },
        hovertemplate="%{y}, %{x}: <b>%{z:.4f}</b><extra></extra>",
    )
    blocked = go.Scatter(
        x=[-0.5, cols - 0.5, cols - 0.5, -0.5],
        y=[-0.5, -0.5, rows - 0.5, rows - 0.5],
        mode="none",
        fill="toself",
        fillpattern={"shape": "/", "size": 6, "solidity": 0.14, "fgcolor": "#c4c9d4", "bgcolor": "white"},
        hoverinfo="skip",
        zorder=-1,
    )
    side = max(720, AROUND + LABEL_PITCH * min(max(rows, cols), MOST_LABELS))
    notes = [_plain(line) for note in labels.notes for line in textwrap.wrap(note, side // 7)]
    title = {"text": _plain(labels.title), "subtitle": {"text": "<br>".join(notes)}}
    layout = go.Layout(
        template="none",
        title=title | {"x": 0.02, "y": 1, "yanchor": "top", "pad": {"t": 24}, "font": {"size": 15}},
        font={"family": "Inter, system-ui, Helvetica, Arial, sans-serif", "color": "#1a2030"},
        width=side,
        height=side + 16 * len(notes),
        margin={"t": 60 + 16 * len(notes)},
        showlegend=False,
        xaxis=_axis(labels.columns, labels.column_title) | {"range": [-0.5, cols - 0.5], "tickangle": -90},
        yaxis=_axis(labels.rows, labels.row_title) | {"range": [rows - 0.5, -0.5], "scaleanchor": "x"},
    )
    return go.Figure([cells] if table.shown.all() else [cells, blocked], layout)


def _plain(text: str) -> str:
    """Plotly reads markup, and in a notebook it typesets whatever stands between dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _axis(labels: list[str], title: str) -> dict[str, object]:
    """Integers with aliases: a category axis would merge repeated tokens."""
    every = max(1, ceil(len(labels) / MOST_LABELS))
    colour = "#c2410c" if title.startswith("Query") else "#08795f"
    thinned = f" · 1 label in {every} is shown" * (every > 1)
    return {
        "title": {"text": title + thinned, "font": {"color": colour, "size": 13}, "standoff": 8},
        "tick0": 0,
        "dtick": every,
        "tickformat": "d",
        "tickfont": {"size": 12 if len(labels) <= 32 else 10},
        "labelalias": {
            str(index): _plain(label if every == 1 or label.endswith("…") else f"{label}…")
            for index, label in enumerate(labels)
        },
        "automargin": True,
        "constrain": "domain",
        "showgrid": False,
        "zeroline": False,
    }
