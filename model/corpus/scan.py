"""Measure every head's roles on each text of a corpus, keeping only sums and the strongest examples."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

import torch
from torch import Tensor

from headscope.model.analysis.cost import CHARACTERS_PER_TOKEN, Cost, Shape
from headscope.model.analysis.heads import Metric, role_pattern
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.catalogue import DEFAULT_MODEL
from headscope.model.core.inputs import Input, ModelName
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Site
from headscope.model.core.records import Record
from headscope.model.core.trace import require_even_heads
from headscope.model.corpus.notices import Notice, Notices
from headscope.model.corpus.preview import CorpusRequest
from headscope.model.corpus.shards import ThisProcess, Workers, shards
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.progress import step
from headscope.model.running.batching import BATCH_TOKENS, similar_lengths
from headscope.model.running.prompt import prepare
from headscope.model.running.runner import Runner
from headscope.model.schema import Kind, Result
from headscope.model.tables.table import Row

SHARD_ROWS = 512
EXAMPLES = 5
METRICS: tuple[Metric, ...] = get_args(Metric)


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
    notes: list[str] = []
    """Where another reading of the file would fit too."""


@dataclass
class ScanTotals:
    """What a shard adds to a scan. Its size does not grow with the number of rows."""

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


class ScanRequest(CorpusRequest):
    model: ModelName = DEFAULT_MODEL


def _cost(shape: Shape, request: ScanRequest) -> Cost:
    lengths = [len(row.text) for row in request.table().rows()]
    batches = sum(lengths) / CHARACTERS_PER_TOKEN / BATCH_TOKENS
    amounts = {"scan_rows": float(len(lengths)), "scan_characters": sum(lengths)}
    return shape.passes(batches, BATCH_TOKENS) + Cost(amounts=amounts)


@analysis("scan", example={"text": "The dog saw the cat.\nBirds sing."}, cost=_cost)
def scan(request: ScanRequest, session: Session) -> Scan:
    """Every head's roles over a corpus, with its strongest examples."""
    table = request.table()
    deque(table.rows(), 0)  # a fault late in the file is found before the long work
    return scan_rows(ThisProcess(session.model(request.model)), table.rows(), table.notes)


def scan_rows(workers: Workers, rows: Iterable[Row], notes: Iterable[str] = ()) -> Scan:
    result = finish(workers.map(scan_shard, shards(rows, SHARD_ROWS), "Scanning"))
    return result.model_copy(update={"notes": list(notes)})


@torch.inference_mode()
def scan_shard(model: Model, rows: list[Row]) -> ScanTotals:
    kind = next(iter(model.kinds))
    if kind == "cross" or model.reads != "text":
        raise UnsupportedError(
            f"{model.name} has no self-attention over text to scan. Choose a text transformer."
        )
    require_even_heads(model)
    texts: list[tuple[int, list[int]]] = []
    skipped, cut = [], []
    for index, (line, text, problem, _) in enumerate(rows):
        try:
            prompt = None if problem else prepare(model, Input(text=text, truncate=True))
        except InputError:
            prompt, problem = None, "holds nothing that the model can read"
        if prompt is None:
            skipped.append(Notice(line=line, reason=problem or ""))
            continue
        cut += [Notice(line=line, reason=f"was cut to {len(prompt.ids):,} tokens")] * prompt.cut
        texts.append((index, prompt.ids))

    size, done = model.kinds[kind], 0
    scores = torch.full((len(METRICS), size.layers, size.heads, len(rows)), torch.nan)
    for batch in similar_lengths(model, [len(ids) for _, ids in texts]):
        indices, ids = zip(*(texts[each] for each in batch), strict=True)
        with step("Scanning", done, 0):
            scores[..., list(indices)] = _measure(model, kind, Batch.of(ids, model.padding_id))
        done += len(ids)

    lines = torch.tensor([row.line for row in rows]).expand_as(scores)
    totals = ScanTotals(
        model.name, kind, scores.double().nansum(-1), (~scores[:, 0, 0].isnan()).sum(-1), scores, lines
    )
    totals.keep_best(scores.nan_to_num(-1).round(decimals=4), lines, {row.line: row.text for row in rows})
    totals.rows = len(rows) - len(skipped)
    totals.skipped, totals.cut = Notices.of(skipped), Notices.of(cut)
    return totals


def _measure(model: Model, kind: Kind, batch: Batch) -> Tensor:
    """`[metric, layer, head, text]`, NaN where a text cannot show a role."""
    ids = batch.source
    real = torch.ones_like(ids, dtype=torch.bool) if batch.real is None else batch.real
    special = torch.tensor([[model.tokenizer.is_special(id) for id in text] for text in ids.tolist()])
    patterns = [role_pattern(metric, ids, special) for metric in METRICS]
    entropy, size, rows = METRICS.index("entropy"), model.kinds[kind], torch.arange(ids.shape[1])
    sums, counts = (
        torch.zeros(size.layers, len(ids), size.heads, len(METRICS)),
        torch.zeros(len(ids), len(METRICS)),
    )
    always = torch.tensor([metric == "distance" for metric in METRICS])  # even where a row can only reach 0
    known: dict[int, Tensor] = {}  # the last block's patterns, which a short text reuses in every layer

    def observe(site: Site, record: Record) -> None:
        for block in record.blocks(rows, len(ids) * size.heads):
            if (first := int(block[0])) not in known:
                known.clear()
                known[first] = torch.stack([pattern(block[:, None]).float() for pattern in patterns], -1)
                known[first] *= (real[:, block, None] & real[:, None])[..., None]
            weights = record.weights(None, block).cpu().reshape(len(ids), size.heads, -1)
            scores = weights @ known[first].flatten(1, 2)
            entropy_terms = -weights * weights.clamp(min=1e-30).log()
            scores[..., entropy] = (entropy_terms @ known[first][..., entropy].flatten(1)[..., None])[..., 0]
            sums[site.layer] += scores
            if site.layer == size.attending()[0]:
                counts.add_((((known[first] > 0).any(2) | always) & real[:, block, None]).sum(1))

    Runner(model).run(batch, observer=observe, encoder_only=model.architecture != "decoder")
    return (sums / counts[:, None]).permute(3, 0, 2, 1)


def finish(shard_totals: Iterable[ScanTotals]) -> Scan:
    shard_totals = iter(shard_totals)
    total = next(shard_totals, None)
    for more in shard_totals:
        assert total is not None
        total.add(more)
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
                list(map(examples, *layer, strict=True))
                for layer in zip(lines.tolist(), best.tolist(), strict=True)
            ],
        )
        for metric, count, sums, lines, best in zip(
            METRICS, total.counts.tolist(), total.sums, total.lines, total.best, strict=True
        )
        if count
    }
    texts = {str(line): text for line, text in total.texts.items() if text}
    return Scan(
        model=total.model,
        kind=total.kind,
        rows=total.rows,
        roles=roles,
        texts=texts,
        skipped=total.skipped,
        cut=total.cut,
    )
