"""An attention map as a Plotly figure, in the look of the page's own heatmap."""

import html
from math import ceil

import plotly.graph_objects as go
import torch

from headscope.model.analysis.maps import AttentionMap, Frame
from headscope.model.core.trace import Trace

RAMP = ["#f1f5fd", "#b4cbf5", "#6f9be8", "#3563d0", "#172a78"]
MOST_LABELS = 36


def heatmap(map: AttentionMap, frame: Frame, trace: Trace) -> go.Figure:
    rows, cols = map.weights.shape
    cells = go.Heatmap(
        z=map.weights.where(map.mask, torch.nan).numpy(),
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
        hovertemplate="%{y} → %{x}: <b>%{z:.4f}</b><extra></extra>",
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
    queries = [
        f"{token.label} ▸ {token.predicts}" if token.predicts else token.label for token in map.queries
    ]
    kind = f", {map.kind} attention" if trace.target else ""
    title = {
        "text": _plain(f"{trace.model}: {subject(frame)}{kind}"),
        "subtitle": {"text": "<br>".join(caveats(map, frame))},
    }
    layout = go.Layout(
        template="none",
        title=title | {"x": 0.02, "y": 0.965, "yanchor": "top", "font": {"size": 15}},
        font={"family": "Inter, system-ui, Helvetica, Arial, sans-serif", "color": "#1a2030"},
        width=720,
        height=720,
        margin={"t": 90},
        showlegend=False,
        xaxis=_axis([token.label for token in map.keys], "Key (to)", "#08795f")
        | {"range": [-0.5, cols - 0.5], "tickangle": -90},
        yaxis=_axis(queries, "Query (from)", "#c2410c") | {"range": [rows - 0.5, -0.5], "scaleanchor": "x"},
    )
    return go.Figure([cells] if map.mask.all() else [cells, blocked], layout)


def subject(frame: Frame) -> str:
    if frame.rollout:
        return f"rollout to layer {frame.layer}"
    if frame.combine:
        return f"{frame.combine} of {f'{len(frame.heads)} heads' if frame.heads else f'layer {frame.layer}'}"
    return f"head {frame.layer}.{frame.head}"


def caveats(map: AttentionMap, frame: Frame) -> list[str]:
    said = {
        f"Each cell covers {map.pooled[0]} × {map.pooled[1]} {frame.level}s.": max(map.pooled) > 1,
        "Keys are summed and queries averaged.": max(map.pooled) > 1 or frame.level == "word",
        f"Hidden ({', '.join(frame.hide)}): {map.hidden_share:.0%} of the attention.": frame.hide,
        "Scaled by the size of each value.": frame.weighting == "value",
    }
    return [sentence for sentence, applies in said.items() if applies]


def _plain(text: str) -> str:
    """Plotly reads markup, and in a notebook it typesets whatever stands between dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _axis(labels: list[str], title: str, colour: str) -> dict[str, object]:
    """Integers with aliases: a category axis would merge repeated tokens."""
    return {
        "title": {"text": title, "font": {"color": colour, "size": 13}, "standoff": 8},
        "tick0": 0,
        "dtick": max(1, ceil(len(labels) / MOST_LABELS)),
        "tickformat": "d",
        "labelalias": {str(index): _plain(label) for index, label in enumerate(labels)},
        "automargin": True,
        "constrain": "domain",
        "showgrid": False,
        "zeroline": False,
    }
