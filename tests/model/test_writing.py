import os
import re
import resource
import signal
import subprocess

import pytest
from typer.testing import CliRunner

from headscope.cli import cli
from headscope.model.writing import write_file
from support import HEADSCOPE, ROOT


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path):
    (file := tmp_path / "a.html").write_text("old")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"File too large.*a\.html"):
            write_file(file, bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


def test_a_link_and_a_private_mode_outlast_a_write(tmp_path):
    (file := tmp_path / "a").touch(0o600)
    (link := tmp_path / "link").symlink_to(file)
    write_file(link, b"new")
    assert (link.is_symlink(), file.read_bytes(), file.stat().st_mode & 0o777) == (True, b"new", 0o600)


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("train text --text book.txt --output ./book.txt", "one of the inputs"),
        ("scan book.txt --output book.txt", "one of the inputs"),
        ("why --media book.txt --output book.txt", "one of the inputs"),
        ("call run media=book.txt --output book.txt", "one of the inputs"),
        ("why Hello --model book.txt --output book.txt", "one of the inputs"),
        ("scan book.txt --model . --output config.json", "one of the inputs"),
        ("call run text=a model=. --output config.json", "one of the inputs"),
        ("experiment sweep config.json --output config.json", "one of the inputs"),
        ("export config.json --output config.json", "one of the inputs"),
        ("publish .. --views ../static/views.json", "publishing replaces"),
        ("scan book.txt --model never/loaded --output missing/a.json", "no such file or directory"),
        ("show Hello --model never/loaded --output missing/a.csv", "no such file or directory"),
        ("sweep Hello --answer a --rival b --model never/loaded --output .", "it is a folder"),
    ],
)
def test_an_output_is_checked_before_the_work(tmp_path, monkeypatch, command, says):
    monkeypatch.chdir(tmp_path)
    (book := tmp_path / "book.txt").write_text("A long book. " * 50)
    (tmp_path / "config.json").write_text("{}")
    result = CliRunner().invoke(cli, command.split())
    assert (result.exit_code, says in result.stderr, book.read_text()) == (1, True, "A long book. " * 50)


def test_a_file_on_standard_input_is_not_written_over(tmp_path):
    (book := tmp_path / "book.txt").write_text("A long book.")
    with book.open() as file:
        result = subprocess.run(
            [HEADSCOPE, "why", "-", "--output", book], stdin=file, capture_output=True, text=True
        )
    assert (result.returncode, "one of the inputs" in result.stderr, book.read_text()) == (
        1,
        True,
        "A long book.",
    )


def test_a_write_protected_file_is_not_replaced(tmp_path, monkeypatch):
    (file := tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode binds root, as which tests may run
    with pytest.raises(PermissionError):
        write_file(file, b"new")
    assert file.read_text() == "old"


def test_nothing_else_writes_a_file():
    """But for publishing, which fills a draft folder."""
    writes = re.compile(
        r"""\.write_(text|bytes)\(|\bopen\([^)]*["'][wax]b?["']|\bsave_file\(|torch\.save\([^)]*path"""
    )
    files = [file for folder in ("app", "model", "src") for file in (ROOT / folder).rglob("*.py")]
    assert {
        file.relative_to(ROOT).as_posix() for file in files if writes.search(file.read_text("utf-8"))
    } == {
        "model/writing.py",
        "app/publishing/pages.py",
        "app/publishing/recorder.py",
    }
