"""Installed from a wheel or a git URL, Headscope works outside the checkout, beside a user's own model.py."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import httpx
import pytest

from headscope.model.core.media import Media
from headscope.model.errors import UnsupportedError
from support import ROOT, TROPHY, serving

pytestmark = pytest.mark.extended

FOLDERS = ("app/", "model/", "static/", "templates/")


def git(folder, *arguments):
    return subprocess.check_output(
        ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments],
        text=True,
    )


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        git(folder, *command)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", folder, checkout],
        check=True,
        capture_output=True,
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_tracked_source_file_once(checkout, wheel):
    tracked = git(checkout, "ls-files").splitlines()
    expected = {f"headscope/{name}" for name in tracked if name.startswith(FOLDERS)}
    expected |= {
        name.removeprefix("src/")
        for name in tracked
        if name.startswith("src/") and not (checkout / name).is_symlink()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_a_clone_made_as_on_windows_has_the_same_bytes(checkout, tmp_path):
    git(tmp_path, "clone", "-q", "--config", "core.autocrlf=true", checkout, ".")
    names = [name for name in git(checkout, "ls-files").splitlines() if (checkout / name).is_file()]
    assert "run" in names
    assert [name for name in names if (tmp_path / name).read_bytes() != (checkout / name).read_bytes()] == []


def test_modules_are_served_as_javascript_whatever_the_system_says():
    script = """import mimetypes
mimetypes.add_type("text/plain", ".js")
from starlette.staticfiles import StaticFiles
from starlette.testclient import TestClient
from headscope.static import STATIC
print(TestClient(StaticFiles(directory=STATIC)).get("/js/shell.js").headers["content-type"])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("text/javascript")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_main_job(source, checkout, wheel, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    target = wheel if source == "wheel" else f"git+{checkout.as_uri()}"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", target],
        check=True,
        capture_output=True,
    )
    # The dependencies are borrowed. A folder named in a .pth file does not bring its editable installs along.
    (next((tmp_path / "env").glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    for own in ("model.py", "app.py"):
        (tmp_path / own).write_text("MINE = True\n")

    script = f"""import headscope, model
print(model.MINE, headscope.__file__, headscope.run({TROPHY!r}, "tiny-encoder").prediction.text)"""
    mine, place, answer = subprocess.check_output([python, "-c", script], cwd=tmp_path, text=True).split()
    assert (mine, Path(place).is_relative_to(tmp_path), answer) == ("True", True, "trophy")
    with serving(command=tmp_path / "env/bin/headscope", cwd=tmp_path) as server:
        body = {"text": TROPHY, "layer": 8, "head": 10}
        assert httpx.post(f"{server.url}/api/v1/attention", json=body, timeout=300).json()["weights"][11][
            2
        ] == pytest.approx(0.816, abs=0.005)
        for path in (
            "/",
            "/learn/masks",
            "/static/js/explorer/page.js",
            "/static/vendor/plotly/plotly-cartesian.min.js",
        ):
            httpx.get(server.url + path).raise_for_status()


@pytest.mark.parametrize(
    ("library", "extra", "read"),
    [
        ("av", "sound", lambda: Media.of(b"RIFF").samples(16_000, 1)),
        ("pillow_heif", "heic", lambda: Media.of(b"\0\0\0\x18ftypheic").picture()),
    ],
)
def test_a_missing_extra_names_its_install_command(library, extra, read, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UnsupportedError, match=rf'pip install ".\[{extra}\]"'):
        read()
    assert Media.of((ROOT / "static/samples/cat.jpg").read_bytes()).picture().mode == "RGB"
