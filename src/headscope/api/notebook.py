"""The explorer in a notebook: an iframe whose calls are answered by the kernel."""

from collections.abc import Mapping
from typing import Any

from cachetools import LRUCache

from headscope.api.links import state_of
from headscope.api.viewer import answer, page
from headscope.model.analysis.session import Session
from headscope.model.core.trace import Trace
from headscope.model.errors import HeadscopeError, missing_extra
from headscope.static import STATIC

try:
    import anywidget
    import traitlets
    from IPython.display import display
except ImportError:
    raise missing_extra("Unlike save_html(), show()", "notebook") from None

KEPT_TRACES = 3  # of edits and comparisons


class Explorer(anywidget.AnyWidget):
    _esm = (STATIC / "js/viewer/widget.js").read_text("utf-8")
    page = traitlets.Unicode().tag(sync=True)


def show(trace: Trace, state: Mapping[str, Any]) -> None:
    widget = Explorer(page=page(trace, state_of(trace) | dict(state)))
    session = Session(trace, cache=LRUCache[str, Trace](KEPT_TRACES))

    def respond(_widget: Explorer, asked: dict[str, Any], _buffers: object) -> None:
        try:
            widget.send({"id": asked["id"]}, [answer(session, asked["path"], asked["body"])])
        except (HeadscopeError, ValueError) as error:
            widget.send({"id": asked["id"], "error": str(error)})

    widget.on_msg(respond)
    display(widget)
