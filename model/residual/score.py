"""Why a head looks there: one score q·k, split among what wrote the query and what wrote the key."""

from typing import Annotated

import torch
from torch import Tensor

from headscope.model.analysis.cost import Cost, Shape
from headscope.model.analysis.labels import Labels, Table, Tabular, row_label, run_notes, title_of
from headscope.model.analysis.maps import sinks_of
from headscope.model.analysis.registry import analysis
from headscope.model.core.points import Point
from headscope.model.core.trace import Trace
from headscope.model.errors import InputError, check_index
from headscope.model.residual.writers import GRADIENT_PASS, Split, Writers
from headscope.model.running.replay import Replay
from headscope.model.schema import Index, Kind, Request, TokenOf, Vector

CENTRED = (
    "Each part is counted above its mean over the row's keys, since the softmax ignores what all keys share."
)


class ScoreRequest(Request):
    kind: Kind | None = None
    """By default the model's first."""
    layer: Index = 0
    head: Index = 0
    query: Annotated[Index | None, TokenOf("queries")] = None
    """By default the last token."""
    key: Annotated[Index | None, TokenOf("keys")] = None
    """By default the query's strongest key that is no attention sink."""


class ScoreSplit(Tabular):
    query: int
    key: int
    weight: float
    total: float
    """The scaled q·k of this key, less its mean over the keys that the query may see."""
    by_query: Split
    """`total`, split among what wrote the query."""
    by_key: Split
    """The same, split among what wrote the key."""
    parts: Vector
    """Every part, in the order of `labels.rows`."""

    def table(self) -> Table:
        return Table(self.labels, self.parts[:, None], self.parts[:, None].isfinite())


def _cost(shape: Shape, _: ScoreRequest) -> Cost:
    return shape.passes(2) + Cost(0, 2 * shape.trace_bytes(), {"gradient_tokens": shape.length})


@analysis("score", example={"layer": 8, "head": 10, "query": 11, "key": 2}, cost=_cost)
def score(trace: Trace, request: ScoreRequest) -> ScoreSplit:
    """One score q·k, split among the earlier parts of the model that wrote its query and its key."""
    kind, layer, head = trace.kind(request.kind), request.layer, request.head
    record, queries, keys = (
        trace.dot_product(kind, layer, head),
        trace.queries(kind).tokens,
        trace.keys(kind).tokens,
    )
    check_index("query", query := len(queries) - 1 if request.query is None else request.query, len(queries))
    check_index("key", request.key or 0, len(keys))
    row = torch.tensor([query])
    weights, allowed = record.weights(head, row)[0, 0], record.allowed(head, row)[0, 0]
    key = _strongest(weights, allowed, sinks_of(trace, kind)) if request.key is None else request.key
    if not allowed[key]:
        raise InputError(
            f"The mask keeps “{queries[query].label}” from “{keys[key].label}”. Choose another key."
        )

    writers, found = Writers(trace.info), list[Tensor]()
    query_stack: Kind = "encoder" if kind == "encoder" else "decoder"
    key_stack: Kind = "encoder" if kind == "cross" else query_stack
    hooks = writers.hooks(query_stack) | writers.hooks(key_stack) | {Point("q", layer, kind): found.append}
    replay = Replay.of(trace) if kind == "encoder" else Replay.of(trace).up_to(query)
    with writers.linearised:
        k = replay.until(Point("k", layer, kind), hooks, **GRADIENT_PASS)
    with torch.enable_grad():
        k = k[0, record.key_head(head)].cpu()
        q, centred = (
            found[0][0, head, query].cpu() * float(record.scale[head]),
            k[key] - k[allowed[: len(k)]].mean(0),
        )
        by_query, _ = writers.split(q @ centred.detach(), query_stack)
        by_key, _ = writers.split(q.detach() @ centred, key_stack)

    subject = f"Why head {layer}.{head} looks from “{row_label(queries[query])}” to “{keys[key].label}”"
    lines = [
        (f"{side}: {name}", part)
        for side, split in (("Query", by_query), ("Key", by_key))
        for name, part in split.named(trace.info)
        if part
    ]
    outside = "The bias or cap that this model puts on its scores is not part of q·k."
    return ScoreSplit(
        labels=Labels(
            title=title_of(trace, kind, subject),
            subject=subject,
            notes=[CENTRED, *[outside] * bool(record.bias or record.softcap), *run_notes(trace, kind)],
            row_title="Part",
            rows=[name for name, _ in lines],
            column_title="Measure",
            columns=["Score"],
        ),
        query=query,
        key=key,
        weight=float(weights[key]),
        total=by_query.total,
        by_query=by_query,
        by_key=by_key,
        parts=torch.tensor([part for _, part in lines]),
    )


def _strongest(weights: Tensor, allowed: Tensor, sinks: list[int]) -> int:
    links = weights.index_fill(0, torch.tensor(sinks, dtype=torch.long), -1)
    return int(links.masked_fill(~allowed, -2).argmax())
