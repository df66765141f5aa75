"""The explorer in a notebook: a frame whose questions go to the kernel."""

from collections.abc import Mapping
from typing import Any

from headscope.api.viewer import answer, page
from headscope.app.pages import STATIC
from headscope.model.core.trace import Trace
from headscope.model.errors import HeadscopeError, UnsupportedError
from headscope.model.loading.model import Model

try:
    import anywidget
    import traitlets
    from IPython.display import display
except ImportError:
    raise UnsupportedError(
        "show() needs the notebook extra: install Headscope with [notebook], or use save_html()."
    ) from None


class Explorer(anywidget.AnyWidget):
    _esm = (STATIC / "js/viewer/widget.js").read_text("utf-8")
    page = traitlets.Unicode().tag(sync=True)


def show(model: Model, trace: Trace, state: Mapping[str, Any]) -> None:
    widget = Explorer(page=page(trace, state))

    def respond(_widget: Explorer, asked: dict[str, Any], _buffers: object) -> None:
        try:
            widget.send({"id": asked["id"]}, [answer(model, trace, asked["path"], asked["body"])])
        except (HeadscopeError, ValueError) as error:
            widget.send({"id": asked["id"], "error": str(error)})

    widget.on_msg(respond)
    display(widget)
