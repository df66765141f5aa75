"""Every choice of every figure draws, on the server and in the published course."""

import json
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from headscope.app.classroom.course import lessons
from headscope.app.publishing.publish import publish
from headscope.app.publishing.views import SavedView
from headscope.cli import cli
from headscope.model.lessons.kinds import exercise

PLAN = {"most": 2}  # the two ends of each slider, sentence and grid
LINKED = (4, 7, 11)  # lessons that are always published, since other tests follow links to them
TOUR = r"""async (plan) => {
    const faults = [];
    let drawn = 0;
    const isBlank = (plot) => !plot.querySelector(".plot image, .plot path, .heatmaplayer image, .scatterlayer path");
    function inspect(figure, pressed) {
        const all = (selector) => [...figure.querySelectorAll(selector)];
        const drawings = all("fitted-picture, .drawing").map((each) => each.innerHTML);
        const found = [
            ...[figure.textContent, ...drawings].join(" ").match(/.{0,30}\b(null|NaN|undefined|Infinity)\b/g) ?? [],
            ...all(".problem, .placeholder, .offer, .left-out").map((each) => each.className + each.textContent),
            ...all("plot-figure").filter(isBlank).map((each) => `blank ${each.ariaLabel}`),
            ...all(".panels > div, .answer, fitted-picture").filter((each) => !each.offsetHeight).map(() => "empty"),
        ];
        drawn++;
        faults.push(...found.map((fault) => `${figure.dataset.id}, after ${pressed.join(" > ")}: ${fault}`));
    }
    await (await import("headscope/learn/tour.js")).tour({ ...plan, inspect });
    return { drawn, faults };
}"""
VIEWS = [
    SavedView(title="<b>Ours</b>", view="/#model=tiny-encoder&text=the+box+was+big&layer=1&head=0"),
    SavedView(title="Typed", view="/learn/masks#step=0&masks=%7B%22text%22%3A%22one+two%22%7D"),
    SavedView(title="Homework", view="/learn/exercises/family?seed=zo%C3%AB"),
]


class Host(SimpleHTTPRequestHandler):
    """The plainest of web hosts: it does not compress, and does not serve a folder as a page."""

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory, request):
    """It has the lessons whose tests were chosen to run."""
    root = tmp_path_factory.mktemp("host")
    chosen = (item.callspec.params["name"] for item in request.session.items if "first_visit" in item.name)
    numbers = [*LINKED, *(lessons()[name].number for name in chosen)]
    # In a process of its own, which gives its models' memory back.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(publish, root / "my course/2027", ["cs-1"], VIEWS, numbers, **PLAN).result()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Host, directory=root)) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}/my%20course/2027"
        host.shutdown()


def faults_in(page):
    found = page.evaluate(TOUR, PLAN)
    assert found["drawn"] > 2 * page.locator(".figure").count()
    return found["faults"]


@pytest.mark.parametrize("name", lessons())
def test_every_choice_draws_in_the_published_course_whose_first_visit_is_small(visit, site, name):
    page = visit(f"/learn/{name}.html", url=site)
    sizes = page.evaluate("() => performance.getEntries().map((each) => each.transferSize ?? 0)")
    assert 500_000 < sum(sizes) < 1_500_000
    assert faults_in(page) == []


@pytest.mark.parametrize("name", lessons())
def test_every_choice_of_every_figure_draws_on_the_server(visit, name):
    assert faults_in(visit(f"/learn/{name}")) == []


def test_a_student_revises_without_a_server(visit, site):
    page = visit("/index.html", url=site, phone=True)
    assert (page.serious_violations(), page.overflows()) == ([], False)
    page.get_by_role("link", name="<b>Ours</b>").click()
    expect(page.locator(".finding h2")).to_contain_text("big →")
    page.get_by_role("link", name="The course").click()
    page.get_by_role("link", name="Typed").click()
    figure = page.idle().locator(".figure").first
    expect(figure).to_contain_text("“two” sees 2 words")
    figure.get_by_label("Text").fill("not computed ahead")
    figure.get_by_role("button", name="Run").click()
    expect(figure.get_by_role("alert").first).to_contain_text("needs the running Headscope program")
    page.press_button("Back to the lesson's own example")
    expect(figure).to_contain_text("“very” sees 4 words")

    page.get_by_role("link", name="Lessons").click()
    page.get_by_role("link", name="Homework").click()
    step = exercise("family", "zoë").steps[0]
    page.idle().locator(f"#{step.id}").get_by_label(step.answer, exact=True).check()
    page.get_by_role("button", name="Check").first.click()
    expect(page.get_by_role("status").first).to_have_text("Right.")
    page.goto(f"{site}/exercises/additive-1.html")
    page.idle().locator(".question input").first.fill("1")
    page.get_by_role("button", name="Check").first.click()
    expect(page.get_by_role("status").first).to_contain_text("Compare yours with the worked solution")


@pytest.mark.parametrize(
    ("views", "says"),
    [
        ([{"view": "/train"}], "/train is not part of the site"),
        ([{"view": "//elsewhere"}], "“views.0.view”"),
        (None, "holds other files"),
    ],
)
def test_publishing_refuses_early_and_touches_nothing(tmp_path, views, says):
    (file := tmp_path / "views.json").write_text(
        json.dumps({"format": "headscope-views", "version": 1, "views": views or []})
    )
    result = CliRunner().invoke(
        cli, ["publish", str(tmp_path / ("site" if views else "")), "--views", str(file)]
    )
    assert (result.exit_code, says in result.stderr) == (1, True)
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [file]
