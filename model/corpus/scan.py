"""Measure every head's roles on each text of a corpus, keeping only sums and the strongest examples."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, Self, get_args

import torch
from torch import Tensor

from headscope.model.analysis.heads import Metric, role_pattern
from headscope.model.core.records import Record
from headscope.model.core.tap import Site
from headscope.model.corpus.readers import Row
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.loading.model import Model
from headscope.model.progress import step
from headscope.model.running.inputs import MAX_CHARACTERS, Input
from headscope.model.running.prompt import prepare
from headscope.model.schema import Kind, Result

SHARD_ROWS = 512
BATCH_TOKENS = 1024
EXAMPLES = 5
MOST_NAMED = 100  # of the rows skipped, and of those cut
METRICS: tuple[Metric, ...] = get_args(Metric)


class Notice(Result):
    line: int
    reason: str


class Notices(Result):
    count: int = 0
    first: list[Notice] = []
    """Up to a hundred of them."""

    def plus(self, other: "Notices") -> "Notices":
        return Notices(count=self.count + other.count, first=[*self.first, *other.first][:MOST_NAMED])


class Role(Result):
    rows: int
    """The texts that it could be measured on."""
    scores: list[list[float]]
    """`[layer][head]`: the mean over those texts."""
    examples: list[list[list[tuple[int, float]]]]
    """`[layer][head]`: the line and the score of the strongest texts."""


class Scan(Result):
    format: Literal["headscope-scan"] = "headscope-scan"
    version: Literal[1] = 1
    model: str
    kind: Kind
    rows: int
    roles: dict[Metric, Role]
    texts: dict[str, str]
    """The examples, by line."""
    skipped: Notices
    cut: Notices


@dataclass
class Tally:
    """What a shard adds to a scan. Its size does not depend on how many rows it stands for."""

    model: str
    kind: Kind
    sums: Tensor  # [metric, layer, head]
    counts: Tensor  # [metric]
    best: Tensor  # [metric, layer, head, example]
    lines: Tensor
    texts: dict[int, str] = field(default_factory=dict)
    rows: int = 0
    skipped: Notices = field(default_factory=Notices)
    cut: Notices = field(default_factory=Notices)

    def add(self, other: Self) -> None:
        self.sums, self.counts, self.rows = (
            self.sums + other.sums,
            self.counts + other.counts,
            self.rows + other.rows,
        )
        self.skipped, self.cut = self.skipped.plus(other.skipped), self.cut.plus(other.cut)
        self.keep_best(
            torch.cat([self.best, other.best], -1),
            torch.cat([self.lines, other.lines], -1),
            self.texts | other.texts,
        )

    def keep_best(self, scores: Tensor, lines: Tensor, texts: dict[int, str]) -> None:
        order = scores.argsort(dim=-1, descending=True, stable=True)[..., :EXAMPLES]
        self.best, self.lines = scores.gather(-1, order), lines.gather(-1, order)
        self.texts = {line: texts[line] for line in self.lines.unique().tolist()}


def shards(rows: Iterable[Row]) -> Iterator[list[Row]]:
    rows = iter(rows)
    while shard := list(islice(rows, SHARD_ROWS)):
        yield shard


def scan_rows(model: Model, rows: Iterable[Row]) -> Scan:
    def tallies() -> Iterator[Tally]:
        for index, shard in enumerate(shards(rows)):
            yield scan_shard(model, shard, index * SHARD_ROWS)

    return finish(tallies())


@torch.inference_mode()
def scan_shard(model: Model, rows: list[Row], done: int = 0) -> Tally:
    kind = next(iter(model.kinds))
    if kind == "cross" or model.reads != "text":
        raise UnsupportedError(
            f"{model.name} has no self-attention over text to scan. Choose a text transformer."
        )
    by_length: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)  # equal lengths need no padding
    skipped, cut = [], []
    for index, (line, text, problem) in enumerate(rows):
        try:
            prompt = None if problem else prepare(model, Input(text=text[:MAX_CHARACTERS], truncate=True))
        except InputError:
            prompt, problem = None, "holds nothing that the model can read"
        if prompt is None:
            skipped.append(Notice(line=line, reason=problem or ""))
            continue
        cut += [Notice(line=line, reason=f"was cut to {len(prompt.ids):,} tokens")] * prompt.cut
        by_length[len(prompt.ids)].append((index, prompt.ids))

    size = model.kinds[kind]
    scores = torch.full((len(METRICS), size.layers, size.heads, len(rows)), torch.nan)
    for length, texts in by_length.items():
        batch = max(1, BATCH_TOKENS // length) if model.tapped else 1
        for first in range(0, len(texts), batch):
            indices, ids = zip(*texts[first : first + batch], strict=True)
            with step("Scanning", done, 0):
                scores[..., list(indices)] = _measure(model, kind, torch.tensor(ids))
            done += len(ids)

    lines = torch.tensor([row.line for row in rows]).expand_as(scores)
    tally = Tally(
        model.name, kind, scores.double().nansum(-1), (~scores[:, 0, 0].isnan()).sum(-1), scores, lines
    )
    tally.keep_best(scores.nan_to_num(-1), lines, {row.line: row.text for row in rows})
    tally.rows = len(rows) - len(skipped)
    tally.skipped, tally.cut = (
        Notices().plus(Notices(count=len(each), first=each)) for each in (skipped, cut)
    )
    return tally


def _measure(model: Model, kind: Kind, ids: Tensor) -> Tensor:
    """`[metric, layer, head, text]`, NaN where a text cannot show a role."""
    special = torch.tensor([[model.tokenizer.is_special(id) for id in text] for text in ids.tolist()])
    patterns = [role_pattern(metric, ids, special) for metric in METRICS]
    entropy, size, rows = METRICS.index("entropy"), model.kinds[kind], torch.arange(ids.shape[1])
    sums, counts = (
        torch.zeros(size.layers, len(ids), size.heads, len(METRICS)),
        torch.zeros(len(ids), len(METRICS)),
    )
    always = torch.tensor([metric == "distance" for metric in METRICS])  # even where a row can only reach 0
    known: dict[int, Tensor] = {}  # the patterns of the last block; a short text is one block in every layer

    def observe(site: Site, record: Record) -> None:
        for block in record.blocks(rows, len(ids) * size.heads):
            if (first := int(block[0])) not in known:
                known.clear()
                known[first] = torch.stack([pattern(block[:, None]).float() for pattern in patterns], -1)
            weights = record.weights(None, block).cpu().reshape(len(ids), size.heads, -1)
            scores = weights @ known[first].flatten(1, 2)
            scores[..., entropy] = -(weights * weights.clamp(min=1e-30).log()).sum(-1)
            sums[site.layer] += scores
            if site.layer == 0:
                counts.add_(((known[first] > 0).any(2) | always).sum(1))

    tap = model.tap(kind, keep=not model.tapped, observer=observe)
    if model.architecture == "decoder":
        model.forward(ids, tap, at=[])
    else:
        model.encode(ids, tap)
    for site, finished in tap.records.items():
        observe(site, finished)
    return (sums / counts[:, None]).permute(3, 0, 2, 1)


def finish(tallies: Iterable[Tally]) -> Scan:
    tallies = iter(tallies)
    total = next(tallies, None)
    for tally in tallies:
        assert total is not None
        total.add(tally)
    if total is None or not total.rows:
        why = f" Line {total.skipped.first[0].line} {total.skipped.first[0].reason}." if total else ""
        raise InputError(f"The corpus holds no text to scan.{why}")

    def examples(lines: list[int], scores: list[float]) -> list[tuple[int, float]]:
        return [(line, round(score, 4)) for line, score in zip(lines, scores, strict=True) if score >= 0]

    roles = {
        metric: Role(
            rows=count,
            scores=(sums / count).round(decimals=6).tolist(),
            examples=[
                list(map(examples, *layer)) for layer in zip(lines.tolist(), best.tolist(), strict=True)
            ],
        )
        for metric, count, sums, lines, best in zip(
            METRICS, total.counts.tolist(), total.sums, total.lines, total.best, strict=True
        )
        if count
    }
    texts = {str(line): text for line, text in total.texts.items()}
    return Scan(
        model=total.model,
        kind=total.kind,
        rows=total.rows,
        roles=roles,
        texts=texts,
        skipped=total.skipped,
        cut=total.cut,
    )
