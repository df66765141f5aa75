"""Write the course, with every answer that its pages need."""

import asyncio
import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from pydantic import ByteSize

from headscope.app.classroom.course import lessons
from headscope.app.publishing.browser import browsing
from headscope.app.publishing.pages import Site
from headscope.app.publishing.recorder import recording
from headscope.app.publishing.views import SavedView
from headscope.app.server import create_app
from headscope.app.settings import Settings
from headscope.model.errors import InputError
from headscope.model.progress import report
from headscope.model.writing import write_file

TRACE_CACHE = ByteSize(512 << 20)  # each figure is visited once, so few Traces are asked for again
MARKER = "headscope-site.json"
_OWN_FOLDERS = ("answers", "exercises", "learn", "static")


def publish(
    folder: Path,
    seeds: Sequence[str],
    views: Sequence[SavedView] = (),
    numbers: Sequence[int] = (),
    **plan: Any,
) -> None:
    """The folder is changed only when all is computed.

    `numbers` are those of the lessons, by default all. `plan` is that of static/js/learn/tour.js.
    """
    course = {name: lesson for name, lesson in lessons().items() if lesson.number in numbers or not numbers}
    if unknown := set(numbers) - {lesson.number for lesson in course.values()}:
        raise InputError(f"There is no lesson {min(unknown)}. Choose from 1 to {len(lessons())}.")
    if folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists():
        raise InputError(
            f"{folder} holds other files. Name a new folder, or one that was published to before."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.resolve().name}-", dir=folder.resolve().parent) as draft:
        site = Site(Path(draft), list(seeds), course)
        visits: dict[str, dict[str, Any] | None] = dict.fromkeys(site.address_of(each.view) for each in views)
        visits |= dict.fromkeys(site.write(list(views)), plan)
        asyncio.run(_record(site, visits))
        write_file(folder / MARKER, json.dumps({"format": "headscope-site", "version": 1}).encode())
        made = list(site.folder.iterdir())
        for name in _OWN_FOLDERS:  # moved aside, since renaming is quick and deleting can stop half way
            if (folder / name).exists():
                (folder / name).replace(site.folder / f"old-{name}")
        for each in made:
            each.replace(folder / each.name)


def check_kept(folder: Path, input: Path) -> None:
    """Refuse an input file that publishing to the folder would delete."""
    if any(input.resolve().is_relative_to(folder.resolve() / name) for name in _OWN_FOLDERS):
        raise InputError(f"{input} is in a folder that publishing replaces. Move it elsewhere first.")


async def _record(site: Site, visits: dict[str, dict[str, Any] | None]) -> None:
    app = create_app(Settings(host="127.0.0.1", classroom=False, root_path="", trace_cache=TRACE_CACHE))
    api = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost/api/v1/")
    async with (
        app.router.lifespan_context(app),
        api,
        browsing() as visit,
        recording(site.folder, api) as host,
    ):
        # All are fetched before the pages see the catalogue, or they would offer to download them.
        for model in {model: None for lesson in site.lessons.values() for model in lesson.models}:
            await app.state.engine.model(model)
        for done, (address, plan) in enumerate(visits.items()):
            report(f"Computing {address.partition('#')[0]}", done, len(visits))
            if errors := await visit(f"{host}/{address}", plan):
                raise InputError(
                    f"{address[:200]} cannot be published, because it shows an error. {errors[0]}"
                )
