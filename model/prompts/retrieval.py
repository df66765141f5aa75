"""Find the passages nearest in meaning to a question."""

from itertools import groupby

import torch
from torch import Tensor

from headscope.model.loading.model import Model
from headscope.model.progress import step

RETRIEVER = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_TOKENS = 4096


@torch.inference_mode()
def embed(model: Model, texts: list[str]) -> Tensor:
    """Unit vectors: each text's mean token. Texts of equal length share a batch, so nothing is padded."""
    encoded = ([piece.id for piece in model.tokenizer.encode(text)[0][0].pieces] for text in texts)
    ids = [
        each[:-1][: model.limit - 1] + each[-1:] for each in encoded
    ]  # a long passage is judged by its start
    vectors: dict[int, Tensor] = {}
    for length, group in groupby(
        sorted(range(len(ids)), key=lambda i: len(ids[i])), key=lambda i: len(ids[i])
    ):
        for batch in torch.tensor(list(group)).split(max(1, BATCH_TOKENS // length)):
            with step("Retrieving passages", len(vectors), len(texts)):
                hidden = model.encode(torch.tensor([ids[i] for i in batch]), model.tap(keep=False))
            vectors |= dict(zip(batch.tolist(), hidden.mean(1).cpu(), strict=True))
    return torch.nn.functional.normalize(torch.stack([vectors[i] for i in range(len(texts))]))


def nearest(model: Model, question: str, passages: list[str], count: int) -> list[int]:
    """Their indices, the nearest first."""
    vectors = embed(model, [question, *passages])
    return (vectors[1:] @ vectors[0]).topk(min(count, len(passages))).indices.tolist()
