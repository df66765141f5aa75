"""The explorer, a lesson and following, in Firefox.

Playwright cannot drive the ESR release, so this speaks WebDriver BiDi to it.
"""

import json
import shutil
import subprocess
import time
from contextlib import closing
from itertools import count

import numpy as np
import pytest
import websocket

ENTER = "\ue007"


class Firefox:
    def __init__(self, socket):
        self.socket, self.ids, self.faults = socket, count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": (id := next(self.ids)), "method": method, "params": params}))
        while (message := json.loads(self.socket.recv())).get("id") != id:
            if message["params"].get("level") == "error":
                self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


class Window:
    """It has storage of its own, like another person's browser."""

    def __init__(self, firefox, width):
        self.firefox = firefox
        person = firefox.send("browser.createUserContext")
        self.context = firefox.send("browsingContext.create", type="window", **person)["context"]
        self.send("browsingContext.setViewport", viewport={"width": width, "height": 900})

    def send(self, method, **params):
        return self.firefox.send(method, context=self.context, **params)

    def open(self, url):
        self.send("browsingContext.navigate", url=url, wait="interactive")

    def wait_for(self, expression):
        """Its value, once that is truthy. `$` is `document.querySelector`, and `button` finds one by its text."""
        script = f"""(async () => {{
            const $ = (selector) => document.querySelector(selector);
            const buttons = [...document.querySelectorAll("button")];
            const button = (text) => buttons.find((each) => each.textContent.trim() === text);
            return JSON.stringify((await ({expression})) || null);
        }})()"""
        deadline, reply = time.monotonic() + 30, None
        while time.monotonic() < deadline:
            try:
                reply = self.firefox.send(
                    "script.evaluate", expression=script, target={"context": self.context}, awaitPromise=True
                )
            except AssertionError as error:  # the page was being left
                reply = {"error": error}
            if value := json.loads(reply.get("result", {}).get("value", "null")):
                return value
            time.sleep(0.05)
        pytest.fail(f"{expression} never held: {reply}")

    def click(self, element):
        box = self.wait_for(
            f"({element}.scrollIntoView({{block: 'center'}}), {element}.getBoundingClientRect())"
        )
        place = {"x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        steps = [
            {"type": "pointerMove", **place},
            *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")),
        ]
        self.send("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def type(self, field, keys):
        self.click(field)
        self.wait_for(f"{field}.select() ?? true")
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send("input.performActions", actions=[{"type": "key", "id": "keys", "actions": steps}])


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "No skip: without Firefox this test fails. `./run test` installs it on Debian."
    (tmp_path / "user.js").write_text('user_pref("network.dns.disabled", true);')  # it calls no other host
    command = [program, "--headless", "--no-remote", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "BiDi listening" in line).split()[-1]
            with closing(
                websocket.create_connection(f"{address}/session", 60, suppress_origin=True)
            ) as socket:
                yield (firefox := Firefox(socket))
        finally:
            process.terminate()
    assert firefox.faults == []


def test_a_class_follows_a_lesson_and_the_explorer(firefox, server, api):
    lecturer, student = Window(firefox, 1440), Window(firefox, 390)
    lecturer.open(f"{server.url}/#model=tiny-encoder&layer=1&head=0")
    lecturer.wait_for("$('.finding h2').textContent.includes('it → trophy')")
    lecturer.type("$('#field-text')", "the box was big ")
    cells = "(z => z.length === 4 && z)($('[role=tabpanel] plot-figure > div').data.at(-1).z)"
    wanted = api("attention", model="tiny-encoder", text="the box was big", layer=1, head=0)["weights"]
    np.testing.assert_allclose(lecturer.wait_for(cells), wanted, atol=1e-5)

    lecturer.open(f"{server.url}/teach")
    lecturer.click("button('Start a class')")
    link = lecturer.wait_for("$('main .join-link').textContent")
    student.open(server.url + link[link.index("/join/") :].strip())
    student.wait_for("location.pathname === '/learn'")

    box = """$('[aria-label="X, row 1, column 1"]')"""
    lecturer.open(f"{server.url}/learn/queries-keys-values")
    lecturer.type(box, "3")
    student.wait_for(f"{box}.value === '3'")
    student.type(box, "7")
    student.click("button('Rejoin')")
    student.wait_for(f"{box}.value === '3'")

    lecturer.open(f"{server.url}/#model=tiny-encoder&layer=1&head=0")
    lecturer.type("$('#field-text')", f"the box was big{ENTER}")
    np.testing.assert_allclose(student.wait_for(cells), wanted, atol=1e-5)
    student.wait_for("$('.class-bar').textContent.includes('Following the lecturer')")
    student.wait_for("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
