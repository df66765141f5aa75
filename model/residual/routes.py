"""The few attention links by which most of a token's final vector arrives, traced back from the top."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, row_label, run_notes
from headscope.model.analysis.maps import sinks_of
from headscope.model.analysis.registry import analysis
from headscope.model.core.points import Site
from headscope.model.core.trace import Trace
from headscope.model.errors import UnsupportedError, check_index
from headscope.model.progress import report
from headscope.model.residual.anatomy import Anatomy, anatomy
from headscope.model.residual.writers import kinds_in
from headscope.model.schema import Index, Kind, Request, Result, TokenOf, Vector

MOST_ROUTES = 64
FOLLOWED = 32  # in each layer, the tokens that carry most of the flow; the others pass theirs straight down
CONSIDERED = 256  # links
KEYS_AT_A_TIME = 256
NAMED_HEADS = 3


class RoutesRequest(Request):
    kind: Kind | None = None
    """The stack that the token is in. By default the model's last."""
    query: Annotated[Index | None, TokenOf("queries")] = None
    """The token to follow. By default the last."""
    count: int = Field(12, ge=1, le=MOST_ROUTES)


class RouteHead(Result):
    head: int
    weight: float
    length: float
    """Of what this head writes through the link."""


class Route(Result):
    kind: Kind
    layer: int
    query: int
    key: int
    length: float
    """Of what all heads together write to the query's stream from this key."""
    flow: float
    """The share of the followed token's final vector that passes through this link."""
    heads: list[RouteHead]
    """The three that write most."""


class Routes(Tabular):
    stack: Kind
    query: int
    routes: list[Route]
    """Each comes after those that join it to the followed token, so any first few make a whole picture."""
    flows: Vector
    stream: Vector
    """For each layer, the length of the followed token's stream as it enters the block."""
    feed_forward: Vector
    """The length of what each feed-forward layer adds to it."""
    anatomy: Anatomy | None

    def table(self) -> Table:
        values = torch.stack([torch.tensor([each.length for each in self.routes]), self.flows], 1)
        return Table(self.labels, values, values.isfinite())


def _cost(shape: Shape, _: RoutesRequest) -> Cost:
    return Cost(shape.passes().seconds / 4, 1 << 25)


@analysis("routes", example={"query": 11, "count": 4}, cost=_cost)
def routes(trace: Trace, request: RoutesRequest) -> Routes:
    """The attention links that carry most to one token, by the size of what they write, and the model's wiring."""
    stack = trace.info.last_stack if request.kind in (None, "cross") else trace.kind(request.kind)
    if stack not in trace.info.kinds:
        raise UnsupportedError(f"{trace.info.name} is not a stack of blocks. Choose a transformer.")
    tokens, parts = trace.queries(stack).tokens, None
    check_index("query", query := len(tokens) - 1 if request.query is None else request.query, len(tokens))
    with suppress(UnsupportedError):
        parts = anatomy(trace)
    carried = all(each.residual for each in parts.stacks) if parts else True

    order: list[Kind] = ["decoder", "encoder"] if "cross" in kinds_in(trace.info, stack) else [stack]
    flow = {each: torch.zeros(len(trace.queries(each).tokens)) for each in order}
    flow[stack][query] = 1
    links = [link for each in order for link in _links(trace, each, flow, carried=carried)]
    chosen = [
        link.model_copy(update={"heads": _strongest_heads(trace, link)})
        for link in _connected(trace, links, stack, query, request.count)
    ]
    subject = f"The routes to “{row_label(tokens[query])}”"
    lengths = trace.lengths[stack][query] if stack in trace.lengths else torch.zeros(0, 2)
    return Routes(
        labels=Labels(
            title=f"{trace.info.name}: {subject}",
            subject=subject,
            notes=[*_notes(trace, stack, parts), *run_notes(trace, stack)],
            row_title="Link",
            rows=[_name(trace, each) for each in chosen],
            column_title="Measure",
            columns=["Length", "Flow"],
        ),
        stack=stack,
        query=query,
        routes=chosen,
        flows=torch.tensor([each.flow for each in chosen]),
        stream=lengths[:, 0],
        feed_forward=lengths[:, 1],
        anatomy=parts,
    )


def _links(trace: Trace, stack: Kind, flow: dict[Kind, Tensor], *, carried: bool) -> Iterator[Route]:
    """From the top down, each token's flow divides between its own stream and its links, by their lengths."""
    size = trace.info.kinds[stack]
    for layer in reversed(size.attending()):
        report("Following the routes", size.layers - layer, size.layers)
        shares, rows = flow[stack].topk(min(FOLLOWED, int(flow[stack].count_nonzero())))
        lengths = {kind: _lengths(trace, Site(kind, layer), rows) for kind in kinds_in(trace.info, stack)}
        written = torch.stack([each.sum(1) for each in lengths.values()]).sum(0)
        own = carried * (trace.lengths[stack][rows, layer, 0] if stack in trace.lengths else written)
        per_length = shares / (own + written).clamp(min=1e-12)
        flow[stack][rows] = own * per_length
        for kind, each in lengths.items():
            flows = each * per_length[:, None]
            flow["encoder" if kind == "cross" else stack] += flows.sum(0)
            flows[:, sinks_of(trace, kind)] = 0
            if kind != "cross":
                flows[range(len(rows)), rows] = 0
            best = flows.flatten().topk(min(MOST_ROUTES, int(flows.count_nonzero())))
            for share, cell in zip(best.values.tolist(), best.indices.tolist(), strict=True):
                row, key = divmod(cell, flows.shape[1])
                yield Route.model_construct(
                    kind=kind,
                    layer=layer,
                    query=int(rows[row]),
                    key=key,
                    length=float(each[row, key]),
                    flow=share,
                    heads=[],
                )


def _written(trace: Trace, site: Site, keys: slice, w_o: Tensor | None) -> Tensor:
    """`[key, head, width]`: what each head would write if a key had all of its attention."""
    record = trace.dot_product(*site)
    values = (
        record.v[:, keys].repeat_interleave(record.heads // len(record.v), 0) * record.reading[:, None, None]
    )
    if w_o is None:  # the heads then stand side by side
        w_o = torch.eye(record.heads * values.shape[-1])
    return torch.matmul(values, w_o.unflatten(0, (record.heads, -1))).transpose(0, 1)


def _w_o(trace: Trace, site: Site) -> Tensor | None:
    return None if (found := trace.model.projection(site)) is None else found[0]


def _lengths(trace: Trace, site: Site, rows: Tensor) -> Tensor:
    """`[row, key]`: the length of Σ over heads of weight × value × W_O."""
    record, w_o = trace.dot_product(*site), _w_o(trace, site)
    weights = record.reached(None, rows).permute(2, 1, 0) if len(rows) else torch.zeros(0, 0, 0)
    lengths = torch.zeros(record.mask.keys, len(rows))
    for first in range(0, len(weights), KEYS_AT_A_TIME):
        keys = slice(first, min(len(weights), first + KEYS_AT_A_TIME))
        written = _written(trace, site, keys, w_o)
        lengths[keys] = ((weights[keys] @ (written @ written.mT)) * weights[keys]).sum(-1).clamp(min=0).sqrt()
    return lengths.T


def _strongest_heads(trace: Trace, link: Route) -> list[RouteHead]:
    site = Site(link.kind, link.layer)
    weights = trace.record(*site).weights(None, torch.tensor([link.query]))[:, 0, link.key]
    lengths = weights * _written(trace, site, slice(link.key, link.key + 1), _w_o(trace, site))[0].norm(
        dim=-1
    )
    heads = lengths.argsort(descending=True)[:NAMED_HEADS].tolist()
    return [RouteHead(head=head, weight=float(weights[head]), length=float(lengths[head])) for head in heads]


def _connected(trace: Trace, links: list[Route], stack: Kind, query: int, count: int) -> Iterator[Route]:
    """Choose links greedily: each is the strongest that ends below a point that is already on a route.

    A link counts for less the more links already end where it does or join the same two tokens. One busy layer, or
    one pair of neighbours, would otherwise take them all.
    """
    # For each token on a route, the layer at which the route leaves it.
    joined = {(stack, query): trace.info.kinds[stack].layers}
    ending, pairs = Counter[tuple[Kind, int, int]](), Counter[tuple[Kind, int, int]]()

    def worth(link: Route) -> float:
        joins = link.layer < joined.get(("encoder" if link.kind == "encoder" else "decoder", link.query), 0)
        crowding = (1 + ending[link.kind, link.layer, link.query]) ** 2
        return joins * link.flow / crowding / (1 + pairs[link.kind, link.query, link.key])

    left = dict(enumerate(sorted(links, key=lambda link: -link.flow)[:CONSIDERED]))
    while left and ending.total() < count and worth(left[best := max(left, key=lambda at: worth(left[at]))]):
        yield (link := left.pop(best))
        ending[link.kind, link.layer, link.query] += 1
        pairs[link.kind, link.query, link.key] += 1
        source: tuple[Kind, int] = ("decoder" if link.kind == "decoder" else "encoder", link.key)
        leaves = trace.info.kinds["encoder"].layers if link.kind == "cross" else link.layer
        joined[source] = max(joined.get(source, 0), leaves)


def _name(trace: Trace, link: Route) -> str:
    query, key = trace.queries(link.kind).tokens[link.query], trace.keys(link.kind).tokens[link.key]
    where = f"{link.kind.capitalize()} layer" if trace.target else "Layer"
    return f"{where} {link.layer}: {row_label(query)} → {key.label}"


def _notes(trace: Trace, stack: Kind, parts: Anatomy | None) -> Iterator[str]:
    yield "A link's width is its share of the flow, by the length of what it writes."
    if any(sinks_of(trace, kind) for kind in kinds_in(trace.info, stack)):
        yield "Links to attention sinks are left out."
    if stack not in trace.lengths:
        yield "This run does not show its residual stream, which is taken to carry half of the flow in each layer."
    if _w_o(trace, Site(stack, trace.info.kinds[stack].attending()[0])) is None:
        yield "Lengths are measured before W_O, which is not known."
    elif parts and any(each.rescaled for each in parts.stacks):
        yield "Lengths are measured before the norm that this model puts on attention's output."
