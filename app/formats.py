"""Results as bytes: JSON, safetensors, .npy and CSV."""

import csv
import io
from collections.abc import Collection

import numpy as np
import orjson
import safetensors.torch
from fastapi import Response
from pydantic import BaseModel
from torch import Tensor

from headscope.model.analysis.maps import AttentionMap

BINARY = "application/octet-stream"


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: object) -> object:
    if isinstance(value, Tensor):
        return value.contiguous().numpy() if value.numel() else value.tolist()
    if isinstance(value, BaseModel):
        return vars(value)
    raise TypeError(type(value))


def as_safetensors(result: BaseModel, without: Collection[str] = ()) -> Response:
    """Tensors as they are, and the other fields as JSON in the metadata entry `json`."""
    fields = {name: value for name, value in vars(result).items() if name not in without}
    tensors = {name: value.contiguous() for name, value in fields.items() if isinstance(value, Tensor)}
    rest = {name: value for name, value in fields.items() if name not in tensors}
    return Response(safetensors.torch.save(tensors, {"json": to_json(rest).decode()}), media_type=BINARY)


def as_npy(map: AttentionMap) -> Response:
    file = io.BytesIO()
    np.save(file, map.weights.numpy())
    return Response(file.getvalue(), media_type=BINARY)


def as_csv(map: AttentionMap) -> Response:
    """Queries down, keys across; a blocked cell is left empty."""
    file = io.StringIO()
    table = csv.writer(file)
    table.writerow(["query \\ key", *(_inert(key.label) for key in map.keys)])
    for query, weights, mask in zip(map.queries, map.weights.tolist(), map.mask.tolist(), strict=True):
        cells = (f"{weight:.7g}" if allowed else "" for weight, allowed in zip(weights, mask, strict=True))
        table.writerow([_inert(query.label), *cells])
    # The byte order mark makes spreadsheets read it as UTF-8.
    return Response(file.getvalue().encode("utf-8-sig"), media_type="text/csv; charset=utf-8")


def _inert(label: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{label}" if label.startswith(("=", "+", "-", "@")) else label
