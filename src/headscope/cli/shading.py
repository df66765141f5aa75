"""An attention map in the terminal. It takes the JSON of /attention, and so needs no torch."""

from typing import Any

from rich.color import Color, blend_rgb
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from headscope.api.units import Units
from headscope.model.colours import RAMP
from headscope.model.errors import check_index

CONSOLE = Console(highlight=False, markup=False, emoji=False)
ALL_ROWS_UP_TO = 64


def row_of(queries: Units, query: str) -> int:
    """The row that `--query` names. Of several tokens, it is the last."""
    *_, row = queries.indices(int(query) if query.removeprefix("-").isdecimal() else query)
    check_index(queries.level, row, len(queries.labels))
    return row


def shaded_rows(map: dict[str, Any], count: int) -> RenderableType:
    """Each query's row: the text shaded from 0 to 100%, and its strongest link in words. `count` is all the rows."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    if len(map["queries"]) < count:
        table.caption = f"Row {map['queries'][0]['index']} of {count:,}; --query chooses another."
    for label, weights, mask in zip(map["labels"]["rows"], map["weights"], map["mask"], strict=True):
        line, cells = Text(), list(zip(map["keys"], weights, mask, strict=True))
        for key, weight, allowed in cells:
            line.append(key["gap"] if key["index"] else "")
            line.append(key["label"], _shade(weight) if allowed else "dim strike")
        links = [(weight, key) for key, weight, allowed in cells if allowed]
        table.add_row(Text(f"{label} → {_strongest(links, map['sinks'])}"), line)
    return table


def _shade(weight: float) -> str:
    stop, share = divmod(min(weight, 0.999) * (len(RAMP) - 1), 1)
    low, high = (Color.parse(each).get_truecolor() for each in RAMP[int(stop) : int(stop) + 2])
    return f"{'#ffffff' if weight > 0.55 else '#000000'} on {blend_rgb(low, high, share).hex}"


def _strongest(links: list[tuple[float, dict[str, Any]]], sinks: list[int]) -> str:
    if not (ranked := sorted(links, key=lambda link: -link[0])):
        return "nothing"
    weight, key = next((link for link in ranked if link[1]["index"] not in sinks), ranked[0])
    sink = f" (sink {ranked[0][1]['label']}: {ranked[0][0]:.0%})" * (ranked[0][1] is not key)
    return f"{key['label']}: {weight:.0%}{sink}"
