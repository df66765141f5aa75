import resource
import signal

import pytest
from typer.testing import CliRunner

from headscope.cli import cli
from headscope.model.writing import write_file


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
        ("show Hello --model never/loaded --output missing/a.csv", "no such file or directory"),
        ("sweep Hello --answer a --rival b --model never/loaded --output .", "it is a folder"),
    ],
)
def test_an_output_is_checked_before_the_work(tmp_path, monkeypatch, command, says):
    monkeypatch.chdir(tmp_path)
    (book := tmp_path / "book.txt").write_text("A long book. " * 50)
    result = CliRunner().invoke(cli, command.split())
    assert (result.exit_code, says in result.stderr, book.read_text()) == (1, True, "A long book. " * 50)
