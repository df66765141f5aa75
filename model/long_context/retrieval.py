"""Find the passages nearest in meaning to a question."""

import torch
from torch import Tensor

from headscope.model.core.model import Batch, Model
from headscope.model.progress import step
from headscope.model.running.batching import similar_lengths
from headscope.model.running.runner import Runner

RETRIEVER = "sentence-transformers/all-MiniLM-L6-v2"


@torch.inference_mode()
def embed(model: Model, texts: list[str]) -> Tensor:
    """Each text's mean hidden state, as a unit vector."""
    encoded = ([piece.id for piece in model.tokenizer.encode(text)[0][0].pieces] for text in texts)
    # A long passage is cut to its start, and keeps its closing special token.
    ids = [each[:-1][: model.limit - 1] + each[-1:] for each in encoded]
    vectors: dict[int, Tensor] = {}
    for batch in similar_lengths(model, [len(each) for each in ids]):
        with step("Retrieving passages", len(vectors), len(texts)):
            hidden = (
                Runner(model)
                .run(Batch.of([ids[i] for i in batch], model.padding_id), encoder_only=True)
                .memory
            )
        assert hidden is not None
        vectors |= {i: row[: len(ids[i])].mean(0).cpu() for i, row in zip(batch, hidden, strict=True)}
    return torch.nn.functional.normalize(torch.stack([vectors[i] for i in range(len(texts))]))


def nearest(model: Model, question: str, passages: list[str], count: int) -> list[int]:
    """The indices of the nearest passages, the nearest first."""
    vectors = embed(model, [question, *passages])
    return (vectors[1:] @ vectors[0]).topk(min(count, len(passages))).indices.tolist()
