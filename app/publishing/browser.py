"""Opens a site's pages in Chrome and presses their choices. Only the pages know what they will ask for."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from choreographer import Browser
from choreographer.errors import ChromeNotFoundError

from headscope.model.errors import HeadscopeError, UnsupportedError

# Nobody looks at these pages, so their plots only keep their data.
_RECORDING = """
globalThis.recording = true;
globalThis.Plotly = { react: (plot, data) => Object.assign(plot, { data, on() {} }), purge() {} };
"""
_TOUR = """(async (plan) => {
    await (await import("headscope/learn/tour.js")).tour(plan);
    return [...document.querySelectorAll("[role=alert] p")].map((each) => each.textContent);
})"""

Visit = Callable[[str, dict[str, Any] | None], Awaitable[list[str]]]


@asynccontextmanager
async def browsing() -> AsyncIterator[Visit]:
    """`visit(address, plan)` tours a page by that plan or, without one, only opens it. It gives the page's errors."""

    async def visit(address: str, plan: dict[str, Any] | None) -> list[str]:
        tab = await browser.create_tab(width=1280, height=900, window=True)
        await tab.send_command("Page.enable")
        await tab.send_command("Page.addScriptToEvaluateOnNewDocument", {"source": _RECORDING})
        loaded = tab.subscribe_once("Page.loadEventFired")
        await tab.send_command("Page.navigate", {"url": address})
        await loaded
        script = f"{_TOUR}({json.dumps(plan)})"
        reply = await tab.send_command(
            "Runtime.evaluate", {"expression": script, "awaitPromise": True, "returnByValue": True}
        )
        await browser.close_tab(tab.target_id)
        if "value" not in (result := reply.get("result", {}).get("result", {})):
            raise HeadscopeError(f"The browser failed on {address}: {result.get('description', reply)}")
        return list(result["value"])

    try:
        async with Browser() as browser:
            yield visit
    except ChromeNotFoundError:
        raise UnsupportedError("Publishing opens the lessons in Chrome or Chromium. Install one.") from None
