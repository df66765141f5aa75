"""Where a circuit's nodes are drawn. The page and the figures both use this."""

from collections import defaultdict
from collections.abc import Sequence
from math import floor

import numpy as np

from headscope.model.circuits.graph import GraphNode, Link

ROUNDS = 8
LANE = 0.14  # of the width, on the left, for the feed-forward layers
SHIFTS = np.array([0, -0.2, 0.2, -0.4, 0.4])  # of a head's spare room in its row
LEAST_ROOM = 0.1
NEAR = 0.05  # an edge that passes this close to a node seems to end there
CHECKED_EDGES = 60  # the strongest edges, which are kept clear of other nodes


def places(links: Sequence[Link], strengths: Sequence[float]) -> dict[str, tuple[float, float]]:
    """Each layer is a row, in which a head moves towards the nodes that it is most strongly joined to."""
    neighbours: dict[GraphNode, list[tuple[GraphNode, float]]] = defaultdict(list)
    for (source, target, _), strength in zip(links, strengths, strict=True):
        neighbours[source].append((target or source, strength))
        neighbours[target or source].append((source, strength))
    mlps = [part for part in neighbours if part.name.startswith("mlp")]
    rows: dict[float, list[GraphNode]] = defaultdict(list)
    for part in sorted(neighbours.keys() - mlps, key=lambda part: (part.depth, part.head or ())):
        rows[part.depth].append(part)

    left = LANE if mlps else 0
    across = dict.fromkeys(neighbours, 0.5) | dict.fromkeys(mlps, LANE / 2)

    def pull(part: GraphNode) -> float:
        joined = neighbours[part]
        return sum(across[other] * strength for other, strength in joined) / (
            sum(each for _, each in joined) or 1
        )

    for turn in range(ROUNDS):
        for row in rows.values():
            if turn:
                row.sort(key=pull)
            across |= {part: left + (1 - left) * (at + 0.5) / len(row) for at, part in enumerate(row)}

    up, height = {}, 0.0
    for depth in sorted({part.depth for part in neighbours}):
        beside_heads = depth not in rows and floor(depth) in rows
        up[depth] = height - 0.5 if beside_heads else height
        height += 0 if beside_heads else 1 if depth in rows else 0.5
    index = {part: at for at, part in enumerate(neighbours)}
    x, y = np.array([(across[part], up[part.depth]) for part in index]).T
    ends = np.array([(index[source], index[target or source]) for source, target, _ in links[:CHECKED_EDGES]])
    for part in (part for part in index if part.head):
        tried = np.tile(x, (len(SHIFTS), 1))
        tried[:, index[part]] += SHIFTS * max(0, (1 - left) / len(rows[part.depth]) - LEAST_ROOM)
        x = tried[(_crossings(tried, y, ends) @ strengths[:CHECKED_EDGES]).argmin()]
    return {part.name: (round(float(x[at]), 4), float(y[at])) for part, at in index.items()}


def _crossings(x: np.ndarray, y: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """`[layout, edge]`: about how many nodes each edge passes behind. `x` is `[layout, node]`."""
    source, target = ends.T[..., None]
    share = ((y - y[source]) / (y[target] - y[source]).clip(0.5)).clip(0, 1)  # [edge, node]
    passes = x[:, source] + (x[:, target] - x[:, source]) * share**2 * (3 - 2 * share)
    closeness = (1 - abs(passes - x[:, None]) / NEAR / 2).clip(0) * (share > 0) * (share < 1)
    return np.asarray(closeness.sum(-1))
