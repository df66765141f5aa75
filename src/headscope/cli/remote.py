"""`headscope show --server`. Nothing here imports torch, which takes longer than all the rest."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.console import RenderableType

from headscope.api.units import Spelling, Units
from headscope.cli.shading import ALL_ROWS_UP_TO, row_of, shaded_rows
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
    queries = _queries(run, view.get("kind") or next(iter(run["kinds"])), view.get("level", "token"))
    if query is not None or (len(queries.labels) > ALL_ROWS_UP_TO and not output):
        row = row_of(queries, query or "-1")
        view = view | {"rows": (row, row + 1)}
    map = _post(server, "attention", input | view | {"format": format})
    if output is None:
        return run["notes"], shaded_rows(json.loads(map), len(queries.labels))
    write_file(output, map)
    return run["notes"], one_line(f"Wrote {output}.")


def _queries(run: dict[str, Any], kind: str, level: str) -> Units:
    """The rows of a map, from the answer of /run."""
    if kind == "encoder":
        rows = {"tokens": run["patches"], "words": run["patches"]} if run["patches"] else run
    elif run["output_tokens"]:
        rows = {"tokens": run["output_tokens"], "words": run["output_words"]}
    else:
        rows = run["decoder_queries"] or run

    def words() -> list[Spelling]:
        groups = groupby(rows["tokens"], lambda token: token["word"])
        members = ([token["index"] for token in tokens] for _, tokens in groups)
        return [
            (word["label"], range(own[0], own[-1] + 1))
            for word, own in zip(rows["words"], members, strict=False)
        ]

    labels = [(level == "word" and each["predicts"]) or each["label"] for each in rows[f"{level}s"]]
    return Units(level, labels, words)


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
