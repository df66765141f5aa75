"""The look that all panels share. The colours are those of the pages' light theme."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.font_manager import get_font_names

from headscope.model.analysis.labels import shortened
from headscope.model.colours import RAMP

INK, MUTED, EDGE, WASH, ACCENT = "#1a2030", "#5d667a", "#c4c9d4", "#eef1f7", "#2b50c8"
INPUTS = {"q": "#c2410c", "k": "#08795f", "v": "#8f35ad", None: "#8a93a6"}
SERIES = ["#2b50c8", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
SEQUENTIAL = LinearSegmentedColormap.from_list("attention", RAMP).with_extremes(bad="white")
DIVERGING = LinearSegmentedColormap.from_list(
    "signed", ["#9a3412", "#f0a273", "#f5f5f7", "#86abec", "#1e3a9a"]
).with_extremes(bad="white")
WIDTH = 7.2  # inches: the text width of a two-column paper
SMALL = 7  # points
_OTHER_SCRIPTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Nirmala UI",
)


def fonts() -> list[str]:
    """Matplotlib's own, and then those on this machine for the scripts that it lacks."""
    return ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in get_font_names())]


def literal(text: str, most: int = 40) -> str:
    """Matplotlib would typeset whatever stands between dollar signs, and SVG cannot hold control characters."""
    return "".join(each if each.isprintable() else " " for each in shortened(text, most)).replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(literal(text, 900), width))


def tidy(axes: Axes, across: str, up: str = "") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(EDGE)
    axes.tick_params(labelsize=SMALL, color=EDGE, labelcolor=INK, length=2)
    axes.set_xlabel(wrapped(across, 46), fontsize=SMALL + 0.5, color=INK)
    axes.set_ylabel(wrapped(up, 46), fontsize=SMALL + 0.5, color=INK)
