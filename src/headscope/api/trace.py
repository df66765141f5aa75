"""The Trace that Python users hold: each of the engine's analyses as one short call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Unpack

from torch import Tensor

from headscope.model.analysis import compare, explain, heads, maps, positions
from headscope.model.analysis.grid import Hidden
from headscope.model.capture.absent import Absent
from headscope.model.core import trace as engine
from headscope.model.core.outcome import Generation, Prediction, Slot
from headscope.model.errors import InputError
from headscope.model.experiments import sweep
from headscope.model.loading.model import Model, Size
from headscope.model.running.inputs import Input
from headscope.model.running.predict import predict_at, prediction_of
from headscope.model.running.recent import recent_model
from headscope.model.running.run import run
from headscope.model.schema import Kind, Level
from headscope.model.text.tokens import Passage, Token

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Where = int | str  # a token's index, or its label


class Run(NamedTuple):
    model: Model
    trace: engine.Trace
    input: Input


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
    """One run of a model. A captured batch is indexed, `trace[i]`; on its own it stands for its first item."""

    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs

    @property
    def _run(self) -> Run:
        if not self._runs:
            raise InputError("This Trace is filled when the `with` block ends. Use it after the block.")
        return self._runs[0]

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, item: int) -> "Trace":
        return Trace([self._runs[item]])

    def __repr__(self) -> str:
        return repr(self._run.trace) if self._runs else "<Trace, still recording>"

    @property
    def tokens(self) -> tuple[Token, ...]:
        return self._run.trace.source.tokens

    @property
    def output_tokens(self) -> tuple[Token, ...] | None:
        target = self._run.trace.target
        return target.tokens if target else None

    @property
    def kinds(self) -> Mapping[Kind, Size]:
        return self._run.model.kinds

    @property
    def prediction(self) -> Prediction:
        return prediction_of(self._run.model, self._run.trace)

    @property
    def generation(self) -> Generation | None:
        return self._run.trace.generation

    @property
    def notes(self) -> tuple[str, ...]:
        return self._run.trace.notes

    def attention(self, layer: int, head: int = 0, **view: Unpack[View]) -> Tensor:
        """Weights as `[query, key]`."""
        if view.keys() <= {"kind"}:  # one plain head has no limit on its size
            return self._run.trace.attention(layer, head, view.get("kind"))
        return self.map(layer, head, **view).weights

    def map(self, layer: int, head: int = 0, **view: Unpack[View]) -> maps.AttentionMap:
        """The weights with their tokens, their mask, and what was hidden or pooled."""
        frame = maps.Frame.model_validate({"layer": layer, "head": head, **view})
        return maps.attention_map(self._run.model, self._run.trace, frame)

    def heads(
        self,
        query: Where | Sequence[Where] = (),
        key: Where | Sequence[Where] = (),
        *,
        metric: heads.Metric | None = None,
        kind: Kind | None = None,
        **options: Any,
    ) -> Tensor:
        """Every head's attention from `query` to `key`, or its score for a role, as `[layer, head]`."""
        trace = self._run.trace
        query, key = indices(trace.queries(kind), query), indices(trace.keys(kind), key)
        ranking = heads.Ranking(kind=kind, query=query, key=key, metric=metric, **options)
        return heads.score_heads(self._run.model, trace, ranking).scores

    def explain(
        self, layer: int, head: int, query: Where, *, kind: Kind | None = None, **options: Any
    ) -> explain.Explanation:
        """One row, opened into q, keys, scores, weights, values and context."""
        (index,) = indices(self._run.trace.queries(kind), query)
        return explain.explain(
            self._run.model,
            self._run.trace,
            explain.Row(kind=kind, layer=layer, head=head, query=index, **options),
        )

    def positions(self, *, kind: Kind | None = None, layer: int = 0, **options: Any) -> positions.Positions:
        return positions.positions(
            self._run.model, self._run.trace, positions.Place(kind=kind, layer=layer, **options)
        )

    def predict(self, position: Where) -> Slot:
        """The likeliest tokens as read from one position."""
        trace = self._run.trace
        return predict_at(self._run.model, trace, *indices(trace.target or trace.source, position))

    def compare(
        self,
        other: "Trace | Mapping[str, Any]",
        layer: int = 0,
        head: int = 0,
        *,
        query: Where | None = None,
        key: Where | None = None,
        rival: Where | None = None,
        kind: Kind | None = None,
        level: Level = "token",
        size: int | None = None,
        **options: Any,
    ) -> compare.Comparison:
        """One head in two runs, aligned. With `query`, `flips` ranks all heads by how far they change."""
        view, trace = maps.View(kind=kind, layer=layer, head=head, level=level, **options), self._run.trace
        asked = {
            "query": (trace.queries(kind), query),
            "key": (trace.keys(kind), key),
            "rival": (trace.keys(kind), rival),
        }
        contest = {name: indices(side, at, level)[0] for name, (side, at) in asked.items() if at is not None}
        second = view
        if not isinstance(other, Trace):
            changes = {name: value for name, value in compare.Other(**other) if value is not None}
            second = view.model_copy(
                update={n: changes.pop(n) for n in ("kind", "layer", "head") if n in changes}
            )
            model, _, input = self._runnable()
            if "model" in changes and (model := recent_model(changes["model"])) is not self._run.model:
                changes["output_ids"] = None
            input = input.but(**changes)
            if "edits" not in changes and input.edits:
                input = input.but(edits=compare.carried(trace, run(model, input.but(edits=()))))
            other = Trace([Run(model, run(model, input), input)])
        sides = (
            compare.Run(self._run.model, trace, view),
            compare.Run(other._run.model, other._run.trace, second),
        )
        return compare.compare(*sides, compare.Contest(**contest, size=size))

    def edit(self, *edits: Mapping[str, Any]) -> "Trace":
        """The same input run again with more edits, such as `{"type": "silence", "layer": 9, "head": 9}`."""
        model, _, input = self._runnable()
        input = Input.model_validate(dict(input) | {"edits": (*input.edits, *edits)}).holding(input.file)
        return Trace([Run(model, run(model, input), input)])

    def sweep(
        self,
        answer: str | int,
        rival: str | int,
        *,
        method: Literal["zero", "mean", "patch"] = "zero",
        corrupted_text: str | None = None,
        kind: Kind | None = None,
        position: int | None = None,
    ) -> sweep.Effects:
        """Every head's effect on logit(answer) - logit(rival)."""
        model, trace, input = self._runnable()
        asked = sweep.Sweep(
            answer=answer,
            rival=rival,
            method=method,
            corrupted_text=corrupted_text,
            kind=kind,
            position=position,
        )
        return sweep.sweep(model, input, trace, asked)

    def figure(self, layer: int = 0, head: int = 0, **view: Unpack[View]) -> "Figure":
        """A Plotly heatmap. A long text is pooled, and says so, unless `size` allows more cells."""
        from headscope.api.figure import heatmap

        view.setdefault("size", 256)
        return heatmap(self.map(layer, head, **view).table())

    def show(self, layer: int = 0, head: int = 0, **state: Any) -> None:
        """The explorer's views in a notebook. `state` takes the names in the explorer's links, such as `tab`."""
        from headscope.api.notebook import show

        self._run.trace.record(state.get("kind"), layer, head)
        show(self._run.model, self._run.trace, self._state(layer, head, state))

    def save_html(self, path: str | Path, layer: int = 0, head: int = 0, **state: Any) -> None:
        """One file that works offline, opening on this head. It states whatever it had to leave out."""
        from headscope.api.saved import saved_page

        page = saved_page(self._run.model, self._run.trace, self._state(layer, head, state))
        Path(path).write_text(page, encoding="utf-8")

    def _state(self, layer: int, head: int, state: dict[str, Any]) -> dict[str, Any]:
        """The explorer counts its selection in tokens, at either level."""
        trace, kind, level = self._run.trace, state.get("kind"), state.get("level", "token")
        for name, passage in (("query", trace.queries(kind)), ("key", trace.keys(kind))):
            if isinstance(label := state.get(name), str):
                state[name] = passage.spans(level)[indices(passage, label, level)[0]].start
        return {"layer": layer, "head": head, **state}

    def _runnable(self) -> Run:
        if isinstance(self._run.model, Absent):
            self._run.model.refuse()
        return self._run


def indices(passage: Passage, where: Where | Iterable[Where], level: Level = "token") -> tuple[int, ...]:
    units = passage.at(level)

    def index(each: Where) -> int:
        if not isinstance(each, str):
            return each + len(units) if -len(units) <= each < 0 else each
        found = [unit.index for unit in units if unit.label == each.strip()]
        if len(found) != 1:
            where = f"stands at {found}" if found else f"is not one of {[unit.label for unit in units[:40]]}"
            raise InputError(f"“{each}” {where}. Give a {level}'s index.")
        return found[0]

    return tuple(map(index, [where] if isinstance(where, int | str) else where))
