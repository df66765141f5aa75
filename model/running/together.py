"""Run many short texts at once. A short pass mostly waits for the weights to come from memory."""

from collections import defaultdict
from dataclasses import replace

import torch

from headscope.model.core.records import DotProduct, Record
from headscope.model.core.tap import Site
from headscope.model.core.trace import Trace
from headscope.model.errors import HeadscopeError
from headscope.model.loading.model import Model
from headscope.model.running.inputs import Input
from headscope.model.running.predict import conclude, positions_read
from headscope.model.running.prompt import Prompt, prepare
from headscope.model.running.run import by_kind, run
from headscope.model.text.tokens import read

MAX_CHARACTERS = 200


def can_share_a_batch(model: Model, input: Input) -> bool:
    plain = input.model_dump(exclude_defaults=True).keys() <= {"model", "text", "truncate"}
    suits = model.tapped and not (model.sensitive or model.built_in) and model.architecture != "seq2seq"
    return plain and suits and len(input.text) <= MAX_CHARACTERS


@torch.inference_mode()
def run_together(model: Model, inputs: list[Input]) -> list[Trace | HeadscopeError]:
    """What `run` gives or raises for each. Texts of equal length share a batch, so nothing is padded."""
    results: dict[int, Trace | HeadscopeError] = {}
    groups: dict[tuple[int, ...], dict[int, Prompt]] = defaultdict(dict)
    for index, input in enumerate(inputs):
        try:
            prompt = prepare(model, input)
            groups[len(prompt.ids), *positions_read(model, prompt.ids)][index] = prompt
        except HeadscopeError as error:
            results[index] = error
    for prompts in groups.values():
        alone = [run(model, inputs[index]) for index in prompts] if len(prompts) == 1 else None
        results |= zip(prompts, alone or _run_batch(model, list(prompts.values())), strict=True)
    return [results[index] for index in range(len(inputs))]


def _run_batch(model: Model, prompts: list[Prompt]) -> list[Trace]:
    records: list[dict[Site, Record]] = [{} for _ in prompts]

    def keep(site: Site, record: Record) -> None:
        assert isinstance(record, DotProduct)
        for item, own in enumerate(records):  # copies, so that each Trace can leave the cache by itself
            q, k, v = (
                x[item].clone(memory_format=torch.contiguous_format).cpu()
                for x in (record.q, record.k, record.v)
            )
            own[site] = replace(record, q=q, k=k, v=v)

    tap, ids = model.tap(keep=False, observer=keep), torch.tensor([prompt.ids for prompt in prompts])
    segments = prompts[0].segments if model.architecture == "encoder" else None
    at = positions_read(model, prompts[0].ids)
    logits, hidden = model.forward(
        ids, tap, at=at, segments=None if segments is None else segments.expand_as(ids)
    )
    return [
        Trace(
            model=model.name,
            source=(source := read(prompt.strands)),
            target=None,
            records=by_kind(model, records[item]),
            positions={tap.kinds[0]: {name: table.clone() for name, table in tap.positions.items()}},
            hidden=None if hidden is None else hidden[item].cpu().clone(),
            prediction=conclude(model, source, None if logits is None else logits[item], None),
            notes=prompt.notes,
        )
        for item, prompt in enumerate(prompts)
    ]
