"""The ways to a Trace: run a model, watch one, or bring the weights."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from headscope.api.trace import Run, Trace
from headscope.model.capture import traces
from headscope.model.capture.absent import Absent
from headscope.model.capture.watch import Watch
from headscope.model.core.trace import Trace as EngineTrace
from headscope.model.corpus.readers import Row, read_file
from headscope.model.corpus.scan import Scan, scan_rows
from headscope.model.errors import InputError
from headscope.model.loading.catalogue import DEFAULT_MODEL
from headscope.model.loading.model import Model
from headscope.model.media.files import Media
from headscope.model.running import run as running
from headscope.model.running.inputs import Input
from headscope.model.running.recent import recent_model


def run(
    text: str = "",
    model: str | Path | nn.Module = DEFAULT_MODEL,
    *,
    tokenizer: Any = None,
    media: str | Path | bytes | None = None,
    **options: Any,
) -> Trace:
    """Run a model on a text, or on the picture or clip in `media`.

    `model` is a catalogue or hub name, a folder, or a loaded Hugging Face model, which is left as it is.
    `options` are the REST API's input fields, such as `text_pair`, `max_new_tokens` and `edits`.
    """
    loaded = _model(model, tokenizer)
    file = (
        None if media is None else Media.of(media if isinstance(media, bytes) else Path(media).read_bytes())
    )
    input = Input(text=text, **options).holding(file)
    return Trace([Run(loaded, running.run(loaded, input), input)])


@contextmanager
def capture(
    module: nn.Module,
    *,
    tokenizer: Any = None,
    tokens: Sequence[Any] | None = None,
    target_tokens: Sequence[Any] | None = None,
) -> Iterator[Trace]:
    """Record the attention of the first forward pass that `module` makes inside the block.

    The Trace is ready after the block; `trace[i]` is item `i` of a batch. Label it with a Hugging Face
    `tokenizer`, or with `tokens` (a list of strings, or one such list for each item).
    """
    trace, watch = Trace([]), Watch(module)
    with watch.watching():
        yield trace
    name = getattr(module, "name_or_path", "") or type(module).__name__
    if not watch.passes:
        raise InputError(
            f"Nothing was captured: {name} was never called inside the block. "
            "Call it as module(x), not as module.forward(x)."
        )
    if watch.first is None:
        raise InputError(
            f"Nothing was captured: {name} called neither scaled_dot_product_attention, nor "
            "nn.MultiheadAttention, nor a softmax over [batch, head, query, key] in a module named like "
            "Attention. If it computes its weights another way, give them to headscope.from_weights."
        )
    notes = (f"The model was called {watch.passes} times; this is the first that attended.",) * (
        watch.passes > 1
    )

    def labels(item: int) -> traces.Labels:
        def of(ids: Tensor | None, count: int, target: bool) -> Sequence[object]:
            if given := (target_tokens if target else tokens):
                own = given if isinstance(given[0], str) else given[item]
                if len(own) != count:
                    raise InputError(
                        f"The model read {count} tokens and {len(own)} were named. Name each, padding too."
                    )
                return list(own)
            if ids is None:
                return range(count)
            return list(tokenizer.convert_ids_to_tokens(ids.tolist()) if tokenizer else ids.tolist())

        return of

    items = range(traces.batch_size(watch.first))
    trace._runs += [
        _unrunnable(traces.from_pass(name, watch.first, item, labels(item), notes)) for item in items
    ]


def from_weights(
    weights: Any,
    tokens: Sequence[str],
    *,
    target_tokens: Sequence[str] | None = None,
    name: str = "Your model",
) -> Trace:
    """A Trace from `outputs.attentions`, or from an array of `[layer, head, query, key]` or its last axes.

    With `target_tokens` the weights are cross-attention, from those to `tokens`.
    """
    return Trace([_unrunnable(traces.from_weights(weights, tokens, target_tokens, name))])


def scan(
    texts: str | Path | Iterable[str],
    model: str | Path = DEFAULT_MODEL,
    *,
    column: str | None = None,
    scheduler: str | None = None,
) -> Scan:
    """Every head's roles over a corpus: a file of lines, CSV or JSON Lines, or the texts themselves."""
    if isinstance(texts, str | Path):
        rows = read_file(Path(texts), column)
    else:
        rows = (Row(number, text) for number, text in enumerate(texts, 1))
    if scheduler is None:
        return scan_rows(recent_model(model), rows)
    from headscope.model.corpus.cluster import scan_on_cluster

    return scan_on_cluster(scheduler, model, rows)


def _model(model: str | Path | nn.Module, tokenizer: Any) -> Model:
    if not isinstance(model, nn.Module):
        return recent_model(model)
    from headscope.model.loading.load import adopt

    return adopt(model, tokenizer)


def _unrunnable(trace: EngineTrace) -> Run:
    return Run(Absent.behind(trace), trace, Input())
