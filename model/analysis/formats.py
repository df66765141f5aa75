"""Results as bytes: JSON, safetensors, .npy and CSV."""

import csv
import io
from typing import Literal

import numpy as np
import orjson
import safetensors.torch
from pydantic import BaseModel
from torch import Tensor

from headscope.model.analysis.labels import Table, Tabular
from headscope.model.schema import Request


class ArrayFormat(Request):
    format: Literal["json", "safetensors"] = "json"


class TableFormat(Request):
    format: Literal["json", "safetensors", "npy", "csv"] = "json"
    """`npy` holds the grid that the page draws, `csv` adds its labels, and `safetensors` holds every array."""


def encode(result: BaseModel, format: str) -> bytes:
    if isinstance(result, Tabular) and format in ("npy", "csv"):
        return _npy(result.table()) if format == "npy" else _csv(result.table())
    return _safetensors(result) if format == "safetensors" else to_json(result)


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: object) -> object:
    if isinstance(value, Tensor):
        return value.contiguous().numpy() if value.numel() else value.tolist()
    if isinstance(value, BaseModel):
        return vars(value)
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
    file, labels = io.StringIO(), table.labels
    writer = csv.writer(file)
    corner = (
        title.partition(" (")[0].partition(":")[0].lower()
        for title in (labels.row_title, labels.column_title)
    )
    writer.writerow([" \\ ".join(corner), *map(_inert, labels.columns)])
    for label, values, shown in zip(labels.rows, table.values.tolist(), table.shown.tolist(), strict=True):
        cells = (f"{value:.7g}" if has else "" for value, has in zip(values, shown, strict=True))
        writer.writerow([_inert(label), *cells])
    return file.getvalue().encode("utf-8-sig")  # the byte order mark makes spreadsheets read it as UTF-8


def _inert(label: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{label}" if label.startswith(("=", "+", "-", "@")) else label
