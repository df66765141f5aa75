"""Direct contributions over examples."""

from functools import partial
from typing import Literal

import torch

from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.core.model import Model
from headscope.model.examples.averaging import Averages, Measured, Shard
from headscope.model.examples.batches import ExampleBatch, batches_of, each_reported, encode_all
from headscope.model.examples.example import Example
from headscope.model.examples.job import Job
from headscope.model.examples.request import GPT2, TWO_EXAMPLES, MeansRequest
from headscope.model.examples.results import Grid, GridResult
from headscope.model.residual.contributions import DIRECT_EFFECTS_NOTE
from headscope.model.residual.writers import GRADIENT_PASS, Writers, kinds_in
from headscope.model.running.editing import require_qkv
from headscope.model.running.measure import require_choices


class MeanContributions(GridResult):
    """The grid has each layer's heads, and then its feed-forward layer. The fields below are means too."""

    experiment: Literal["contributions"] = "contributions"
    heads: Grid
    mlps: list[float | None]
    embedding: float
    rest: float
    total: float


@analysis(
    "examples/contributions",
    example={"model": GPT2, "examples": TWO_EXAMPLES},
    cost=lambda shape, request: request.cost(shape, 3, **request.cells(2 * shape.heads(None))),
)
def contributions(request: MeansRequest, session: Session) -> MeanContributions:
    """What each head and feed-forward layer adds directly to the answer's lead, as a mean over examples."""
    return contributions_of(Job.of(request, session), request)


def contributions_of(job: Job, request: MeansRequest) -> MeanContributions:
    require_qkv(model := job.model)
    require_choices(model)
    averages = Averages.of(
        job, request, job.map(partial(_shard, request.without_examples()), "Splitting the answers")
    )
    heads = [
        f"{'cross ' * (kind == 'cross')}{head}"
        for kind in kinds_in(model, model.last_stack)
        for head in range(model.kinds[kind].heads)
    ]
    quantity = "Direct contribution to the logit difference"
    fields = averages.fields(model.last_stack, quantity, [DIRECT_EFFECTS_NOTE], "Part", [*heads, "MLP"])
    return MeanContributions(
        **fields,
        **{name: each.mean for name, each in fields["overall"].items()},
        quantity=quantity,
        heads=[layer[:-1] for layer in fields["mean"]],
        mlps=[layer[-1] for layer in fields["mean"]],
    )


def _shard(request: MeansRequest, model: Model, examples: list[Example]) -> Shard:
    items, skipped = encode_all(
        model, examples, request, lambda item: item.measured_by("logit_difference", needs_rival=False)
    )
    return [each for batch in each_reported(batches_of(items, request), _batch) for each in batch], skipped


def _batch(batch: ExampleBatch) -> list[Measured]:
    model, replay, rows = batch.items[0].model, batch.text, range(len(batch.items))
    if model.task == "next_token":
        # Only what is written at the last token reaches the answer directly.
        replay.cache_prefix(batch.items[0].position)
    writers = Writers(model)
    with writers.linearised:
        given = replay.run(writers.hooks(model.last_stack), **GRADIENT_PASS).logits
    assert given is not None
    with torch.enable_grad():
        logits, answers = given.flatten(1), torch.tensor([each.answer for each in batch.items])
        others = logits.detach().scatter(1, answers, -torch.inf).argmax(1).tolist()
        rivals = [
            item.rival[0] if item.rival else other for item, other in zip(batch.items, others, strict=True)
        ]
        leads = logits[rows, answers[:, 0]] - logits[rows, rivals]
        parts = writers.parts(leads, model.last_stack)
    grids = torch.cat([parts.heads, parts.mlps[..., None]], -1)
    return [
        Measured(
            item.example, grid, {"total": lead, "embedding": first, "rest": lead - first - float(grid.sum())}
        )
        for item, grid, lead, first in zip(
            batch.items, grids, leads.tolist(), parts.embedding.tolist(), strict=True
        )
    ]
