"""8,000 tokens on SmolLM2: the run, the views that follow it, and the server's memory."""

from statistics import median

from benchmarks.common import browser_page, fresh_text, go_to, seconds, server, table, timed, until_drawn
from tests.support import SMOL


def shared_prefixes(api):
    """Each first call reads a new document, and the three after it differ from it only at the end."""

    def asking(**fields):
        return lambda text, word: api(
            "long/read", model=SMOL, text=text, question=f"What is a {word}?", **fields
        )

    calls = {
        "A second question, with a reply of up to 24 tokens": asking(chat=True),
        "A second question, with its answer given": asking(answer="object"),
        "A word added, to one head's map": lambda text, word: api(
            "attention", model=SMOL, text=f"{text} {word}", size=256, format="safetensors"
        ),
    }
    for name, call in calls.items():
        text = fresh_text(7950, SMOL)
        first, *later = (timed(call, text, word) for word in ("list", "class", "module", "loop"))
        yield name, seconds(first), seconds(median(later)), f"{first / median(later):.0f}×"


def main():
    question = {
        "model": SMOL,
        "text": fresh_text(7950, SMOL),
        "question": "What is this text about?",
        "chat": True,
    }
    with server() as api, browser_page() as page:
        api("run", model=SMOL, text="Hello")
        rows = [["Read the document and answer", timed(lambda: api("long/read", **question))]]
        input = api("long/read", **question).json()["input"]
        rows.append(
            [
                "One row of all 270 heads",
                median(timed(lambda n=n: api("heads", **input, query=[7900], key=[n])) for n in range(5)),
            ]
        )
        rows.append(
            [
                "Paint by another head",
                median(timed(lambda n=n: api("long/read", **question, layer=20, head=n)) for n in range(5)),
            ]
        )
        page.goto(f"{api.url}/#model={SMOL}&text=Hello")
        page.wait_for_selector("main[aria-busy=false]")
        rows.append(
            [
                "Open that run in the explorer",
                go_to(page, text=input["text"], chat=True, max_new_tokens=input["max_new_tokens"]),
            ]
        )
        rows.append(["There, change head", median(go_to(page, head=head) for head in range(3))])
        click = "document.querySelector('[data-unit=\"{}\"]').click()"
        rows.append(["There, pick another token", until_drawn(page, click.format(5000))])
        rows.append(
            ["The answer without one passage", timed(lambda: api("long/without", **question, fact=3))]
        )
        table(
            ["8,000 tokens", ""],
            [*([name, seconds(time)] for name, time in rows), ["Server's peak", f"{api.peak_gib():.2f} GiB"]],
        )
    with server() as api:
        api("run", model=SMOL, text="Hello")
        table(["The same 8,000 tokens", "First", "Later", "Ratio"], shared_prefixes(api))
