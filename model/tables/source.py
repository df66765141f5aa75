"""A file's bytes, unpacked if they are gzip, and its lines."""

import base64
import gzip
import io
import re
import shutil
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import IO, Self

from headscope.model.errors import InputError, LimitError

MOST_IN_MEMORY = 256_000_000  # bytes of what cannot be read in parts: one line, a JSON array or a workbook
MOST_UNPACKED = 8_000_000  # bytes that a file in a request may unpack to
MOST_UNPACKED_LINES = 100_000

_GZIP = b"\x1f\x8b"
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # a byte that is not UTF-8 is decoded as one of these surrogates


@dataclass(frozen=True)
class FileSource:
    """A named file that can be read any number of times, from a path, a pipe or a request."""

    name: str
    raw: Callable[[], IO[bytes]]
    in_request: bool = False  # if so, it may unpack only to MOST_UNPACKED

    @classmethod
    def of_path(cls, path: Path) -> Self:
        if path.is_file():
            return cls(path.name, lambda: path.open("rb"))
        # A pipe can be read only once, so it is copied.
        with path.open("rb") as pipe, NamedTemporaryFile(delete=False) as copy:
            kept = Path(copy.name)
            source = cls(path.name, lambda: kept.open("rb"))
            weakref.finalize(source, kept.unlink)
            shutil.copyfileobj(pipe, copy)
        return source

    @classmethod
    def of_text(cls, text: str, name: str) -> Self:
        return cls(name, partial(io.BytesIO, text.encode()))

    @classmethod
    def of_base64(cls, encoded: str, name: str) -> Self:
        try:
            data = base64.b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            raise InputError("“file” is not base64. Encode the file's bytes, or send it as text.") from None
        source = cls(name, partial(io.BytesIO, data), in_request=True)
        with source.open() as file:
            data = file.read(MOST_UNPACKED + 1)
        is_text = b"\0" not in data
        source.check_unpacked(len(data), max(map(data.count, b"\r\n")) if is_text else 0)
        if data.startswith(_GZIP):
            raise InputError(f"{name} was packed twice. Unpack it once.")
        return cls(name, partial(io.BytesIO, data), in_request=True)

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes] | gzip.GzipFile]:
        with self.raw() as file:
            packed = file.read(2) == _GZIP
            file.seek(0)
            try:
                yield gzip.GzipFile(fileobj=file) if packed else file
            except gzip.BadGzipFile, EOFError, zlib.error:
                raise self.damaged("gzip file") from None

    def start(self) -> bytes:
        with self.open() as file:
            return file.read(8)

    def lines(self) -> Iterator[str]:
        with self.open() as file, io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
            for number, line in enumerate(iter(partial(text.readline, MOST_IN_MEMORY + 1), ""), 1):
                self.check_in_memory(len(line), f"Line {number:,} of {self.name}")
                if fault := _NOT_TEXT.search(line):
                    cause = ", which holds a zero byte" * (fault[0] == "\0")
                    raise InputError(
                        f"{self.name} is not UTF-8 text at line {number:,}{cause}. "
                        "Save it as UTF-8 (in a spreadsheet, “CSV UTF-8”)."
                    )
                yield line.lstrip("\ufeff")  # joined files have a byte order mark where each part begins

    def text(self) -> str:
        whole = io.StringIO()
        for line in self.lines():
            whole.write(line)
            self.check_in_memory(whole.tell(), self.name)
        return whole.getvalue()

    def check_in_memory(self, size: int, what: str) -> None:
        if size > MOST_IN_MEMORY:
            raise LimitError(
                f"{what} is larger than {MOST_IN_MEMORY // 10**6} MB, which is the most that is read at once. "
                "Save the file as CSV or JSON Lines, with one row on each line."
            )

    def check_unpacked(self, size: int, lines: int = 0) -> None:
        if self.in_request and (size > MOST_UNPACKED or lines > MOST_UNPACKED_LINES):
            raise LimitError(
                f"{self.name} unpacks to more than {MOST_UNPACKED // 10**6} MB or {MOST_UNPACKED_LINES:,} lines, "
                "which is the most for a file in a request. Use `headscope scan` or `headscope experiment`."
            )

    def damaged(self, kind: str) -> InputError:
        return InputError(f"{self.name} is not a whole {kind}. Save or download it again.")
