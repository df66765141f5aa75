"""Attention from one named span to another, over examples."""

from functools import partial
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Site
from headscope.model.core.records import Record
from headscope.model.core.trace import choose_kind
from headscope.model.errors import UnsupportedError
from headscope.model.examples.averaging import Averages, Measured, Shard
from headscope.model.examples.batches import ExampleBatch, batches_of, each_reported, encode_all
from headscope.model.examples.encoding import Encoded
from headscope.model.examples.example import Example
from headscope.model.examples.job import Job
from headscope.model.examples.request import GPT2, TWO_EXAMPLES, MeansRequest
from headscope.model.examples.results import Grid, GridResult


class SpansRequest(MeansRequest):
    predicts = False

    query: str = Field("last", max_length=200)
    """The span to average over: a name that is marked in the texts, a column whose words stand in them, or
    `last` for the token at which the answer is read."""
    key: str = Field("answer", max_length=200)
    """The span to sum over."""


class MeanAttention(GridResult):
    experiment: Literal["heads"] = "heads"
    scores: Grid
    """The same as `mean`: the mean of what `/heads` gives for each example."""


@analysis(
    "examples/heads",
    example={"model": GPT2, "examples": TWO_EXAMPLES, "query": "last", "key": "answer"},
    cost=lambda shape, request: request.cost(shape, 1, **request.cells(shape.heads(None))),
)
def heads(request: SpansRequest, session: Session) -> MeanAttention:
    """Every head's attention from one named span to another, as a mean over examples."""
    return heads_of(Job.of(request, session), request)


def heads_of(job: Job, request: SpansRequest) -> MeanAttention:
    if (kind := choose_kind(job.model, None)) == "cross":
        raise UnsupportedError(f"{job.model.name} has no attention within the text. Choose a transformer.")
    averages = Averages.of(
        job, request, job.map(partial(_shard, request.without_examples()), "Measuring attention")
    )
    quantity = f"Attention from {request.query} to {request.key}"
    notes = [f"The mean over the tokens of “{request.query}”, of the sum over those of “{request.key}”."]
    fields = averages.fields(
        kind, quantity, notes, "Head", [str(head) for head in range(job.model.kinds[kind].heads)]
    )
    return MeanAttention(**fields, quantity=quantity, scores=fields["mean"])


def _shard(request: SpansRequest, model: Model, examples: list[Example]) -> Shard:
    def with_spans(item: Encoded) -> Encoded:
        for name in (request.query, request.key):
            item.span(name)
        return item

    items, skipped = encode_all(model, examples, request, with_spans)
    batches = each_reported(batches_of(items, request), partial(_batch, request))
    return [each for batch in batches for each in batch], skipped


def _batch(request: SpansRequest, batch: ExampleBatch) -> list[Measured]:
    model, whole = batch.items[0].model, Batch.joined([each.batch for each in batch.items])
    size, tokens = next(iter(model.kinds.values())), torch.arange(whole.source.shape[1])

    def chosen(name: str) -> Tensor:
        return torch.stack(
            [torch.isin(tokens, torch.tensor(each.span(name))) for each in batch.items]
        ).float()

    queries, keys = chosen(request.query), chosen(request.key)
    scores, texts = torch.zeros(len(keys), size.layers, size.heads), len(keys)

    def observe(site: Site, record: Record) -> None:
        for rows in record.blocks(queries.any(0).nonzero()[:, 0], texts * size.heads):
            weights = record.weights(None, rows).cpu().reshape(texts, size.heads, len(rows), -1)
            scores[:, site.layer] += torch.einsum("bhqk,bq,bk->bh", weights, queries[:, rows], keys)

    batch.text.runner.run(whole, observer=observe, encoder_only=model.architecture != "decoder")
    return [
        Measured(item.example, own / count, {}, (item.span(request.query)[-1], item.span(request.key)[-1]))
        for item, own, count in zip(batch.items, scores, queries.sum(1), strict=True)
    ]
