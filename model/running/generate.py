"""Write one token at a time, reporting each as it comes."""

import time

import torch
from torch import Tensor

from headscope.model.core.inputs import Sampling
from headscope.model.core.predictions import Generation, Step
from headscope.model.progress import report, step
from headscope.model.running.languages import Opening
from headscope.model.running.predict import candidate, likeliest
from headscope.model.running.reader import Reader


def generate(
    reader: Reader, ids: list[int], limit: int, sampling: Sampling | None, began: float, forced: Opening = ()
) -> Generation:
    model, ids = reader.runner.model, list(ids)
    random = torch.Generator().manual_seed(sampling.seed if sampling else 0)
    steps: list[Step] = []
    unfinished: list[int] = []  # tokens that do not yet make a whole character
    while len(steps) < limit and not (steps and ids[-1] in model.end_ids):
        if steps:
            with step("Generating", len(steps), limit):
                logits = reader.read(ids, [len(ids) - 1])
        else:
            logits = reader.read(ids, [len(ids) - 1])
        if len(ids) <= len(forced):
            allowed = forced[len(ids) - 1]
            ids.append(allowed[int(logits[0, list(allowed)].argmax())])
        else:
            # One more of the picture's tokens would have no patch to stand for.
            banned = torch.tensor([] if model.picture_id is None else [model.picture_id], dtype=torch.long)
            ids.append(choose(logits[0].index_fill(0, banned, -torch.inf), sampling, random))

        unfinished.append(ids[-1])
        output = "" if model.tokenizer.is_special(ids[-1]) else model.tokenizer.decode(unfinished)
        if output.endswith("\ufffd") and len(unfinished) < 4:
            output = ""
        else:
            unfinished = []
        probabilities = logits[0].softmax(-1)
        steps.append(
            Step(
                chosen=candidate(model, probabilities, ids[-1]),
                alternatives=likeliest(model, probabilities),
                output=output,
                seconds=time.perf_counter() - began,
                cache_bytes=0 if reader.cache is None else model.cache_bytes(reader.cache),
            )
        )
        report("Generating", len(steps), limit, steps[-1])

    first, last = steps[0].seconds, steps[-1].seconds
    return Generation(
        steps=steps,
        text="".join(each.output for each in steps),
        finish="end" if ids[-1] in model.end_ids else "length",
        time_to_first_token=first,
        tokens_per_second=(len(steps) - 1) / (last - first) if len(steps) > 1 else None,
    )


def choose(logits: Tensor, sampling: Sampling | None, random: torch.Generator) -> int:
    if sampling is None or sampling.temperature < 1e-4:
        return int(logits.argmax())
    ranked, ids = logits.topk(min(sampling.top_k or len(logits), len(logits)))
    probabilities = (ranked.double() / sampling.temperature).softmax(0)
    held = probabilities.cumsum(0)
    kept = held[held - probabilities < sampling.top_p]
    # One uniform draw a step, so that a seed gives the same text on any device and torch version.
    drawn = torch.rand((), generator=random, dtype=torch.float64) * kept[-1]
    return int(ids[torch.searchsorted(kept, drawn)])
