"""What a prompt costs as it grows, with attention told apart from the rest."""

from time import perf_counter

import torch

from headscope.model.core.edits import Block, Edit
from headscope.model.loading.model import Model
from headscope.model.progress import report, step
from headscope.model.prompts.passages import tidy
from headscope.model.prompts.question import first_tokens
from headscope.model.running.editing import require_tap
from headscope.model.running.inputs import Input
from headscope.model.running.prompt import prepare
from headscope.model.running.run import run
from headscope.model.schema import Result

EIGHTHS = (1, 2, 4, 6, 8)  # of the text


class Cost(Result):
    tokens: int
    attention_seconds: float
    """Scores, softmax and weighted values: the part that grows with the square of the length."""
    other_seconds: float
    """Projections, feed-forward layers and the rest, which grow in step with it."""
    trace_bytes: int
    """What the run keeps: queries, keys and values, in step with the length."""
    weights_bytes: int
    """Calculated, never allocated: every weight of every head as float32, which grows with the square."""


class Costs(Result):
    lengths: list[Cost]


@torch.inference_mode()
def measure_cost(model: Model, input: Input) -> Costs:
    require_tap(model)
    text = tidy(input.text)
    new = 1 if model.architecture == "seq2seq" else None
    input = input.only_input().but(text=text, max_new_tokens=new, target=None, output_ids=None)
    longest = len(prepare(model, input).ids)
    counts = sorted({max(2, longest * eighths // 8) for eighths in EIGHTHS})
    template = longest - len(prepare(model, input.but(chat=False)).ids)
    lengths: list[Cost] = []
    for count in counts:
        with step("Timing", len(lengths), len(counts)):
            shorter = input.but(text=first_tokens(model, text, max(1, count - template)))
            shorter = shorter.but(edits=_within(input.edits, len(prepare(model, shorter).ids)))
            # Short runs are noisy, and cheap to repeat.
            tries = [_time(model, shorter) for _ in range(3 if count <= 1024 else 1)]
        lengths.append(min(tries, key=lambda cost: cost.attention_seconds + cost.other_seconds))
        report("Timing", len(lengths), len(counts), lengths[-1])
    return Costs(lengths=lengths)


def _within(edits: tuple[Edit, ...], tokens: int) -> tuple[Edit, ...]:
    """A blocked link applies once the text is long enough to hold it."""
    return tuple(
        edit for edit in edits if not isinstance(edit, Block) or max(*edit.query, *edit.key) < tokens
    )


def _time(model: Model, input: Input) -> Cost:
    began = perf_counter()
    trace = run(model, input)
    total, began = perf_counter() - began, perf_counter()
    # The same attention calls on the same tensors, now on their own.
    for layer in range(len(trace.layers())):
        report("Timing")
        trace.dot_product(None, layer).output(exact=model.sensitive)
    attention, tokens = perf_counter() - began, len(trace.source.tokens)
    return Cost(
        tokens=tokens,
        attention_seconds=attention,
        other_seconds=max(0.0, total - attention),
        trace_bytes=trace.nbytes,
        weights_bytes=4 * tokens**2 * sum(record.heads for record in trace.layers()),
    )
