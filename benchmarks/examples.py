"""Circuits against published results and stock passes, and patching many prompts against TransformerLens."""

import subprocess
from functools import partial
from itertools import count
from statistics import median

import numpy as np
import torch
from transformers import AutoModelForCausalLM

import headscope
from benchmarks.common import GPT2, browser_page, peers, seconds, server, table, timed, tokenizer, until_drawn
from headscope.model.examples.templates import Template, shipped
from tests.support import HEADSCOPE

PUBLISHED = ["9.9", "9.6", "10.0", "10.7", "11.10", "7.3", "7.9", "8.6", "8.10", "5.5"]  # Wang et al. 2022
FIELDS = ("text", "corrupted_text", "answer", "rival")
_seeds = count(100)


def examples(many, toml=None):
    """Indirect objects, with other draws than the set's own."""
    template = Template.parse(toml or shipped("indirect-objects"), "").replace(count=many, seed=next(_seeds))
    outcomes = headscope.preview(list(template.examples()), GPT2).outcomes
    return [each.example.model_dump(include={*FIELDS}) for each in outcomes]


def faithfulness():
    swapped = shipped("indirect-objects")
    third = swapped.replace("{place}, {name} ", "{place}, {name3} ")
    for name, toml in (("The other name is repeated", swapped), ("A third name takes its place", third)):
        circuit = headscope.circuit(examples(100, toml), GPT2, size=1000)
        stages = {each.size: each for each in circuit.stages}
        kept = (stages[size].kept for size in (100, 200, 400, 1000))
        found = sum(head in stages[400].places for head in PUBLISHED)
        yield (
            name,
            *(f"{each.mean:.0%} ({each.low:.0%} to {each.high:.0%})" for each in kept),
            f"{found} of 10",
        )


def speed():
    stock, pairs = AutoModelForCausalLM.from_pretrained(GPT2), examples(20)
    ids = tokenizer(GPT2)(pairs[0]["text"], return_tensors="pt").input_ids
    with torch.no_grad():
        one = median(timed(stock, ids) for _ in range(21))
    own = median(timed(partial(headscope.circuit, check=False), pairs, GPT2) for _ in range(3))
    yield "Edge scores for 20 pairs, against 100 stock passes over one text", own, 100 * one
    with peers(older_lens=True) as ask:
        rows = [[each[name] for name in FIELDS] for each in pairs]
        assert ask("edge_scores", rows[:2]) == 32_491
        yield "The same, against auto-circuit", own, timed(ask, "edge_scores", rows)
    with peers() as ask:
        ask("warm")
        prompts, effects = examples(30), []
        theirs = timed(
            lambda: effects.append(ask("patch_all", [[each[name] for name in FIELDS] for each in prompts]))
        )
    own = median(timed(lambda: effects.append(headscope.sweep(prompts, GPT2).mean)) for _ in range(3))
    np.testing.assert_allclose(effects[0], effects[1], atol=1e-3)
    yield "Patching all heads over 30 prompts, against TransformerLens (same values)", own, theirs


def interfaces():
    with server() as api, browser_page() as page:
        api("run", model=GPT2, text="Hello")

        def in_page(name, many):
            page.goto(f"{api.url}/corpus#tab={name}&source=pronouns&count={many}")
            until_drawn(page, "")
            page.wait_for_selector("main[aria-busy=false]", timeout=600_000)
            return until_drawn(page, 'document.querySelector(".options .primary").click()')

        def by_rest(name, many):
            made = api("examples/read", set="pronouns", count=many).json()["examples"]
            return timed(partial(api, name, model=GPT2, examples=made, **options.get(name, {})))

        def in_python(name, many):
            return timed(
                partial(getattr(headscope, name), "pronouns", GPT2, count=many, **options.get(name, {}))
            )

        def by_command(name, many):
            more = [f"--{field}={value}" for field, value in options.get(name, {}).items()]
            command = [HEADSCOPE, "experiment", name, "pronouns", "-m", GPT2, f"--count={many}", *more]
            return timed(partial(subprocess.run, command, check=True, capture_output=True))

        options = {"heads": {"key": "referent"}, "circuit": {"size": 1000}}
        for name in ("sweep", "contributions", "heads", "circuit"):
            ways = (by_rest, in_page, in_python, by_command)
            yield name, *(" → ".join(seconds(way(name, many)) for many in (10, 100)) for way in ways)


def main():
    table(
        ["In the contrast", "100 edges", "200", "400", "1,000", "Published heads among 400"], faithfulness()
    )
    rows = ((job, seconds(own), seconds(other), f"{other / own:.1f}×") for job, own, other in speed())
    table(["Job", "Headscope", "Other", "Ratio"], rows)
    table(["10 → 100 examples", "REST", "Page", "Python", "Command line"], interfaces())
