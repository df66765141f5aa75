"""A grid of means, beside its strongest cells with their intervals."""

from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import SubFigure

from headscope.model.errors import InputError
from headscope.model.examples.results import GridResult, Means
from headscope.model.figures.style import DIVERGING, EDGE, SEQUENTIAL, SERIES, SMALL, literal, tidy

STRONGEST = 10
MOST_LABELS = 18  # on one axis
HEIGHT = 2.7


def draw_means(panel: SubFigure, result: GridResult, column: str | None) -> None:
    _heatmap(panel, panel.add_axes((0.07, 0.22, 0.41, 0.76)), result)
    _intervals(panel.add_axes((0.65, 0.22, 0.33, 0.76)), result, _series(result, column))


def _series(result: GridResult, column: str | None) -> dict[str, Means]:
    """By default the groups of the first column, where there are few enough to tell apart."""
    chosen = next((each.column for each in result.groups), "") if column is None else column
    groups: dict[str, Means] = {each.value: each for each in result.groups if each.column == chosen}
    if column and not groups:
        raise InputError(f"The experiment was not grouped by “{column}”. Run it again with that column.")
    return groups if 0 < len(groups) <= len(SERIES) else {"": result}


def _heatmap(panel: SubFigure, axes: Axes, result: GridResult) -> None:
    values, labels = np.array(result.mean, dtype=float), result.labels
    reach, signed = (
        float(np.abs(np.nan_to_num(values)).max()) or 1,
        getattr(result, "experiment", "") != "heads",
    )
    # A mesh stays a vector drawing in SVG and PDF.
    cells = axes.pcolormesh(
        np.ma.masked_invalid(values),
        cmap=DIVERGING if signed else SEQUENTIAL,
        vmin=-reach * signed,
        vmax=reach,
    )
    across, down = _label(axes.xaxis, labels.columns), _label(axes.yaxis, labels.rows)
    axes.invert_yaxis()
    tidy(axes, labels.column_title + across, labels.row_title + down)
    axes.spines[:].set_visible(False)
    crowded = sum(len(each) + 1 for each in labels.columns) > 44
    axes.tick_params(length=0)
    axes.tick_params("x", labelrotation=90 * crowded)
    bar = panel.colorbar(cells, ax=axes, aspect=30, shrink=0.8, pad=0.03)
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(labelsize=SMALL, length=0)


def _label(axis: Axis, names: list[str]) -> str:
    """Sets as many labels as fit, and returns what the axis's title must say of the others."""
    every = ceil(len(names) / MOST_LABELS)
    shown = range(len(names) - 1, -1, -every)
    axis.set_ticks([index + 0.5 for index in shown], [literal(names[index], 8) for index in shown])
    return f" · 1 label in {every}" if every > 1 else ""


def _intervals(axes: Axes, result: GridResult, series: dict[str, Means]) -> None:
    cells = result.strongest(STRONGEST)
    axes.axvline(0, color=EDGE, linewidth=0.8)
    for index, ((name, means), colour) in enumerate(zip(series.items(), SERIES, strict=False)):
        up = np.arange(len(cells)) + 0.6 * ((index + 0.5) / len(series) - 0.5)
        mean, low, high = (
            np.array([grid[row][column] for row, column in cells], dtype=float)
            for grid in (means.mean, means.low, means.high)
        )
        axes.hlines(up, low, high, color=colour, linewidth=1.2)
        axes.plot(
            mean, up, "o", color=colour, markersize=3, label=f" {literal(name, 24)} ({means.examples:,})"
        )
    axes.set_yticks(range(len(cells)), [literal(result.labels.name_of(*cell), 18) for cell in cells])
    axes.invert_yaxis()
    tidy(axes, result.quantity)
    if "" not in series:
        axes.legend(fontsize=SMALL, frameon=False, handletextpad=0, loc="best")
