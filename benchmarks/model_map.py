"""The Model tab against the heatmap, and the lens and contributions against TransformerLens."""

from statistics import median

import torch

import headscope
from benchmarks.common import (
    GPT2,
    browser_page,
    fresh_text,
    go_to,
    peers,
    seconds,
    server,
    side_by_side,
    table,
)

ANSWERS = {"answer": " the", "rival": " a"}


def drawn():
    with server() as api, browser_page() as page:
        page.goto(f"{api.url}/#model={GPT2}&text=Hello+there&tab=model")
        page.wait_for_selector("main[aria-busy=false]", timeout=600_000)
        for tokens, repeats in ((13, 5), (64, 5), (256, 3), (1000, 1)):
            times = []
            for tab in ("heatmap", "model"):
                go_to(page, tab=tab, text="Hello there")
                times.append(median(go_to(page, text=fresh_text(tokens)) for _ in range(repeats)))
            yield tokens, *map(seconds, times), f"{times[1] / times[0]:.2f}×"


def ours(text):
    trace = headscope.run(text, GPT2)
    layers, split = trace.lens(answer=ANSWERS["answer"]).layers, trace.contributions(**ANSWERS)
    return [each.probability for each in layers], split.heads.flatten().tolist()


def against_transformer_lens():
    with peers() as ask:

        def theirs(text):
            return ask("lens_and_contributions", text, *ANSWERS.values())

        for tokens, repeats in ((14, 5), (128, 3), (512, 1)):
            own, other = side_by_side([ours, theirs], lambda tokens=tokens: fresh_text(tokens), repeats)
            text = fresh_text(tokens)
            found, wanted = (torch.tensor([*each[0], *each[1]]) for each in (ours(text), theirs(text)))
            yield (
                tokens,
                seconds(own),
                seconds(other),
                f"{other / own:.1f}×",
                f"{(found - wanted).abs().max():.0e}",
            )


def memory():
    asked = {"model": GPT2, "text": fresh_text(1000)}
    with server() as api:
        api("overview", **asked)
        yield "The run and its overview", f"{(first := api.peak_gib()):.2f} GiB"
        for path in ("routes", "lens", "contributions"):
            api(path, **asked)
        api("lens", **asked, rows=[986, 1000])
        api("score", **asked, layer=11)
        yield (
            "With routes, lens, contributions and a score",
            f"{api.peak_gib():.2f} GiB ({api.peak_gib() / first:.2f}×)",
        )


def main():
    table(["Tokens", "To the heatmap", "To the map", "Ratio"], drawn())
    table(
        ["Tokens", "Headscope", "TransformerLens", "Ratio", "Largest difference"], against_transformer_lens()
    )
    table(["Server's peak at 1,000 tokens", ""], memory())
