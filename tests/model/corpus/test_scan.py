import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headscope
from headscope.model.corpus import scan
from headscope.model.corpus.shards import ThisProcess
from headscope.model.tables.table import Row
from support import DISTILBERT, TROPHY, tiny_checkpoint

TEXTS = [
    TROPHY,
    "The dog saw the dog.",
    "Birds sing.",
    "A cat ate a rat.",
    "Fish swim.",
    "one two one two one",
]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")
@pytest.mark.parametrize("own_scores", [False, True])
@pytest.mark.extended
def test_a_scan_is_the_mean_of_its_texts_however_it_is_sharded(monkeypatch, tmp_path, own_scores):
    model = tiny_checkpoint(tmp_path, "BloomForCausalLM") if own_scores else DISTILBERT
    monkeypatch.setattr(scan, "SHARD_ROWS", 4)
    monkeypatch.setattr(scan, "EXAMPLES", 2)
    result, traces = headscope.scan(TEXTS, model), [headscope.run(text, model) for text in TEXTS]
    assert set(result.roles) == set(scan.METRICS)
    for metric, role in result.roles.items():
        repeats = metric in ("induction", "duplicate_token")
        shown = {
            n: t
            for n, t in enumerate(traces, 1)
            if not repeats or len({k.id for k in t.tokens}) < len(t.tokens)
        }
        scores = {line: trace.heads(metric=metric).numpy() for line, trace in shown.items()}
        np.testing.assert_allclose(role.scores, np.mean(list(scores.values()), 0), atol=1e-4)
        assert [line for line, _ in role.examples[1][2]] == sorted(
            scores, key=lambda line: -scores[line][1, 2]
        )[:2]
    assert all(TEXTS[int(line) - 1] == text for line, text in result.texts.items())


def test_what_a_scan_keeps_does_not_grow_with_the_corpus(load):
    def kept(rows):
        texts = (
            Row(line, f"the trophy was too big {line}", None if line % 2 else "is odd")
            for line in range(rows)
        )
        result = scan.scan_rows(ThisProcess(load("tiny-encoder")), texts)
        return (
            len(result.roles["self"].examples[0][0]),
            len(result.skipped.first),
            len(result.texts) < 400,
            result.skipped.count,
        )

    assert (kept(600), kept(3000)) == ((5, 100, True, 300), (5, 100, True, 1500))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.extended
def test_a_cluster_gives_the_same_scan_after_losing_a_worker(monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(scan, "SHARD_ROWS", 16)
    words = TROPHY.split()
    texts = [" ".join(words[n % 5 : 5 + n % 7] + words[: n % 3]) or "it" for n in range(300)]
    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp"
    ) as cluster:
        command = [
            Path(sys.executable).with_name("dask"),
            "worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--nthreads",
            "1",
        ]
        options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [
            subprocess.Popen(
                command + options, stderr=subprocess.DEVNULL, env=os.environ | {"OMP_NUM_THREADS": "1"}
            )
            for _ in "ab"
        ]

        def rows():
            for number, text in enumerate(texts):
                if number == 150:
                    workers[0].kill()
                yield text

        try:
            with Client(cluster) as client:
                client.wait_for_workers(2, timeout=120)
            shared = headscope.scan(rows(), "tiny-encoder", scheduler=cluster.scheduler_address)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    alone = headscope.scan(texts, "tiny-encoder")
    assert (shared.rows, shared.texts) == (300, alone.texts)
    for metric, role in alone.roles.items():
        np.testing.assert_allclose(shared.roles[metric].scores, role.scores, atol=2e-6)
