"""Attribution against Captum, ContextCite's method and leave-one-out, all judged by real deletion."""

import time
from collections import defaultdict
from math import log
from statistics import mean, median

import headscope
from benchmarks.common import fresh_text, peers, seconds, server, table, timed
from benchmarks.why_texts import REVIEWS, questions
from tests.support import SENTIMENT, SMOL

VIT = "google/vit-base-patch16-224"


class Contest:
    """Each method's ranking of the same sources, and the time that it took."""

    def __init__(self):
        self.falls, self.times = defaultdict(list), defaultdict(list)

    def time(self, name, work, *arguments, **options):
        began = time.perf_counter()
        result = work(*arguments, **options)
        self.times[name].append(time.perf_counter() - began)
        return result

    def judge(self, rankings, falls):
        for name, scores in rankings.items():
            self.falls[name].append(falls(sorted(range(len(scores)), key=lambda index: -scores[index])))

    def rows(self):
        for name, falls in self.falls.items():
            took = seconds(median(self.times[name])) if name in self.times else "–"
            yield name, *(f"{mean(each):.3g}" for each in zip(*falls, strict=True)), took


def remembering(trace, **case):
    """The outcome's probability without a set of sources. Methods often agree on the set."""
    known = {}

    def probability(sources):
        if (key := tuple(sorted(sources))) not in known:
            known[key] = trace.without(sources=key, **case).probability
        return known[key]

    return probability


def ours(contest, text, model, **case):
    """Both times include the first run of the text."""
    estimate = contest.time(
        "Headscope, gates alone", lambda: headscope.run(text, model).attribute(deletions=0, **case)
    )
    result = contest.time("Headscope", lambda: headscope.run(text, model).attribute(**case))
    rankings = {"Headscope": result.scores.tolist(), "Headscope, gates alone": estimate.scores.tolist()}
    return result, rankings | {"Mean attention": [source.attention for source in result.sources]}


def words(ask, contest, text):
    result, rankings = ours(contest, text, SENTIMENT)
    without, count = remembering(headscope.run(text, SENTIMENT)), len(result.sources)
    tokens = contest.time("Captum", ask, "integrated_gradients", SENTIMENT, text)
    rankings["Captum"] = [
        sum(x for at, x in tokens if each.start <= at < each.end) for each in result.sources
    ]
    rankings["Leave one out"] = [-each.probability_without for each in result.sources]
    sizes = [max(1, round(count * tenths / 10)) for tenths in range(1, 6)]
    contest.judge(
        rankings, lambda order: [mean(result.probability - without(order[:size]) for size in sizes)]
    )


def passages(ask, contest, document, ending, answer):
    case = {"unit": "sentence", "within": (0, len(document)), "answer": answer}
    result, rankings = ours(contest, document + ending, SMOL, **case)
    trace, sentences = headscope.run(document + ending, SMOL), [each.label for each in result.sources]
    rankings["ContextCite"] = contest.time(
        "ContextCite", ask, "context_cite", SMOL, sentences, ending, answer
    )
    every = trace.attribute(deletions=len(sentences), **case)
    rankings["Leave one out"] = [-each.probability_without for each in every.sources]
    without = remembering(trace, **case)
    contest.judge(
        rankings, lambda order: [log(result.probability / without(order[:size])) for size in (1, 3)]
    )


def picture(contest, path):
    trace = headscope.run(model=VIT, media=path)
    result, without = contest.time("Headscope", trace.attribute), remembering(trace)
    rankings = {
        "Headscope": result.scores.tolist(),
        "Rollout": trace.attention(11, rollout=True)[0, 1:].tolist(),
    }
    contest.judge(
        rankings, lambda order: [mean(result.probability - without(order[:size]) for size in (20, 40, 80))]
    )


def long_input():
    asked = {"model": SMOL, "text": fresh_text(8000, SMOL)}
    with server() as api:
        api("run", model=SMOL, text="Hello")
        forward = timed(lambda: api("attention", **asked, rows=[0, 1]))
        scores = timed(lambda: api("attribute", **asked, deletions=0))
        yield "One forward pass", seconds(forward)
        yield "The scores of every sentence, after it", f"{seconds(scores)} ({scores / forward:.1f} passes)"
        yield "Server's peak", f"{api.peak_gib():.2f} GiB"


def main():
    with peers() as ask:
        ask("integrated_gradients", SENTIMENT, "To warm up.")
        headscope.run("To warm up.", SENTIMENT).attribute()
        contest = Contest()
        for text in REVIEWS:
            words(ask, contest, text)
        table(["Words", "Fall in probability", "Time"], contest.rows())
        contest = Contest()
        for question in questions():
            passages(ask, contest, *question)
        table(["Sentences", "Fall in log-probability, top 1", "Top 3", "Time"], contest.rows())
        contest = Contest()
        for path in ask("photographs"):
            picture(contest, path)
        table(["Patches", "Fall in probability", "Time"], contest.rows())
    table(["8,000 tokens", ""], long_input())
