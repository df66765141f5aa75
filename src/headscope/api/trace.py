"""The Trace that Python users hold. Every analysis of a Trace is a method; the commonest have a short form."""

import sys
import webbrowser
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import torch
from torch import Tensor

from headscope.api.links import link_to
from headscope.api.tokens import indices, with_indices
from headscope.api.units import Where
from headscope.model.analysis import compare, comparison, explain, heads, maps, summary
from headscope.model.analysis.grid import Hidden
from headscope.model.analysis.registry import analyses, find
from headscope.model.analysis.session import Session
from headscope.model.core import trace as engine
from headscope.model.core.edits import Block
from headscope.model.core.inputs import Input
from headscope.model.core.model import StackSize
from headscope.model.core.points import Hook, Point, PointName
from headscope.model.core.predictions import Generation, Prediction, Slot
from headscope.model.errors import InputError
from headscope.model.experiments import sweep
from headscope.model.recent import model_behind
from headscope.model.running import storage
from headscope.model.running.measure import last_position
from headscope.model.running.predict import prediction_of
from headscope.model.running.replay import Replay, resolved
from headscope.model.running.run import run
from headscope.model.schema import Kind, Level, Request
from headscope.model.text.tokens import Token
from headscope.model.writing import write_file

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Tokens = Where | Sequence[Where]


class View(TypedDict, total=False):
    """How a map is made; the same fields as the REST API's /attention."""

    kind: Kind
    level: Level
    hide: Sequence[Hidden]
    combine: Literal["mean", "max", "alignment"]
    heads: Sequence[Sequence[int]]
    rollout: bool
    weighting: Literal["attention", "value"]
    rows: Sequence[int]
    cols: Sequence[int]
    size: int
    transpose: bool
    values: Literal["weights", "mask"]


class Trace:
    """One run of a model: what it read, how it attended, and what it predicted.

    Get one from `run`, `capture`, `from_weights` or `load`. If you captured a batch, `trace[i]` is its item `i`,
    and the Trace itself stands for the first item.

    Wherever a method wants a token, give its index (which may be negative), a slice, or the text of a token, word
    or phrase. Layers and heads count from 0.
    """

    def __init__(self, items: list[engine.Trace]) -> None:
        self._items = items

    @property
    def _trace(self) -> engine.Trace:
        if not self._items:
            raise InputError("This Trace is filled when the `with` block ends. Use it after the block.")
        return self._items[0]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, item: int) -> Trace:
        return Trace([self._items[item]])

    def __repr__(self) -> str:
        return repr(self._trace) if self._items else "<Trace, still recording>"

    def __reduce__(self) -> tuple[Any, ...]:
        return from_files, tuple(map(storage.to_bytes, self._items))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Any other analysis, with the fields of its REST call as keywords."""
        if name.startswith("_") or name not in analyses() or not find(name).reads_trace:
            raise AttributeError(f"A Trace has no attribute {name!r}")
        return partial(self._call, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name for name, each in analyses().items() if each.reads_trace)})

    @property
    def input(self) -> Input:
        """The input that was run, including its edits."""
        return self._trace.input

    @property
    def tokens(self) -> tuple[Token, ...]:
        """The tokens that the model read, followed by any that a decoder generated."""
        return self._trace.source.tokens

    @property
    def output_tokens(self) -> tuple[Token, ...] | None:
        """The decoder's tokens in an encoder-decoder model, and `None` in any other."""
        return (self._trace.rows or self._trace.target).tokens if self._trace.target else None

    @property
    def kinds(self) -> Mapping[Kind, StackSize]:
        """The number of layers and heads for each kind of attention: `encoder`, `decoder` or `cross`."""
        return dict(self._trace.info.kinds)

    @property
    def prediction(self) -> Prediction:
        """What the model concluded. Its `text` says it in words, and its `slots` hold the probabilities."""
        return prediction_of(self._trace)

    @property
    def generation(self) -> Generation | None:
        """The generated text and the steps that wrote it, or `None` if nothing was generated."""
        return self._trace.generation

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences about anything that was cut, is unavailable, or was probably not meant."""
        return self._trace.notes

    def attention(self, layer: int, head: int = 0, **view: Unpack[View]) -> Tensor:
        """Return one head's attention weights, as a tensor of `[query, key]`.

        `view` takes the fields of the REST call `/attention`. For example, `level="word"` merges tokens into words,
        `combine="mean"` averages the layer's heads, and `kind="cross"` chooses cross-attention.
        """
        if view.keys() <= {"kind"}:
            return self._trace.attention(layer, head, view.get("kind"))
        return self.map(layer, head, **view).weights

    def map(self, layer: int, head: int = 0, **view: Unpack[View]) -> maps.AttentionMap:
        """Return the weights of `attention` together with their tokens, their mask, and what was hidden or pooled."""
        return maps.attention_map(
            self._trace, self._request(maps.AttentionRequest, layer=layer, head=head, **view)
        )

    def heads(self, query: Tokens = (), key: Tokens = (), **fields: Any) -> Tensor:
        """Score every head, and return a tensor of `[layer, head]`.

        The score is the head's attention from `query` to `key`. To score a role instead, leave out `key` and give a
        `metric`, such as `"previous_token"`.
        """
        return heads.score_heads(
            self._trace, self._request(heads.HeadsRequest, query=query, key=key, **fields)
        ).scores

    def explain(self, layer: int, head: int, query: Where, **fields: Any) -> explain.Explanation:
        """Return the arithmetic behind one row of one head: its q, the keys, scores, weights, values and context."""
        request = self._request(explain.ExplainRequest, layer=layer, head=head, query=query, **fields)
        return explain.explain(self._trace, request)

    def predict(self, position: Where) -> Slot:
        """Return the likeliest tokens, with their probabilities, as the model predicts them at one position."""
        return summary.predict(self._trace, self._request(summary.PredictRequest, position=position))

    def compare(
        self, other: Trace | Mapping[str, Any], layer: int = 0, head: int = 0, **fields: Any
    ) -> comparison.Comparison:
        """Compare one head in this run and another, with their tokens aligned.

        `other` is a Trace, or a dict of the input fields in which the second run differs, such as
        `{"text": "Another sentence."}`. Differences are the second run minus the first.
        """
        changes = {} if isinstance(other, Trace) else other
        request = self._request(comparison.CompareRequest, other=changes, layer=layer, head=head, **fields)
        if isinstance(other, Trace):
            return compare.compare_with(self._trace, other._trace, request)
        return compare.compare(self._trace, request, Session(self._trace))

    def sweep(
        self, answer: str | int, rival: str | int, *, contrast: Trace | None = None, **fields: Any
    ) -> sweep.Effects:
        """Change each head in turn, and measure the effect on logit(answer) - logit(rival).

        `answer` and `rival` are single tokens, given as text or ids, or classes. By default each head is set to
        zero. If you give a `corrupted_text`, or its Trace as `contrast`, each head's output is instead patched from
        this run into that one. The result's `effects` is `[layer, head]`.
        """
        ids = {
            name: each if isinstance(each, str) else int(each)
            for name, each in (("answer", answer), ("rival", rival))
        }
        request = self._request(sweep.SweepRequest, **ids, **fields)
        return sweep.sweep_against(self._trace, request, None if contrast is None else contrast._trace)

    def edit(self, *edits: Mapping[str, Any]) -> Trace:
        """Run the same input again with more edits, and return the new Trace.

        Each edit is a dict, such as `{"type": "silence", "layer": 9, "head": 9}`. This Trace is not changed.
        """
        trace = self._trace
        named = [
            with_indices(trace, Block, edit) if edit.get("type") == "block" else edit
            for edit in map(dict, edits)
        ]
        input = Input.model_validate(dict(trace.input) | {"edits": (*trace.input.edits, *named)})
        trace.model.check_unchanged()
        return Trace([run(trace.model, input.holding(trace.input.file), trace)])

    def rerun(
        self, hooks: Mapping[PointName | tuple[Any, ...], Hook], position: Where | None = None
    ) -> Tensor:
        """Run the same tokens again with your own hooks, and return the logits.

        `hooks` maps points to functions. A point is a name, `(name, layer)` or `(name, layer, kind)`. Each function
        gets the value there as a batch of one, and may return a replacement. Gradients flow through the hooks.
        A language model's logits are those at `position`, which is by default the last.
        """
        trace = self._trace
        points = {
            resolved(trace.info, Point(*[at] if isinstance(at, str) else at)): hook
            for at, hook in hooks.items()
        }
        at = None if position is None else indices(trace.target or trace.source, position)[-1]
        logits = (
            Replay.of(trace, [last_position(trace, at)]).run(points, gradients=torch.is_grad_enabled()).logits
        )
        if logits is None:
            raise InputError(f"{trace.info.name} has no logits. Read a point with trace.activations.")
        return logits[0].squeeze(0) if logits.ndim == 3 else logits[0]

    def figure(self, layer: int = 0, head: int = 0, **view: Unpack[View]) -> Figure:
        """Return a Plotly heatmap of one head. Past `size` tokens, by default 256, it is pooled and says so."""
        from headscope.api.figure import heatmap

        view.setdefault("size", 256)
        return heatmap(self.map(layer, head, **view).table())

    def show(self, layer: int = 0, head: int = 0, **state: Any) -> None:
        """Show the explorer's views in a notebook. This needs the `notebook` extra.

        `state` takes the names that stand in the explorer's links, such as `tab="why"` or `query="it"`.
        """
        from headscope.api.notebook import show

        show(self._trace, self._state(layer, head, state))

    def explore(
        self,
        layer: int = 0,
        head: int = 0,
        *,
        port: int = 0,
        browser: bool = True,
        wait: bool | None = None,
        **state: Any,
    ) -> str:
        """Start a server for the whole explorer on this Trace and its model, and return its address.

        It opens your browser unless `browser` is false, and takes any free port unless you give one. A script then
        waits until Ctrl+C, while a notebook or an interactive prompt goes on. Set `wait` to decide that yourself.
        """
        from headscope.app.explore import serve_in_background

        path = link_to(self._trace, self._state(layer, head, state))
        address, server = serve_in_background(self._trace, port)
        if browser:
            webbrowser.open(address + path)
        if not (hasattr(sys, "ps1") or "ipykernel" in sys.modules) if wait is None else wait:
            print(f"Headscope is at {address}{path}  (Ctrl+C stops it)")
            with suppress(KeyboardInterrupt):
                server.join()
        return address + path

    def save(self, path: str | Path) -> None:
        """Write the Trace as one safetensors file, which `headscope.load` opens."""
        write_file(path, storage.to_bytes(self._trace))

    def save_html(self, path: str | Path, layer: int = 0, head: int = 0, **state: Any) -> None:
        """Write one HTML file that works offline and opens on this head.

        `state` is the same as in `show`. The page states whatever it had to leave out.
        """
        from headscope.api.saved import saved_page

        write_file(path, saved_page(self._trace, self._state(layer, head, state)).encode())

    def _request[R: Request](self, request: type[R], **fields: Any) -> R:
        return request.model_validate(with_indices(self._trace, request, fields))

    def _call(self, name: str, /, **fields: Any) -> Any:
        analysis = find(name)
        return analysis(self._request(analysis.request, **fields), Session(self._trace))

    def _state(self, layer: int, head: int, state: dict[str, Any]) -> dict[str, Any]:
        """The explorer counts its selection in tokens, at either level."""
        trace, kind = self._trace, state.get("kind")
        trace.record(kind, layer, head)
        for name, passage in (("query", trace.queries(kind)), ("key", trace.keys(kind))):
            if isinstance(text := state.get(name), str) and state.get("level") == "word":
                state[name] = passage.spans("word")[indices(passage, text, "word")[-1]].start
            elif text is not None:
                state[name] = indices(passage, text)[-1]
        return {"layer": int(layer), "head": int(head), **state}


def from_files(*files: bytes) -> Trace:
    """Open saved Traces. A model is loaded again by its name or path, but only when a call needs it."""
    traces = map(storage.from_bytes, files)
    return Trace(
        [
            replace(each, get_model=cache(partial(model_behind, each.info))) if each.info.origin else each
            for each in traces
        ]
    )
