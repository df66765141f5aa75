"""What each head of a circuit does, as far as its attention shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import torch
from torch import Tensor

from headscope.model.analysis.heads import HeadsRequest, Metric, score_heads
from headscope.model.analysis.overview import OverviewRequest, overview
from headscope.model.circuits.graph import GraphNode
from headscope.model.circuits.results import Node
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError
from headscope.model.examples.encoding import Encoded
from headscope.model.running.run import run
from headscope.model.schema import Kind

ROLES: dict[Metric, str] = {
    "previous_token": "previous token",
    "next_token": "next token",
    "duplicate_token": "duplicate token",
    "induction": "induction",
    "self": "itself",
}
LEAST_SHARE = 0.25  # of a head's attention, for it to be given a role
PICTURE_CELLS = 20


def nodes_of(parts: Sequence[GraphNode], items: Sequence[Encoded]) -> list[Node]:
    """The pictures are of the first example, and the roles are means over all of them."""
    kinds = {part.head[0] for part in parts if part.head}
    shares: dict[Kind, dict[str, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
    pictures: dict[Kind, Tensor] = {}
    for item in items:
        trace = run(item.model, item.input)
        for kind in kinds:
            if kind not in pictures:
                pictures[kind] = overview(trace, OverviewRequest(kind=kind, size=PICTURE_CELLS)).pictures
            for role, scores in _roles(trace, item, kind):
                shares[kind][role].append(scores)

    def node(part: GraphNode) -> Node:
        if part.head is None:
            return Node(name=part.name)
        kind, layer, head = part.head
        own = {role: float(torch.stack(each)[:, layer, head].mean()) for role, each in shares[kind].items()}
        role = max((role for role in own if own[role] >= LEAST_SHARE), key=own.__getitem__, default=None)
        return Node(name=part.name, head=part.head, role=role, picture=pictures[kind][layer, head].tolist())

    return list(map(node, parts))


def _roles(trace: Trace, item: Encoded, kind: Kind) -> Iterator[tuple[str, Tensor]]:
    """Each role that the example can show, with every head's share of attention in it."""
    # The first token is left out as a key, and so are the two rows for which it is the own or the previous
    # token. Otherwise an attention sink would pass for one of these roles.
    rows = tuple(range(2, len(trace.queries(kind).tokens)))
    for metric, role in ROLES.items() if rows else ():
        with suppress(InputError):
            yield role, score_heads(trace, HeadsRequest(kind=kind, metric=metric, query=rows)).scores
    if kind == "cross" or not trace.target:
        for name in item.marks or ("answer", "rival"):
            with suppress(InputError):
                if not (keys := tuple(token for token in item.span(name) if token > 0)):
                    continue
                request = HeadsRequest(kind=kind, query=(item.position,), key=keys)
                yield f"reads {name}", score_heads(trace, request).scores
