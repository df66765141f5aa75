"""`headscope show --server`. Nothing here imports torch, which takes longer than all the rest."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.console import RenderableType

from headscope.cli.shading import ALL_ROWS_UP_TO, shaded_rows
from headscope.cli.terminal import one_line
from headscope.model.errors import InputError
from headscope.model.writing import write_file

FORMATS = ("csv", "json", "npy")


def show_from(
    server: str,
    input: dict[str, Any],
    media: Path | None,
    view: dict[str, Any],
    query: str | None,
    output: Path | None,
) -> tuple[Sequence[str], RenderableType]:
    """The run's notes, and what to print."""
    format = output.suffix.lower()[1:] if output else "json"
    if format not in FORMATS:
        raise InputError(f"A server gives {', '.join(FORMATS)}. For {format}, leave out --server.")
    if media:
        input = input | json.loads(_post(server, "media", media.read_bytes()))
    run = json.loads(_post(server, "run", input))
    rows = _rows(run, view.get("kind") or next(iter(run["kinds"])), view.get("level", "token"))
    if query is not None or (len(rows) > ALL_ROWS_UP_TO and not output):
        row = _row(rows, query or "-1")
        view = view | {"rows": (row, row + 1)}
    map = _post(server, "attention", input | view | {"format": format})
    if output is None:
        return run["notes"], shaded_rows(json.loads(map), len(rows))
    write_file(output, map)
    return run["notes"], one_line(f"Wrote {output}.")


def _rows(run: dict[str, Any], kind: str, level: str) -> list[str]:
    """The labels of the queries."""
    if kind == "encoder":
        units = run["patches"] or run[f"{level}s"]
    else:
        units = run[f"output_{level}s"] or (run["decoder_queries"] or run)[f"{level}s"]
    return [each["label"] for each in units]


def _row(labels: list[str], query: str) -> int:
    if query.removeprefix("-").isdecimal():
        found = [index for index in range(len(labels)) if int(query) in (index, index - len(labels))]
    else:
        found = [index for index, label in enumerate(labels) if label == query]
    if len(found) != 1:
        cause = f"stands at {' and '.join(map(str, found))}" if found else "is not a row of this map"
        raise InputError(f"“{query}” {cause}. Give an index from 0 to {len(labels) - 1}, or one row's label.")
    return found[0]


def _post(server: str, path: str, body: bytes | dict[str, Any]) -> bytes:
    address = f"{server if '://' in server else f'http://{server}'}".rstrip("/")
    if not address.startswith(("http://", "https://")):
        raise InputError(f"{server} is not a server's address. Write it like http://localhost:8000.")
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with urlopen(
            Request(f"{address}/api/v1/{path}", data, {"Content-Type": "application/json"})
        ) as reply:
            answer: bytes = reply.read()
    except HTTPError as error:
        with error:
            is_ours = error.headers.get_content_type() == "application/json"
            detail = json.load(error).get("detail") if is_ours else None
        raise InputError(
            detail or f"{address} answered {error.code}, as no Headscope does. Check it."
        ) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"{address} cannot be reached: {cause}. Start it with `headscope serve`.") from None
    return answer
