"""What a prompt costs as it grows, with attention told apart from the rest."""

from time import perf_counter

from headscope.model.analysis.cost import Cost
from headscope.model.analysis.registry import analysis
from headscope.model.analysis.session import Session
from headscope.model.catalogue import TROPHY
from headscope.model.core.edits import Block, Edit
from headscope.model.core.inputs import Input
from headscope.model.core.model import Model
from headscope.model.long_context.question import DEFAULT_READER, first_tokens
from headscope.model.progress import report, step
from headscope.model.running.editing import require_qkv
from headscope.model.running.prompt import prepare
from headscope.model.running.run import run
from headscope.model.schema import Result
from headscope.model.text.passages import tidy

EIGHTHS = (1, 2, 4, 6, 8)  # of the text


class Timing(Result):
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
    lengths: list[Timing]


@analysis(
    "long/cost",
    example={"model": DEFAULT_READER, "text": TROPHY},
    cost=lambda shape, _: Cost(shape.passes(9).seconds),
)
def measure_cost(request: Input, session: Session) -> Costs:
    """Time and memory for growing parts of the text, measured on this machine now."""
    require_qkv(model := session.model(request.model))
    text = tidy(request.text)
    new = 1 if model.architecture == "seq2seq" else None
    input = request.only_input().replace(text=text, max_new_tokens=new, target=None, output_ids=None)
    longest = len(prepare(model, input).ids)
    counts = sorted({max(2, longest * eighths // 8) for eighths in EIGHTHS})
    template = longest - len(prepare(model, input.replace(chat=False)).ids)
    lengths: list[Timing] = []
    for count in counts:
        with step("Timing", len(lengths), len(counts)):
            shorter = input.replace(text=first_tokens(model, text, max(1, count - template)))
            shorter = shorter.replace(edits=_within(input.edits, len(prepare(model, shorter).ids)))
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


def _time(model: Model, input: Input) -> Timing:
    began = perf_counter()
    trace = run(model, input)
    total, began = perf_counter() - began, perf_counter()
    # The same attention calls on the same tensors, now on their own.
    for layer in model.kinds[trace.kind(None)].attending():
        report("Timing")
        trace.dot_product(None, layer).output(exact=model.sensitive)
    attention, tokens = perf_counter() - began, len(trace.source.tokens)
    return Timing(
        tokens=tokens,
        attention_seconds=attention,
        other_seconds=max(0.0, total - attention),
        trace_bytes=trace.nbytes,
        weights_bytes=4 * tokens**2 * sum(record.heads for record in trace.layers()),
    )
