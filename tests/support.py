"""What many tests share."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

ROOT = Path(__file__).parent.parent
HEADSCOPE = str(Path(sys.executable).with_name("headscope"))

BERT = "google-bert/bert-base-uncased"
DISTILBERT = "distilbert/distilbert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"
MODERNBERT = "answerdotai/ModernBERT-base"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
PYTHIA = "EleutherAI/pythia-70m"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
T5 = "google-t5/t5-small"

TROPHY = "The trophy didn't fit in the suitcase because it was too big"
MARY = "When Mary and John went to the store, John gave a drink to"
MARY_TWICE = "When Mary and John went to the store, Mary gave a drink to"
MARKUP = "x<br>y costs $5-$9 </script> %{z} =1+1"
UNICODE = "naïve 猫 🦊\n\n  ok"


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    log: Path | None


@contextmanager
def serving(*options, env=None, command=HEADSCOPE, wrapper=(), cwd=None, log=None):
    """A real `headscope serve` on a free loopback port. Its stderr goes to `log`, if given."""
    with Path(log or os.devnull).open("w") as errors:
        process = subprocess.Popen(
            [*wrapper, command, "serve", "--port", "0", *options],
            stdout=subprocess.PIPE,
            stderr=errors if log else None,
            text=True,
            env=os.environ | (env or {}),
            cwd=cwd,
        )
    with process:
        try:
            line = process.stdout.readline()
            assert "http://" in line, "the server did not start"
            yield Server(line[line.index("http://") :].split()[0], process, log)
        finally:
            process.terminate()


def caller(client):
    """`api("run", text=…)` gives the JSON of a call, which must answer with `status`."""

    def api(path, status=200, **body):
        response = client.post(f"/api/v1/{path}", json=body)
        assert response.status_code == status, response.text[:500]
        return response.json()

    return api


def tiny_checkpoint(folder, family, **options):
    """A random two-layer model of a transformers class, saved with a tokenizer for the trophy sentence."""
    import torch
    import transformers

    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted({*TROPHY.lower().replace("'", " ' ").split()}),
    ]
    transformers.BertTokenizer(vocab={word: id for id, word in enumerate(words)}).save_pretrained(folder)
    network = getattr(transformers, family)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 32}
    ids = {"vocab_size": 64, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    torch.manual_seed(0)
    network(network.config_class(**sizes | ids | {"initializer_range": 0.3} | options)).save_pretrained(
        folder
    )
    return folder


def chromium():
    """The system's own, or None for Playwright's. The headless shell opens a page in half the time."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def metric(url, name):
    lines = httpx.get(f"{url}/metrics").text.splitlines()
    return float(next(line for line in lines if line.startswith(name)).split()[-1])
