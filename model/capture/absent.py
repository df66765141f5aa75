"""Stands in for the model behind a Trace that was captured or ready-made."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

from headscope.model.core.records import DotProduct
from headscope.model.core.tap import Site
from headscope.model.core.trace import Trace
from headscope.model.errors import UnsupportedError
from headscope.model.loading.model import Model, Size
from headscope.model.text.tokenizer import NoText


@dataclass(eq=False, kw_only=True)
class Absent(Model):
    """Views of the Trace work; whatever would run the model again says why it cannot."""

    @classmethod
    def behind(cls, trace: Trace) -> Self:
        return cls(
            name=trace.model,
            tokenizer=NoText(),
            task="none",
            limit=len(trace.source.tokens),
            nbytes=0,
            kinds={
                kind: Size(layers=len(layers), heads=layers[0].heads)
                for kind, layers in trace.records.items()
            },
            tapped=all(
                isinstance(record, DotProduct) for layers in trace.records.values() for record in layers
            ),
        )

    def refuse(self, *_args: Any, **_options: Any) -> NoReturn:
        raise UnsupportedError(
            "This Trace was captured or made from weights, so its model cannot be run again. "
            "For edits and sweeps, use headscope.run(text, model=…)."
        )

    encode = forward = unembed = new_cache = cache_bytes = refuse

    def projection(self, site: Site) -> None:
        return None
