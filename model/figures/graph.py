"""A circuit as a graph, beside the share of the behaviour that it keeps against its size."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import PercentFormatter

from headscope.model.analysis.overview import BLOCKED
from headscope.model.circuits.results import Circuit, Node, Subcircuit
from headscope.model.errors import InputError
from headscope.model.figures.style import (
    ACCENT,
    EDGE,
    INK,
    INPUTS,
    MUTED,
    SEQUENTIAL,
    SMALL,
    WASH,
    WIDTH,
    literal,
    tidy,
)

DRAWN = 50  # edges, unless more are asked for
MOST_NODES = 400
ROW = 0.52  # inches; the graph's axes are in inches too
ACROSS = 0.7 * WIDTH
SIDE = 0.22  # of a head's picture


def stage_of(circuit: Circuit, size: int | None) -> Subcircuit:
    """The largest with at most that many edges."""
    stage = [circuit.stages[0], *(each for each in circuit.stages if each.size <= (size or DRAWN))][-1]
    if len(stage.places) > MOST_NODES:
        raise InputError(
            f"That would draw {len(stage.places):,} nodes, and {MOST_NODES} fit. Choose a smaller size."
        )
    return stage


def height_of(stage: Subcircuit) -> float:
    return min(40, max(2.4, ROW * (1 + max(up for _, up in stage.places.values()))))


def draw_circuit(panel: SubFigure, circuit: Circuit, stage: Subcircuit) -> None:
    graph = panel.add_axes((0, 0, ACROSS / WIDTH, 1), xlim=(0, ACROSS), ylim=(0, height := height_of(stage)))
    graph.set_axis_off()
    rows = 1 + max(up for _, up in stage.places.values())
    places = {
        name: (across * ACROSS, (up + 0.5) * height / rows) for name, (across, up) in stage.places.items()
    }
    edges = circuit.edges[: stage.size]
    strongest = max(abs(edge.score) for edge in edges) or 1
    for edge in reversed(edges):
        if edge.target:
            strength = (abs(edge.score) / strongest) ** 0.5
            style = {"linewidth": 0.3 + 2.4 * strength, "alpha": 0.3 + 0.6 * strength}
            path, dashes = (
                _curve(places[edge.source], places[edge.target], edge.input),
                (0, (2, 1)) if edge.score < 0 else "-",
            )
            graph.add_patch(PathPatch(path, fill=False, color=INPUTS[edge.input], linestyle=dashes, **style))
    for node in circuit.nodes:
        if node.name in places:
            _node(graph, node, *places[node.name])
    if circuit.unit == "edges":
        _legend(panel)
    if stage.kept:
        _faithfulness(panel.add_axes((0.79, 1 - 1.45 / height, 0.19, 1.3 / height)), circuit, stage)


def _curve(start: tuple[float, float], end: tuple[float, float], input: str | None) -> Path:
    """An edge that runs straight up bows out, past the nodes between its ends."""
    (x, y), (to_x, to_y) = start, end
    rise, to_x = to_y - y, to_x + SIDE / 3 * {"q": -1, "v": 1}.get(input or "", 0)
    bow = min(0.4, 0.2 * max(0, rise - 1.2 * ROW)) * (abs(to_x - x) < SIDE)
    points = [start, (x - bow, y + rise / 2), (to_x - bow, to_y - rise / 2), (to_x, to_y)]
    return Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])


def _node(axes: Axes, node: Node, x: float, y: float) -> None:
    name = literal(node.name.replace("mlp.", "MLP "), 16)
    if not node.picture:
        box = {"boxstyle": "round,pad=0.3", "facecolor": WASH, "edgecolor": EDGE, "linewidth": 0.5}
        axes.text(x, y, name, fontsize=SMALL - 1, color=INK, ha="center", va="center", bbox=box)
        return
    picture = np.ma.masked_equal(node.picture, BLOCKED)
    left, right, bottom, top = x - SIDE / 2, x + SIDE / 2, y - SIDE / 4, y + SIDE * 3 / 4
    axes.imshow(
        picture,
        SEQUENTIAL,
        vmin=0,
        vmax=BLOCKED,
        extent=(left, right, bottom, top),
        aspect="auto",
        interpolation="none",
        zorder=3,
    )
    axes.fill(
        [left, right, right, left],
        [bottom, bottom, top, top],
        fill=False,
        color=EDGE,
        linewidth=0.5,
        zorder=4,
    )
    box = {"boxstyle": "square,pad=0.1", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
    axes.text(x, bottom - 0.02, name, fontsize=SMALL - 1, color=INK, ha="center", va="top", bbox=box)
    if node.role:
        role = literal(node.role.removesuffix(" token"), 16)
        axes.text(x, bottom - 0.115, role, fontsize=SMALL - 2, color=MUTED, ha="center", va="top", bbox=box)


def _legend(panel: SubFigure) -> None:
    names = {"q": "into a query", "k": "into a key", "v": "into a value", None: "into an MLP or the logits"}
    lines = [Line2D([], [], color=INPUTS[input], label=name) for input, name in names.items()]
    lines.append(Line2D([], [], color=MUTED, linestyle=(0, (2, 1)), label="works against the answer"))
    panel.legend(handles=lines, loc="lower right", fontsize=SMALL - 0.5, frameon=False)


def _faithfulness(axes: Axes, circuit: Circuit, drawn: Subcircuit) -> None:
    tested = {each.size: each.kept for each in circuit.stages if each.kept}
    mean, low, high = np.array([(each.mean, each.low, each.high) for each in tested.values()], dtype=float).T
    axes.axhline(1, color=EDGE, linewidth=0.8, linestyle=":")
    axes.fill_between(list(tested), low, high, color=ACCENT, alpha=0.15, linewidth=0)
    axes.semilogx(list(tested), mean, "o-", color=ACCENT, markersize=2.5, linewidth=1.2)
    axes.plot(drawn.size, tested[drawn.size].mean, "o", color=INK, markersize=6, fillstyle="none")
    axes.set_xticks(list(tested)[::-2], map(str, list(tested)[::-2]))
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    tidy(axes, f"{circuit.unit.capitalize()} kept", "Behaviour kept")
