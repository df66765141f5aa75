"""Results as bytes: JSON, safetensors, .npy and CSV."""

import csv
import io
from collections.abc import Iterable
from typing import Literal

import numpy as np
import orjson
import safetensors.torch
from pydantic import BaseModel
from torch import Tensor

from headscope.model.analysis.labels import Table, Tabular
from headscope.model.errors import InputError
from headscope.model.schema import Request, Result


class ArrayFormat(Request):
    format: Literal["json", "safetensors"] = "json"


class TableFormat(Request):
    format: Literal["json", "safetensors", "npy", "csv"] = "json"
    """`npy` holds the grid that the page draws, `csv` adds its labels, and `safetensors` holds every array."""


Records = list[dict[str, object]]


class Tidy(Result):
    """A result that is also a few tables, each with one observation to a row."""

    def tables(self) -> dict[str, Records]:
        raise NotImplementedError

    def records(self, table: str | None = None) -> Records:
        """One of its tables, by default the first, as `pandas.DataFrame` takes it."""
        tables = self.tables()
        if table is not None and table not in tables:
            raise InputError(f"There is no table “{table}” here. Choose from {', '.join(tables)}.")
        return tables[table or next(iter(tables))]


def encode(result: BaseModel, format: str) -> bytes:
    if isinstance(result, Tidy) and format == "csv":
        return tidy_csv(result.records())
    if isinstance(result, Tabular) and format in ("npy", "csv"):
        return _npy(result.table()) if format == "npy" else _csv(result.table())
    return _safetensors(result) if format == "safetensors" else to_json(result)


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: object) -> object:
    if isinstance(value, Tensor):
        return value.contiguous().numpy() if value.numel() else value.tolist()
    if isinstance(value, BaseModel):
        return vars(value) | (value.model_extra or {})
    raise TypeError(type(value))


def _safetensors(result: BaseModel) -> bytes:
    """Tensors as they are, and the other fields as JSON in the metadata entry `json`.

    A map's tokens would outweigh its numbers; its spans index those of /run.
    """
    fields = {name: value for name, value in vars(result).items() if name not in ("queries", "keys")}
    tensors = {name: value.contiguous() for name, value in fields.items() if isinstance(value, Tensor)}
    rest = {name: value for name, value in fields.items() if name not in tensors}
    return safetensors.torch.save(tensors, {"json": to_json(rest).decode()})


def _npy(table: Table) -> bytes:
    file = io.BytesIO()
    np.save(file, table.values.contiguous().numpy())
    return file.getvalue()


def _csv(table: Table) -> bytes:
    """A blocked cell is left empty."""
    labels = table.labels
    corner = (
        title.partition(" (")[0].partition(":")[0].lower()
        for title in (labels.row_title, labels.column_title)
    )
    rows = [[" \\ ".join(corner), *map(_inert, labels.columns)]]
    for label, values, shown in zip(labels.rows, table.values.tolist(), table.shown.tolist(), strict=True):
        cells = (f"{value:.7g}" if has else "" for value, has in zip(values, shown, strict=True))
        rows.append([_inert(label), *cells])
    return _written(rows)


def tidy_csv(records: Records) -> bytes:
    names = list({name: None for record in records for name in record})
    rows: list[list[object]] = [list(names), *([record.get(name) for name in names] for record in records)]
    return _written([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _written(rows: Iterable[Iterable[object]]) -> bytes:
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue().encode("utf-8-sig")  # the byte order mark makes spreadsheets read it as UTF-8


def _inert(label: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{label}" if label.lstrip().startswith(("=", "+", "-", "@")) else label
