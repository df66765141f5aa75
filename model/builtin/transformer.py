"""A whole transformer: an encoder, a decoder, or both."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from headscope.model.builtin.context import Context
from headscope.model.builtin.recipe import Recipe
from headscope.model.catalogue import Architecture
from headscope.model.core.points import Point
from headscope.model.schema import Kind


def angles(places: Tensor, size: int) -> Tensor:
    """`[token, size / 2]`: position / 10000^(2i / size). The first pair of dimensions turns fastest."""
    return places[:, None] / 10_000 ** (torch.arange(0, size, 2) / size)


def waves(turn: Tensor) -> Tensor:
    """Sines in the even dimensions, cosines in the odd ones."""
    return torch.stack([turn.sin(), turn.cos()], -1).flatten(-2)


def sinusoids(places: Tensor, width: int) -> Tensor:
    """`[token, width]`."""
    return waves(angles(places, width))


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Turn each pair of dimensions. `turns` is `[token, pair, cos and sin]`."""
    (cos, sin), (a, b) = turns.unbind(-1), x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


class Attention(nn.Module):
    def __init__(self, recipe: Recipe, kind: Kind) -> None:
        super().__init__()
        self.kind, self.heads = kind, recipe.heads
        self.scale = (recipe.width / recipe.heads) ** -0.5 if recipe.scaling else 1.0
        self.w_q, self.w_k, self.w_v, self.w_o = (
            nn.Linear(recipe.width, recipe.width, bias=False) for _ in range(4)
        )

    def forward(self, x: Tensor, source: Tensor, turns: Tensor | None, run: Context) -> Tensor:
        """Queries come from `x`; keys and values from `source`, which in self-attention is `x` too."""
        q = self._split(self.w_q(x))  # [batch, head, query, dim]
        kept = run.cache.get(self) if run.cache else None
        if kept and self.kind == "cross":  # the encoder's output never changes
            k, v = kept
        else:
            k, v = self._split(self.w_k(source)), self._split(self.w_v(source))  # [batch, head, key, dim]
            if turns is not None:
                q, k = rotate(q, turns), rotate(k, turns)
            if kept:
                k, v = torch.cat([kept[0], k], 2), torch.cat([kept[1], v], 2)
        if run.cache is not None:
            run.cache[self] = k, v

        context = run.attend(self, q, k, v, scale=self.scale, causal=self.kind == "decoder")
        output: Tensor = self.w_o(context.transpose(1, 2).flatten(2))  # heads joined: [batch, query, width]
        return output

    def _split(self, x: Tensor) -> Tensor:
        return x.reshape(*x.shape[:2], self.heads, -1).transpose(1, 2)


class Residual(nn.Module):
    """The residual connection and the layer norm around one sublayer."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.residual = recipe.residuals
        self.before = nn.LayerNorm(recipe.width) if recipe.norm == "before" else nn.Identity()
        self.after = nn.LayerNorm(recipe.width) if recipe.norm == "after" else nn.Identity()

    def wrap(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        y = sublayer(self.before(x))
        output: Tensor = self.after(x + y if self.residual else y)
        return output


class Block(nn.Module):
    def __init__(self, recipe: Recipe, kind: Kind, layer: int, *, cross: bool) -> None:
        super().__init__()
        self.layer, width = layer, recipe.width
        self.attention, self.around_attention = Attention(recipe, kind), Residual(recipe)
        self.cross = self.feed_forward = None
        if cross:
            self.cross, self.around_cross = Attention(recipe, "cross"), Residual(recipe)
        if recipe.feed_forward:
            self.feed_forward = nn.Sequential(
                nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
            )
            self.around_feed_forward = Residual(recipe)

    def forward(self, x: Tensor, memory: Tensor | None, turns: Tensor | None, run: Context) -> Tensor:
        x = self.around_attention.wrap(x, lambda x: self.attention(x, x, turns, run))
        if cross := self.cross:
            x = self.around_cross.wrap(x, lambda x: cross(x, memory, None, run))
        if self.feed_forward:
            x = self.around_feed_forward.wrap(x, partial(self._feed_forward, run=run))
        return x

    def _feed_forward(self, x: Tensor, run: Context) -> Tensor:
        assert self.feed_forward
        y: Tensor = self.feed_forward(x)
        return run.observed.at(Point("mlp_output", self.layer, run.observed.stack), y) if run.observed else y


class Stack(nn.Module):
    """Token ids in, one vector for each token out."""

    def __init__(self, recipe: Recipe, kind: Kind, tokens: int, longest: int, *, cross: bool = False) -> None:
        super().__init__()
        self.recipe, self.kind = recipe, kind
        self.embed = nn.Embedding(tokens, recipe.width)
        self.table = nn.Embedding(longest, recipe.width) if recipe.positions == "learned" else None
        self.blocks = nn.ModuleList(Block(recipe, kind, layer, cross=cross) for layer in range(recipe.layers))
        self.norm = nn.LayerNorm(recipe.width) if recipe.norm == "before" else nn.Identity()

    def forward(self, ids: Tensor, memory: Tensor | None, run: Context) -> Tensor:
        positions = self._positions(torch.arange(ids.shape[1]) + run.offset, run)
        x = self.embed(ids) + positions.get("table", 0)  # [batch, token, width]

        for layer, block in enumerate(self.blocks):
            step = partial(block, memory=memory, turns=positions.get("rotary"), run=run)
            x = run.observed.block(layer, step, x) if run.observed else step(x)
        output: Tensor = self.norm(x)
        return output

    def _positions(self, places: Tensor, run: Context) -> dict[str, Tensor]:
        """A table to add to the tokens, or the turns for queries and keys, or neither."""
        recipe, positions = self.recipe, {}
        on = not (run.observed and run.observed.positions_off)
        if recipe.positions == "rotary":
            turn = angles(places, recipe.width // recipe.heads) * on
            positions["rotary"] = torch.stack([turn.cos(), turn.sin()], -1)
        elif recipe.positions != "none":
            positions["table"] = (self.table(places) if self.table else sinusoids(places, recipe.width)) * on
        if run.observed:
            run.observed.positions |= positions
        return positions


class Transformer(nn.Module):
    def __init__(self, recipe: Recipe, architecture: Architecture, tokens: int, longest: int) -> None:
        super().__init__()
        if architecture != "decoder":
            self.encoder = Stack(recipe, "encoder", tokens, longest)
        if architecture != "encoder":
            self.decoder = Stack(recipe, "decoder", tokens, longest, cross=architecture == "seq2seq")
        self.unembed = nn.Linear(recipe.width, tokens)
