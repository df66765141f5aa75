"""The site's pages and assets. Every link is relative and names a file, so any web host serves it under any path."""

import re
import shutil
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from headscope.app.classroom.course import Lesson, exercise_context, lesson_context
from headscope.app.http.pages import TEMPLATES
from headscope.app.publishing.views import SavedView
from headscope.model.errors import InputError
from headscope.model.lessons.kinds import KINDS
from headscope.static import STATIC

# Besides lessons and exercises, a saved view may be of these, because their link holds all that they show.
_OTHER_PAGES = {"/": "explorer", "/long": "long", "/media": "media"}


@dataclass
class Site:
    folder: Path
    seeds: list[str]
    lessons: dict[str, Lesson]
    _seeds_of: dict[str, list[str]] = field(init=False)  # by kind; a saved view may add one
    _other_pages: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._seeds_of = defaultdict(self.seeds.copy)
        taught = {kind for lesson in self.lessons.values() for kind in lesson.exercises}
        self._kinds = {name: kind for name, kind in KINDS.items() if name in taught}

    def address_of(self, view: str) -> str:
        """The site's address for a view on the server. A page or seed that the site lacks is added to it."""
        _, _, path, query, fragment = urlsplit(view)
        name = path.rpartition("/")[2]
        if path == "/learn":
            file = "index"
        elif path == f"/learn/{name}" and name in self.lessons:
            file = f"learn/{name}"
        elif path == f"/learn/exercises/{name}" and name in self._kinds:
            seeds = self._seeds_of[name]
            if (seed := parse_qs(query).get("seed", seeds)[0]) not in seeds:
                seeds.append(seed)
            file = f"exercises/{name}-{seeds.index(seed) + 1}"
        elif path in _OTHER_PAGES:
            self._other_pages.add(file := _OTHER_PAGES[path])
        else:
            raise InputError(
                f"The page {path} is not part of the site. Remove its view, or publish its lesson too."
            )
        return f"{file}.html{'#' * bool(fragment)}{fragment}"

    def write(self, views: list[SavedView]) -> list[str]:
        """Gives the addresses of the lessons and exercises."""
        listed = [
            (each.title or f"View {number}", self.address_of(each.view))
            for number, each in enumerate(views, 1)
        ]
        rows: list[tuple[Lesson, None]] = [(lesson, None) for lesson in self.lessons.values()]
        self._page("index.html", "learn/course.html", lessons=rows, kinds=self._kinds, views=listed)
        for name in self._other_pages:
            self._page(f"{name}.html", f"{name}.html")
        written = [
            self._page(f"learn/{name}.html", "learn/lesson.html", **lesson_context(lesson, self.lessons))
            for name, lesson in self.lessons.items()
        ]
        for kind in self._kinds:
            for number, seed in enumerate(seeds := self._seeds_of[kind], 1):
                context = exercise_context(kind, seed, self.lessons)
                written.append(
                    self._page(
                        f"exercises/{kind}-{number}.html", "learn/exercise.html", seeds=seeds, **context
                    )
                )
        self._assets()
        return written

    def _page(self, file: str, template: str, **context: object) -> str:
        root = ".." if "/" in file else "."
        text = TEMPLATES.env.get_template(template).render(
            context, root=root, published=True, section="learn"
        )
        text = re.sub(
            rf'href="{re.escape(root)}(/learn[^"]*)"',
            lambda link: f'href="{root}/{self.address_of(link[1])}"',
            text,
        )
        (self.folder / file).parent.mkdir(exist_ok=True)
        (self.folder / file).write_text(text, "utf-8")
        return file

    def _assets(self) -> None:
        unused = shutil.ignore_patterns("__*", "*.d.ts", "swagger-ui", "samples", "README.md")
        shutil.copytree(STATIC, self.folder / "static", ignore=unused)
        plotly = self.folder / "static/vendor/plotly/plotly-cartesian.min.js"
        plotly.with_name("plotly.bin").write_bytes(zlib.compress(plotly.read_bytes(), 9))
        plotly.unlink()
