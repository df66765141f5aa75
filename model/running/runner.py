"""The one way to run a model. Traces, edits, sweeps, scans, batches and gradients all come through here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from headscope.model.core.edits import Edit, Patch
from headscope.model.core.model import Batch, Model
from headscope.model.core.points import Hook, Pass, Point, Site, repeated
from headscope.model.core.records import Record
from headscope.model.core.seen import Picture
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.schema import Kind

GRAPH_TOKENS = 1024  # past this many in a batch, a gradient trades a second pass for the memory of its graph
GRAPH_PIXELS = 3 * 512 * 512  # the same for a vision tower


@dataclass
class Run:
    """What one pass gave. Everything has a batch axis first."""

    logits: Tensor | None = None
    hidden: Tensor | None = None  # the input of the vocabulary head
    memory: Tensor | None = None  # the encoder's output
    picture: Picture | None = None  # with the vision tower's output
    records: dict[Site, Record] = field(default_factory=dict)
    positions: dict[Kind, dict[str, Tensor]] = field(default_factory=dict)
    lengths: dict[Kind, Tensor] = field(default_factory=dict)  # as in a Trace
    block_outputs: dict[Kind, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Runner:
    """A model with the edits that apply to each of its passes."""

    model: Model
    edits: Sequence[Edit] = ()
    patches: Mapping[Site, tuple[Patch, ...]] = field(default_factory=dict)
    picture: Picture | None = None  # what an image-text model sees in each of them

    def run(
        self,
        batch: Batch,
        *,
        at: Sequence[int] | Tensor = (),
        hooks: Mapping[Point, Hook] | None = None,
        gates: Mapping[Kind, Tensor] | None = None,
        record: bool = False,
        observer: Callable[[Site, Record], None] | None = None,
        gradients: bool = False,
        recompute: bool = True,
        strict: bool = True,
        encoder_only: bool = False,
        memory: Tensor | None = None,
        cache: Any = None,
        offset: int = 0,
        resumable: bool = False,
        resume: tuple[Run, Site] | None = None,
    ) -> Run:
        """Make one pass.

        Args:
            at: The positions whose vocabulary logits are wanted: the same for all rows, or `[batch, position]`.
            hooks: Functions that read or replace the value at a point.
            gates: For a kind of attention, how far each key may be read, `[batch, key]`.
            record: Keep each attention layer's record. `observer` sees them in turn, without keeping them.
            gradients: Build the graph, so that the logits can be differentiated.
            recompute: On a long input, run each block again for its gradient in place of keeping its graph.
            strict: Refuse a hook at a point that the model does not have.
            encoder_only: Stop at the encoder's output, which may be given back later as `memory`.
            cache: A KV cache that holds the first `offset` tokens, which `batch` then leaves out.
            resumable: Keep each block's output, so that a later pass can `resume` at a layer.
        """
        model, result, hooks = self.model, Run(), hooks or {}
        earlier, start = resume or (Run(), Site("encoder", 0))
        passes: list[Pass] = []
        lengths: dict[Point, Tensor] = {}

        def keep(site: Site, layer: Record) -> None:
            result.records[site] = layer.kept()

        def is_long(stack: Kind) -> bool:
            if self.picture and stack == "encoder":
                return self.picture.inputs["pixel_values"].numel() > GRAPH_PIXELS
            return batch.source.ndim == 2 and batch.source.numel() > GRAPH_TOKENS

        def enter(stack: Kind) -> Pass:
            resumes_here = model.resumes and (start.kind == "encoder") == (stack == "encoder")
            run = Pass(
                stack,
                model.locate,
                model.kinds[stack].layers if stack in model.kinds else 0,
                self.edits,
                self.patches,
                hooks,
                gates or {},
                observer or (keep if record else None),
                offset,
                model.sensitive,
                skipped=earlier.block_outputs.get(stack, [])[: start.layer * resumes_here],
                block_outputs=result.block_outputs.setdefault(stack, []) if resumable else None,
                lengths=lengths if record else None,
                recompute=gradients and recompute and is_long(stack),
            )
            result.positions[stack] = run.positions
            passes.append(run)
            return run

        if start.kind != "encoder" and earlier.memory is not None:
            memory = repeated(earlier.memory, len(batch.source) // len(earlier.memory))
        with torch.inference_mode(not gradients), torch.set_grad_enabled(gradients):
            if picture := self.picture:
                in_tower = "encoder" in {*(gates or ()), *(point.kind for point in hooks)}
                if in_tower or not picture.encoded:
                    picture = model.see(
                        batch, enter("encoder") if "encoder" in model.kinds else None, picture
                    )
            elif memory is None and (encoder_only or batch.target is not None):
                memory = model.encode(batch, enter("encoder"))
            if not encoder_only:
                positions = torch.atleast_2d(torch.as_tensor(at, dtype=torch.long))
                logits, result.hidden = model.forward(
                    batch, enter(model.last_stack), positions, picture or memory, cache
                )
                result.logits = None if logits is None else passes[-1].at(Point("logits"), logits)
        result.memory, result.picture = memory, picture
        result.lengths = dict(_by_stack(model, lengths, len(batch.source)))
        if strict and (missed := hooks.keys() - set().union(*(run.reached for run in passes))):
            name, layer, _ = missed.pop()
            where = "" if layer is None else f" in layer {layer}"
            part = "feed-forward part (mlp_output)" if name == "mlp_output" else name
            raise UnsupportedError(
                f"{model.name} has no {part}{where} that Headscope can reach. Choose another part."
            )
        if any(each is not None and each.sum().isnan() for each in (result.logits, result.hidden)):
            raise InputError(f"{model.name} gives NaN for this input. Undo the edits or change the text.")
        return result


def _by_stack(model: Model, lengths: dict[Point, Tensor], batch: int) -> Iterator[tuple[Kind, Tensor]]:
    for stack, size in model.kinds.items():
        inputs = [
            Point("embedding", None, stack),
            *(Point("residual", at, stack) for at in range(size.layers - 1)),
        ]
        if all(point in lengths for point in inputs):
            entering = [lengths[point].reshape(batch, -1) for point in inputs]
            if len({each.shape for each in entering}) > 1:
                continue
            added = [
                lengths.get(Point("mlp_output", layer, stack), 0 * each).view_as(each)
                for layer, each in enumerate(entering)
            ]
            yield stack, torch.stack([torch.stack(entering, -1), torch.stack(added, -1)], -1).cpu()
