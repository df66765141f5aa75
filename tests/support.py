"""What many tests share."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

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
def serving(*options, env=None, command=HEADSCOPE, cwd=None, log=None):
    """A real `headscope serve` on a free loopback port. Its stderr goes to `log`, if given."""
    with Path(log or os.devnull).open("w") as errors:
        process = subprocess.Popen(
            [command, "serve", "--port", "0", *options],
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
