import json
import re

import pytest
from playwright.sync_api import expect

from support import serving

LESSON = "/learn/queries-keys-values"


def start_class(visit, **where):
    lecturer = visit("/teach", **where)
    lecturer.get_by_role("button", name="Start a class").click()
    link = lecturer.locator("main .join-link").inner_text()
    student = visit(link[link.index("/join/") :], phone=True, wait=False, **where)
    student.wait_for_url("**/learn")
    return lecturer, student


def box(page):
    return page.get_by_label("X, row 1, column 1").first


def test_follow_detach_and_rejoin(visit, server):
    lecturer, student = start_class(visit)
    assert lecturer.serious_violations() == []
    sent = []
    student.on("request", lambda request: "/rooms/" in request.url and sent.append(request.method))
    lecturer.goto(server.url + LESSON)
    box(lecturer).fill("3")
    expect(box(student)).to_have_value("3")

    box(student).fill("7")
    expect(student.get_by_text("On your own")).to_be_visible()
    with lecturer.expect_response(lambda reply: "%5B%5B4" in (reply.request.post_data or "")):
        box(lecturer).fill("4")
    expect(box(student.idle())).to_have_value("7")
    student.get_by_role("button", name="Rejoin").click()
    expect(box(student)).to_have_value("4")
    assert set(sent) == {"GET"}

    lecturer.get_by_role("button", name="Start presenting").click()
    lecturer.get_by_role("button", name="Stop presenting").wait_for()
    while lecturer.link["step"] != "3":
        lecturer.keyboard.press("PageDown")
    expect(student.get_by_role("heading", name="Put it to use")).to_be_in_viewport()

    lecturer.goto(f"{server.url}/#model=tiny-encoder&layer=1&head=0")
    expect(student.locator(".finding h2")).to_contain_text("it → trophy")
    lecturer.get_by_label("Head", exact=True).select_option("1")
    expect(student.locator(".finding")).to_contain_text("Head 1.1")
    assert student.serious_violations() == []

    with lecturer.expect_request(
        lambda request: request.method == "PUT" and "worksheets" in request.frame.url
    ) as put:
        lecturer.goto(f"{server.url}/learn/worksheets?kind=family&key=true")
    assert "tiny-encoder" in put.value.post_data, "the answer key is not sent"
    lecturer.goto(f"{server.url}/teach")
    lecturer.get_by_role("button", name="End the class").click()
    expect(student.get_by_text("The class has ended.")).to_be_visible()


def status(student):
    return student.get_by_label("Class", exact=True).get_by_role("status")


def test_following_is_shown_only_when_it_is_true(visit, server):
    lecturer, student = start_class(visit)
    lecturer.goto(f"{server.url}/learn/masks")
    student.wait_for_url("**/learn/masks*")
    for earlier in ("**/learn", "**/join/*"):
        student.go_back()
        student.wait_for_url(earlier)
        expect(status(student)).to_have_text("On your own")
    student.get_by_role("button", name="Rejoin").click()
    text = student.get_by_label("Text").first
    text.fill("typed and never run")
    student.get_by_role("button", name="Rejoin").click()
    expect(text).to_have_value(re.compile("^the customer"))

    text.fill("my own words")
    text.press("Enter")
    student.wait_for_url("**own*")
    student.get_by_role("button", name="Rejoin").click()
    expect(status(student)).to_have_text("Following the lecturer")
    student.go_back()
    expect(status(student)).to_have_text("On your own")
    expect(text).to_have_value("my own words")
    student.get_by_role("button", name="Rejoin").click()
    student.reload()
    expect(status(student)).to_have_text("Following the lecturer")
    student.goto(f"{server.url}/learn/scaling")
    expect(status(student)).to_have_text("On your own")

    newer = type(lecturer)(lecturer.context.new_page())
    newer.goto(f"{server.url}/teach")
    newer.get_by_role("button", name="Start a class").click()
    expect(lecturer.get_by_label("Presenter")).to_contain_text("Another tab has taken over")
    newer.goto(server.url + LESSON)
    student.get_by_role("button", name="Rejoin").click()
    expect(box(student)).to_have_value("1")
    lecturer.get_by_role("button", name="Present from this one").click()
    student.wait_for_url("**/learn/masks*")
    expect(newer.get_by_label("Presenter")).to_contain_text("Another tab has taken over")


def test_phones_follow_training_and_solutions_and_keep_their_own_exercise(visit, server):
    lecturer, student = start_class(visit)
    student.goto(f"{server.url}/learn/exercises/additive?seed=mine")
    student.idle().locator(".question input").first.fill("42")
    lecturer.goto(f"{server.url}/learn/exercises/additive?seed=board")
    student.get_by_role("button", name="Rejoin").click()
    lecturer.idle().get_by_text("Worked solution").nth(1).click()
    expect(student.locator(".solution").nth(1)).to_be_visible()
    expect(student.locator("#earlier")).to_contain_text("mine")

    lecturer.goto(f'{server.url}/train#task=reverse&changes={{"length":4,"steps":30}}')
    lecturer.idle().press_button("Train")
    for each in (lecturer, student):
        expect(each.locator("article [role=status]")).to_have_text("Done")
    assert student.idle().plotted(".attention")["z"] == lecturer.idle().plotted(".attention")["z"]
    expect(status(student)).to_have_text("Following the lecturer")

    student.goto(f"{server.url}/learn/exercises/additive")
    expect(student.locator(".question input").first).to_have_value("42")


def test_the_class_answers_a_check_and_guesses_where_a_word_looks(visit, server):
    lecturer, first = start_class(visit)
    second = visit(
        lecturer.locator("main .join-link").inner_text().removeprefix(server.url), phone=True, wait=False
    )
    lecturer.goto(f"{server.url}/learn/scaling")
    lecturer.idle().press_button("Ask the class")
    for student, choices in ((first, (0, 1)), (second, (1,))):
        expect(student.get_by_text("Answers are anonymous")).to_be_visible()
        for choice in choices:
            student.get_by_role("radio").nth(choice).check()
    expect(lecturer.locator(".poll")).to_contain_text("2 answers")
    lecturer.get_by_role("button", name="Draw new vectors").first.click()
    expect(first.get_by_text("Your lecturer will ask this")).to_be_visible()
    expect(first.locator(".option p:visible")).to_have_count(0)
    lecturer.idle().press_button("Ask the class")
    lecturer.press_button("Show the answers")
    expect(lecturer.locator(".option output")).to_have_text(["0% (0)", "100% (2)", "0% (0)"])
    expect(first.locator(".option.right p")).to_be_visible()

    lecturer.goto(f"{server.url}/#model=tiny-encoder&layer=1&head=0")
    lecturer.idle().get_by_role("button", name="Ask the class").click()
    for student, word in ((first, "trophy"), (second, "suitcase")):
        student.get_by_role("button", name=word).click()
        assert "%" not in student.locator("main").inner_text()
    expect(lecturer.locator(".guess")).to_contain_text("2 answers")
    assert (first.serious_violations(), first.overflows()) == ([], False)
    lecturer.press_button("Show the answers")
    expect(lecturer.locator(".class-side li", has_text="suitcase")).to_contain_text("50%")
    share = lecturer.locator(".sides li", has_text="trophy").last.inner_text().split()[-1]
    expect(first.locator(".guess")).to_contain_text(f"You said “trophy”, which gets {share}")
    expect(status(first)).to_have_text("Following the lecturer")
    expect(lecturer.press_button("Back to the explorer").locator(".finding h2")).to_have_text(
        f"it → trophy: {share}"
    )


def test_an_answer_ends_with_its_class_and_a_repeated_word_is_numbered(visit, server):
    lecturer, student = start_class(visit)
    question = (
        f"{server.url}/#model=tiny-encoder&text=the+box+was+in+the+suitcase&layer=1&head=0&guess=asking"
    )
    lecturer.goto(question)
    student.get_by_role("button", name="box").click()
    expect(student.get_by_text("Sent.")).to_be_visible()
    lecturer.goto(f"{server.url}/teach")
    lecturer.get_by_role("button", name="End the class").click()
    expect(status(student)).to_have_text("The class has ended.")
    lecturer.get_by_role("button", name="Start a class").click()
    lecturer.locator("main .join-link").wait_for()
    lecturer.goto(question)
    expect(student.get_by_text("Pick one.")).to_be_visible()

    student.get_by_role("button", name="the", exact=True).last.click()
    expect(lecturer.locator(".guess")).to_contain_text("1 answer")
    lecturer.press_button("Show the answers")
    expect(student.locator(".guess")).to_contain_text("You said “the” (2nd)")
    expect(lecturer.locator(".class-side bdi", has_text="the")).to_have_text(["the (1st)", "the (2nd)"])


def test_a_class_outlives_its_server(visit):
    with serving() as first:
        lecturer, student = start_class(visit, url=first.url)
        lecturer.goto(first.url + LESSON)
        expect(box(student)).to_have_value("1")
    expect(student.get_by_text("Reconnecting…")).to_be_visible()
    box(lecturer).fill("5")
    with serving("--port", first.url.rpartition(":")[2]):
        expect(box(student)).to_have_value("5")
        expect(student.get_by_text("Following the lecturer")).to_be_visible()


def test_the_clicker_steps_through_a_lesson_in_large_type(visit):
    page = visit("/learn/scaling")
    page.set_viewport_size({"width": 1920, "height": 1080})
    title = page.get_by_role("heading", name="Wider keys")
    small = page.locator(".slider b").first.bounding_box()["height"]
    page.get_by_role("button", name="Present", exact=True).click()
    expect(page.locator(".step:visible")).to_have_count(1)
    assert page.locator(".slider b").first.bounding_box()["height"] > 1.4 * small
    page.get_by_role("slider").first.focus()
    page.keyboard.press("PageDown")
    expect(title).to_be_hidden()
    expect(page.locator(".step:visible plot-figure svg").first).to_be_visible()
    page.keyboard.press("ArrowLeft")
    expect(title).to_be_visible()
    assert not page.overflows()
    for _ in range(4):
        page.keyboard.press("PageDown")
    page.wait_for_url("**/learn/additive-attention*")
    expect(page.idle().locator(".step:visible")).to_have_count(1)


def test_saved_views_travel_by_file_and_by_link(visit, server):
    page = visit(LESSON, step=2)
    page.get_by_role("button", name="Present", exact=True).click()
    page.press_button("Save view")
    page.goto(f"{server.url}/#model=tiny-encoder&text=the+box+was+big")
    page.idle().press_button("Save view")
    page.get_by_role("link", name="Views and class").click()
    with page.expect_download() as download:
        page.press_button("Download")
    page.press_button("Copy link")
    titles = ["Queries, keys, values: Mix the values", "Headscope: the box was big"]
    assert [each["title"] for each in json.loads(download.value.path().read_text())["views"]] == titles

    by_link = visit(page.evaluate("navigator.clipboard.readText()").removeprefix(server.url))
    expect(by_link.get_by_label("Title of view 2")).to_have_value(titles[1])
    by_file = visit("/teach")
    with by_file.expect_file_chooser() as chooser:
        by_file.press_button("Open a file…")
    chooser.value.set_files(download.value.path())
    by_file.get_by_role("button", name="Present these").click()
    expect(by_file.locator(".step:visible h3")).to_have_text("Mix the values")
    by_file.get_by_text("1 of 2").wait_for()
    by_file.idle().keyboard.press("PageDown")
    expect(by_file.get_by_label("Text", exact=True)).to_have_value("the box was big")
    by_file.get_by_text("2 of 2").wait_for()
    by_file.set_viewport_size({"width": 1440, "height": 500})
    by_file.idle().keyboard.press("PageDown")
    assert by_file.evaluate("() => scrollY") > 300
    by_file.get_by_role("link", name="Lessons").click()
    by_file.get_by_role("button", name="Next").wait_for()
    expect(by_file.get_by_text("2 of 2")).to_have_count(0)

    more = {"format": "headscope-views", "version": 1, "views": [{"title": "New", "view": "/long"}]}
    by_file.goto(f"{server.url}/teach#views={json.dumps(more)}")
    expect(by_file.locator(".saved-views li")).to_have_count(3)


@pytest.mark.parametrize(
    ("views", "says"),
    [
        (
            '{"format": "headscope-views", "version": 1, "views": [{"view": "/learn/masks#step=1"}]}',
            "Opened 1 view",
        ),
        ('{"format": "headscope-views", "version": 2, "views": []}', "format 2.*Update it"),
        ('{"format": "headscope-views", "version": 1, "views": [{"view": "//elsewhere"}]}', "View 1 is not"),
        ('{"format": "headscope-vi', "cut short"),
        ("[]", "not a list of Headscope views"),
    ],
)
def test_reading_views(visit, views, says):
    expect(visit("/teach", views=views).locator("#views")).to_contain_text(re.compile(says))
