"""See what a transformer's attention really does, and test what you see."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headscope.model.core.trace import Trace

__all__ = ["run"]


def run(text: str, model: str | Path = "google-bert/bert-base-uncased", **options: Any) -> "Trace":
    """Run a model on a text. `model` is a hub name or a folder; `options` are the REST API's input fields."""
    # Imported here so that `headscope --help` does not wait for torch.
    from headscope.model.loading.recent import recent_model
    from headscope.model.running import run as running
    from headscope.model.running.inputs import Input

    return running.run(recent_model(model), Input(text=text, **options))
