"""Experiments over many examples."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import torch
from torch import nn

from headscope.api.examples import Examples, rows_of
from headscope.api.sources import model_of
from headscope.model.analysis.formats import Records
from headscope.model.catalogue import DEFAULT_MODEL
from headscope.model.circuits.circuit import CircuitRequest, circuit_of
from headscope.model.circuits.results import Circuit
from headscope.model.corpus.shards import ThisProcess, cluster
from headscope.model.errors import InputError
from headscope.model.examples.contributions import contributions_of
from headscope.model.examples.heads import SpansRequest, heads_of
from headscope.model.examples.job import Job
from headscope.model.examples.preview import Preview, PreviewRequest, preview_of
from headscope.model.examples.request import ExamplesRequest, MeansRequest
from headscope.model.examples.sweep import ExamplesSweepRequest, sweep_of
from headscope.model.figures import export, stored
from headscope.model.tables.table import TableOptions
from headscope.model.writing import write_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ModelSource = str | Path | nn.Module


class Experiment:
    """The result of an experiment over many examples.

    The fields of its REST answer are its attributes, such as `mean`, `low` and `high`, or a circuit's `edges`.
    A notebook shows it as a figure.
    """

    def __init__(self, result: stored.Experiment) -> None:
        self._result = result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._result, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *type(self._result).model_fields})

    def __repr__(self) -> str:
        result = self._result
        about = (
            result.stages[-1].summary if isinstance(result, Circuit) else f"Examples: {result.examples:,}."
        )
        return f"<{result.labels.title}. {about}>"

    def _repr_svg_(self) -> str:
        return export.export([self._result], export.ExportRequest(format="svg")).decode()

    def records(self, table: str | None = None) -> Records:
        """Return the result as the rows of a tidy table, which `pandas.DataFrame` takes.

        `table` is `"means"` or `"examples"`. For a circuit it is `"edges"`, `"nodes"` or `"sizes"`.
        """
        return self._result.records(table)

    def save(self, path: str | Path, *others: Experiment, **options: Any) -> None:
        """Write the result in the format that the path's ending names.

        A `.json` file opens again with `headscope.load`, and a `.csv` file holds one table. A `.svg`, `.png` or
        `.pdf` file is a figure, in which `others` become further panels.

        `options` are `table` (as in `records`), `size` (how many edges are drawn) and `column` (whose groups are
        drawn).
        """
        request = export.ExportRequest(format=format_of(Path(path)), **options)
        write_file(path, export.export([each._result for each in (self, *others)], request))

    def figure(self, *others: Experiment, size: int | None = None, column: str | None = None) -> Figure:
        """Return the Matplotlib figure that `save` would write."""
        return export.figure([each._result for each in (self, *others)], size, column)


def format_of(path: Path) -> export.Format:
    formats: tuple[export.Format, ...] = get_args(export.Format)
    for format in formats:
        if path.suffix.lower() == f".{format}":
            return format
    raise InputError(f"{path.name} does not say what to write. End it with .{', .'.join(formats)}.")


def preview(examples: Examples, model: ModelSource = DEFAULT_MODEL, **fields: Any) -> Preview:
    """Report the model's accuracy on some examples, and what it says to each.

    - `examples` is the name of a built-in set, the path of a table or a template, a template as a dict, a
      DataFrame, or a list of dicts.
    - `fields` are those of the REST call. They may also hold `count` for a set or a template, `tokenizer` for a
      loaded model, and `scheduler` for a Dask cluster.
    - For a table, `column`, `header`, `quoted`, `sheet` and `read_as` say how its file is read.
    """
    return _run(preview_of, PreviewRequest, examples, model, **fields)


def sweep(examples: Examples, model: ModelSource = DEFAULT_MODEL, **fields: Any) -> Experiment:
    """Measure the mean effect of changing each head, feed-forward layer or position, over many examples.

    It takes the arguments of `preview`, and also `over`, `method`, `measure`, `spans`, `kind` and `group_by`.
    """
    return Experiment(_run(sweep_of, ExamplesSweepRequest, examples, model, **fields))


def contributions(examples: Examples, model: ModelSource = DEFAULT_MODEL, **fields: Any) -> Experiment:
    """Measure what each head and feed-forward layer adds directly to the answer's lead, over many examples.

    It takes the arguments of `preview`, and also `group_by`.
    """
    return Experiment(_run(contributions_of, MeansRequest, examples, model, **fields))


def heads(examples: Examples, model: ModelSource = DEFAULT_MODEL, **fields: Any) -> Experiment:
    """Measure every head's mean attention from one named span of the examples to another.

    It takes the arguments of `preview`, the spans' names as `query` and `key`, and `group_by`.
    """
    return Experiment(_run(heads_of, SpansRequest, examples, model, **fields))


def circuit(examples: Examples, model: ModelSource = DEFAULT_MODEL, **fields: Any) -> Experiment:
    """Find the edges that carry a behaviour, and test how much of it they keep on held-out examples.

    It takes the arguments of `preview`, and also `size` (the number of edges), `measure` and `check`. With
    `check=False`, all examples are searched and none is held out.
    """
    return Experiment(_run(circuit_of, CircuitRequest, examples, model, **fields))


def _run[R: ExamplesRequest, T](
    experiment: Callable[[Job, R], T],
    request_type: type[R],
    examples: Examples,
    model: ModelSource,
    *,
    count: int | None = None,
    tokenizer: Any = None,
    scheduler: str | None = None,
    **fields: Any,
) -> T:
    options = {name: fields.pop(name) for name in TableOptions.model_fields if name in fields}
    request = request_type.model_validate(fields | {"examples": [{}]}).without_examples()
    rows = rows_of(examples, count, **options)
    next(iter(rows()), None)  # a fault in a template is found before a model is loaded
    if scheduler and isinstance(model, nn.Module):
        raise InputError("A cluster's workers load the model themselves. Give its name or its folder.")
    loaded = model_of(model, tokenizer)
    request = request.replace(model=loaded.name[:200])
    workers = cluster(scheduler, str(model)) if scheduler else nullcontext(ThisProcess(loaded))
    with workers as chosen, torch.no_grad():
        return experiment(Job(loaded, request, rows, chosen), request)
