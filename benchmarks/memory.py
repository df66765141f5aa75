"""The memory that the server reserves for a job, against the most that its process then grows. It needs Linux."""

import asyncio
from pathlib import Path

from benchmarks.common import GPT2, fresh_text, table
from benchmarks.crowd import indirect_objects, picture
from headscope.app.engine import Engine
from headscope.app.http.memory import release_free_memory, tune_allocator
from headscope.app.settings import Settings
from headscope.model.analysis.registry import find
from headscope.model.core.media import Media
from tests.overload import VIT
from tests.support import SENTIMENT, SMOL

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
ANSWERS = {"answer": "the", "rival": "a"}


def jobs(engine):
    """Each call's last job is measured, or with `run` the one that makes the Trace."""
    long, pairs = {"model": GPT2, "text": fresh_text(1000)}, {"model": GPT2, "examples": indirect_objects(24)}
    late = [
        {"text": f"Mary {text}", "corrupted_text": f"John {text}", **ANSWERS} for text in [fresh_text(300)]
    ]
    engine.uploads.add(large := Media.of(picture(8000, "PNG")))
    question = {"text": fresh_text(2000, SMOL), "question": "Who?", "answer": "Guido", "chat": True}
    yield "GPT-2, 1,000 tokens: the run", "run", long
    yield "Its whole map as CSV", "attention", long | {"format": "csv"}
    yield "A score's sources", "score", long | {"layer": 11, "query": 900, "key": 3}
    yield "A gradient", "activations", long | {"point": "residual", "layer": 1, **ANSWERS}
    yield "An attribution", "attribute", long | {"deletions": 2}
    yield "A circuit on 24 short pairs", "circuit", pairs | {"check": False}
    yield "A circuit on a pair of 300 tokens", "circuit", pairs | {"examples": late, "check": False}
    yield "A sweep over 8 short pairs", "sweep", pairs | {"examples": indirect_objects(8)}
    yield "DistilBERT, an attribution of 60 tokens", "attribute", {"model": SENTIMENT, "text": fresh_text(60)}
    yield "SmolLM2, a question on 2,000 tokens", "long/read", {"model": SMOL, **question}
    yield "ViT, 64 megapixels: the run", "run", {"model": VIT, "media": large.id}
    yield "Its attribution", "attribute", {"model": VIT, "media": large.id, "deletions": 1}
    looking = {"model": SMOLVLM, "media": "cat", "text": "What is this?", "chat": True, "max_new_tokens": 4}
    yield "SmolVLM, a question on a picture: the run", "run", looking
    yield "Its attribution", "attribute", looking | {"deletions": 1}


def resident(name):
    return int(Path("/proc/self/status").read_text().split(name)[1].split()[0]) << 10


async def measure():
    engine, measured, rows = Engine(Settings()), [], []
    schedule = engine.scheduler.run

    async def watched(work, cost=None, **options):
        release_free_memory()
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, result = resident("VmRSS:"), await schedule(work, cost, **options)
        measured.append((cost.memory if cost else 0, resident("VmHWM:") - before))
        return result

    engine.scheduler.run = watched
    for title, name, fields in jobs(engine):
        analysis = find(name).for_fields(fields)
        await engine.call(analysis, analysis.body(**fields))
        reserved, peak = measured[-2 if name == "run" else -1]
        rows.append([title, f"{reserved >> 20:,} MiB", f"{peak >> 20:,} MiB", f"{peak / reserved:.2f}"])
    return rows


def main():
    tune_allocator()
    table(["Job", "Reserved", "Peak", "Ratio"], asyncio.run(measure()))
