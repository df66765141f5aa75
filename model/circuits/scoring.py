"""Edge attribution patching with integrated gradients (Hanna et al. 2024).

An edge's score is the change in its source's output from the contrast to the text, times the gradient at its
target's input. That gradient is averaged along the line between the two embeddings.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from headscope.model.circuits.graph import STEPS, PairedBatch, Values
from headscope.model.circuits.numbering import Numbering
from headscope.model.circuits.wiring import QKV, keeping_outputs
from headscope.model.core.points import Hook, Point
from headscope.model.module_hooks import watching
from headscope.model.residual.writers import GRADIENT_PASS


def edge_scores(edges: Numbering, pair: PairedBatch) -> Tensor:
    """`[target, source]`, summed over the pairs."""
    changes, scores = edges.no_changes(pair), torch.zeros(edges.exists.shape)
    for point in edges.points:
        edges.write(changes, point, pair.on_text[point], pair.on_contrast)
    for between, copies in pair.steps(edges.points[0]):
        for first, sources, gradients in _Backward(edges, pair, between, copies).at_targets():
            summed = gradients.unflatten(1, (pair.size, copies)).sum(2).flatten(1)
            scores[first : first + len(summed), :sources] += (summed @ changes[:sources].flatten(1).T).cpu()
    return scores / STEPS


class _Backward:
    """One pass at some interpolation steps, and the gradients of its measure."""

    def __init__(self, edges: Numbering, pair: PairedBatch, between: Hook, copies: int) -> None:
        self.edges, self.between = edges, between
        self.values: Values = {}
        self.mlp_inputs: dict[nn.Module, Tensor] = {}
        layers = range(len(edges.blocks))
        qkv = [edges.point(name, layer) for layer in layers for name in QKV]
        first_linears = [linear for block in edges.blocks for linear in block.mlp_inputs]
        with (
            torch.enable_grad(),
            keeping_outputs(edges.blocks) as self.projected,
            watching({linear: partial(self._keep_input, linear) for linear in first_linears}, {}),
        ):
            hooks = {point: partial(self._keep, point) for point in (*edges.points, *qkv)}
            measured = pair.measure(pair.text.run(hooks, copies, **GRADIENT_PASS).logits).sum()
        wanted = [*(self.values[point] for point in (*qkv, edges.points[-1])), *self.mlp_inputs.values()]
        self.gradient_at = dict(
            zip(wanted, torch.autograd.grad(measured, wanted, retain_graph=True), strict=True)
        )

    def _keep(self, point: Point, value: Tensor) -> Tensor | None:
        if point.name in QKV:  # heads that share a key get a copy each, and so a gradient each
            value = value.repeat_interleave(self.edges.heads // value.shape[1], 1)
        elif point.layer is None and (replaced := self.between(value)) is not None:
            value = replaced
        self.values[point] = value
        return value

    def _keep_input(self, linear: nn.Module, value: Tensor) -> Tensor:
        return self.mlp_inputs.setdefault(linear, value.view_as(value))

    def at_targets(self) -> Iterator[tuple[int, int, Tensor]]:
        """For each run of targets: its first, how many sources it reads, and `[target, row, token, width]`."""
        edges = self.edges
        for layer, block in enumerate(edges.blocks):
            stream = self.values[edges.point("residual", layer - 1)]
            at_heads = _through(block.attention_norm, stream, self._at_head_inputs(layer))
            yield edges.first_target(layer), edges.first_source(layer), at_heads
            if block.mlp_norm:
                stream = edges.mlp_stream(layer, self.values)
                normed = [
                    self.gradient_at[self.mlp_inputs[each]].view_as(stream) for each in block.mlp_inputs
                ]
                at_mlp = _through(block.mlp_norm, stream, torch.stack(normed).sum(0, keepdim=True))
                yield edges.mlp_target(layer), edges.first_source(layer + 1), at_mlp
        targets, sources = edges.exists.shape
        yield targets - 1, sources, self.gradient_at[self.values[edges.points[-1]]][None]

    def _at_head_inputs(self, layer: int) -> Tensor:
        """`[q, k and v of each head, row, token, width]`: the gradient at the normed stream that each reads."""
        block, qkv = self.edges.blocks[layer], [self.values[self.edges.point(name, layer)] for name in QKV]
        projected = [self.projected[each] for each in block.projections]
        members = torch.arange(self.edges.heads, device=qkv[0].device) % block.sharing
        joined = []
        for member in range(block.sharing):  # one head of each group that shares a key
            along = [self.gradient_at[each] * (members == member)[:, None, None] for each in qkv]
            joined.append(torch.cat(torch.autograd.grad(qkv, projected, along, retain_graph=True), -1))
        gradients = torch.stack(joined).permute(0, 3, 1, 2)[members.repeat(3)[:, None], block.columns]
        return torch.einsum("sdbt,sdw->sbtw", gradients, self.edges.input_matrices(layer))


def _through(norm: nn.Module, stream: Tensor, gradients: Tensor) -> Tensor:
    """From each target's gradient at a norm's output to its gradient at the norm's input."""
    with torch.enable_grad():
        copies = stream.detach().repeat(len(gradients), 1, 1).requires_grad_()
        return torch.autograd.grad(norm(copies), copies, gradients.flatten(0, 1))[0].view_as(gradients)
