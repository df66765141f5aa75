"""The server's limits, in one table. They bind requests to it, and not Python on one's own machine."""

from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

from headscope.model.errors import LimitError


class Limit(NamedTuple):
    default: float
    counts: str
    way_out: str


_SHORTEN = "Shorten the text."
_OFFLINE = "Use fewer or shorter examples, or `headscope experiment`."
LIMITS = {
    "body_bytes": Limit(8 << 20, "bytes in a request's body", "Send less."),
    "body_values": Limit(100_000, "values in a request's JSON", "Send shorter lists."),
    "media_bytes": Limit(32_000_000, "bytes in a picture or a clip", "Send a smaller file."),
    "open_bytes": Limit(256 << 20, "bytes in the bodies of all open requests", "Try again in a moment."),
    "stalled_seconds": Limit(30, "seconds for 64 KiB of a request or a reply", "Check the connection."),
    "waiting_seconds": Limit(120, "seconds that a job waits for its turn", "Try again in a moment."),
    "characters": Limit(500_000, "characters in a text", _SHORTEN),
    "tokens": Limit(8192, "tokens in a text", _SHORTEN),
    "new_tokens": Limit(512, "new tokens", "Ask for fewer."),
    "uncached_tokens": Limit(
        300_000, "tokens × new tokens without the KV cache", "Ask for fewer, or turn it on."
    ),
    "edits": Limit(512, "edits", "Remove some."),
    "patch_texts": Limit(2, "texts to patch from", "Remove some patches."),
    "stored_weights": Limit(1 << 28, "weights from a model that hands out only its finished ones", _SHORTEN),
    "map_cells": Limit(
        2048 * 2048, "cells in one answer", "Ask for a window with rows and cols, or pool with size."
    ),
    "map_weights": Limit(1 << 30, "heads × rows × keys in one map", "Choose fewer heads or fewer rows."),
    "rollout_tokens": Limit(2048, "tokens in a rollout", _SHORTEN),
    "compared_tokens": Limit(1024, "tokens or words in a comparison", _SHORTEN),
    "sweep_tokens": Limit(300_000, "heads × tokens in a sweep", _SHORTEN),
    "gradient_tokens": Limit(1024, "tokens in a gradient", _SHORTEN),
    "lens_readings": Limit(16_384, "layers × positions in a lens", "Ask for fewer rows."),
    "deletions": Limit(256, "single deletions in an attribution", "Ask for fewer."),
    "moved_tokens": Limit(400_000, "runs × tokens in moving a fact", "Ask for fewer places or shuffles."),
    "passages": Limit(10_000, "sentences to retrieve from", "Shorten the document."),
    "answer_characters": Limit(1000, "characters in a right answer", "Shorten it."),
    "scan_rows": Limit(10_000, "rows in a scan", "For more, use `headscope scan`."),
    "scan_lines": Limit(100_000, "lines in a corpus or a table", "For more, use the command line."),
    "scan_characters": Limit(2_000_000, "characters in a corpus", "For more, use `headscope scan`."),
    "examples": Limit(2000, "examples", _OFFLINE),
    "experiment_tokens": Limit(3_000_000, "passes × tokens in an experiment", _OFFLINE),
    "megapixels": Limit(64, "megapixels in a picture", "Send a smaller copy."),
    "aspect": Limit(20, "times its width as a picture's length", "Crop it first."),
    "training_seconds": Limit(300, "seconds of training", "Train for fewer steps."),
}


class Limits:
    def __init__(self, changes: Mapping[str, float]) -> None:
        self._values = {name: changes.get(name, limit.default) for name, limit in LIMITS.items()}

    def __getitem__(self, name: str) -> int:
        return int(self._values[name])

    def check(self, amounts: Mapping[str, float], error: type[LimitError] = LimitError) -> None:
        for name, amount in amounts.items():
            if amount > self._values[name]:
                _, counts, way_out = LIMITS[name]
                raise error(
                    f"This server takes at most {self[name]:,} {counts}, and this has {ceil(amount):,}. {way_out}"
                )
