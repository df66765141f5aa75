"""The ways to a Trace: run a model, watch one, or bring the weights."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import nn

from headscope.api.tables import refuse_options, table_of
from headscope.api.trace import Trace, from_files
from headscope.model.capture import weights as ready_made
from headscope.model.capture.captured import traces_of
from headscope.model.capture.module import Recording, from_module
from headscope.model.catalogue import DEFAULT_MODEL, composed
from headscope.model.core.inputs import Input
from headscope.model.core.media import Media
from headscope.model.core.model import Model
from headscope.model.corpus.scan import Scan, scan_rows
from headscope.model.corpus.shards import ThisProcess, cluster
from headscope.model.errors import InputError
from headscope.model.recent import recent_model
from headscope.model.running import run as running
from headscope.model.tables.table import Row, Table


def run(
    text: str = "",
    model: str | Path | nn.Module = DEFAULT_MODEL,
    *,
    tokenizer: Any = None,
    media: str | Path | bytes | None = None,
    **options: Any,
) -> Trace:
    """Run a model on a text, a picture or a sound clip, and return the `Trace` of that run.

    - `model` is a catalogue name, a Hugging Face hub name, a folder, or a Hugging Face model that you have
      loaded, which is left unchanged. It can also be any module that takes token ids and returns logits.
    - `tokenizer` is needed for a module of your own, and for a loaded model whose name or folder has none.
    - `media` is the path or the bytes of a picture or a clip.
    - `options` are the REST API's input fields, such as `text_pair`, `messages`, `max_new_tokens` and `edits`.
      `revision` and `adapter` work with a name or a folder, but not with a loaded model.
    """
    if any(named := [options.pop(name, None) for name in ("revision", "adapter")]):
        if isinstance(model, nn.Module):
            raise InputError(
                "A revision or an adapter goes with a model's name or folder, not with a loaded model."
            )
        model = composed(str(model), *(each and str(each) for each in named))
    loaded, edits = model_of(model, tokenizer), [dict(edit) for edit in options.pop("edits", ())]
    input = with_media(Input(model=loaded.name[:200], text=text, **options), media)
    if all(_by_index(edit.get(name, ())) for edit in edits for name in ("query", "key")):
        return Trace([running.run(loaded, Input(**dict(input) | {"edits": edits}).holding(input.file))])
    return Trace([running.run(loaded, input)]).edit(*edits)  # the tokens that they name are known only now


def _by_index(tokens: Any) -> bool:
    return isinstance(tokens, list | tuple) and all(isinstance(each, int) and each >= 0 for each in tokens)


def with_media[InputT: Input](input: InputT, media: str | Path | bytes | None) -> InputT:
    if media is None:
        return input
    file = Media.of(media if isinstance(media, bytes) else Path(media).read_bytes())
    return input.replace(media=file.id).holding(file)


def load(path: str | Path) -> Any:
    """Open a file that `Trace.save` or `Experiment.save` wrote.

    A `.json` file gives an `Experiment`, or a list if it holds several. Any other file gives a `Trace`, whose
    model is loaded only when you call something that needs it.
    """
    if (path := Path(path)).suffix.lower() != ".json":
        return from_files(path.read_bytes())
    from headscope.api.experiments import Experiment
    from headscope.model.figures.stored import opened

    found = list(map(Experiment, opened(path.read_bytes(), path.name)))
    return found if len(found) > 1 else found[0]


@contextmanager
def capture(
    module: nn.Module,
    *,
    tokenizer: Any = None,
    tokens: Sequence[Any] | None = None,
    target_tokens: Sequence[Any] | None = None,
) -> Iterator[Trace]:
    """Record the attention of a module that you call yourself, in a `with` block.

    It records the first forward pass in the block that computes attention. The `Trace` is filled when the block
    ends, and `trace[i]` is item `i` of the batch.

    Label the tokens with a Hugging Face `tokenizer`, or with `tokens`, which is a list of strings or one such list
    for each item. `target_tokens` labels the decoder's tokens of an encoder-decoder model in the same way.
    """
    trace, recording = Trace([]), Recording(module)
    with recording.interceptor.active():
        yield trace
    trace._items += traces_of(recording, tokenizer, tokens, target_tokens)


def from_weights(
    weights: Any,
    tokens: Sequence[str],
    *,
    target_tokens: Sequence[str] | None = None,
    name: str = "Your model",
) -> Trace:
    """Make a `Trace` from attention weights that you already have.

    `weights` is transformers' `outputs.attentions`, or an array of `[layer, head, query, key]`,
    `[head, query, key]` or `[query, key]`. If you give `target_tokens`, the weights are read as cross-attention
    from those to `tokens`. `name` is shown as the model's name.
    """
    return Trace([ready_made.from_weights(weights, tokens, target_tokens, name)])


def scan(
    texts: str | Path | Table | Iterable[str],
    model: str | Path = DEFAULT_MODEL,
    *,
    scheduler: str | None = None,
    **options: Any,
) -> Scan:
    """Measure the roles of every head over a corpus, and keep each head's strongest examples.

    - `texts` is the path of a file, or the texts themselves.
    - `scheduler` is the address of a Dask cluster to run on.
    - `options` say how a file is read: `column`, `header`, `quoted`, `sheet` and `read_as`.
    """
    if isinstance(texts, str | Path | Table):
        table = table_of(texts, **options)
        rows, notes = table.rows(), table.notes
    else:
        refuse_options(options)
        rows, notes = (Row(number, text) for number, text in enumerate(texts, 1)), ()
    if scheduler is None:
        return scan_rows(ThisProcess(recent_model(model)), rows, notes)
    with cluster(scheduler, model) as workers:
        return scan_rows(workers, rows, notes)


def model_of(model: str | Path | nn.Module, tokenizer: Any) -> Model:
    if not isinstance(model, nn.Module):
        return recent_model(model)
    inner = getattr(model, "get_base_model", lambda: model)()  # inside PEFT's wrapper
    if not hasattr(inner, "set_attn_implementation"):
        return from_module(model, tokenizer)
    from headscope.model.loading.load import adopt

    return adopt(inner, tokenizer)
