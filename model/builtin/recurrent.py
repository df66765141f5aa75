"""The encoder-decoder that came before the transformer: two GRUs, with or without attention between them."""

import torch
from torch import Tensor, nn

from headscope.model.builtin.context import Context
from headscope.model.builtin.recipe import Recipe
from headscope.model.core.masks import Mask
from headscope.model.core.points import Site
from headscope.model.core.records import PrecomputedWeights


class Encoder(nn.Module):
    def __init__(self, width: int, tokens: int) -> None:
        super().__init__()
        self.embed, self.gru = nn.Embedding(tokens, width), nn.GRU(width, width, batch_first=True)

    def forward(self, ids: Tensor, _memory: None, _run: Context) -> Tensor:
        """The state after each token, `[batch, token, width]`."""
        states: Tensor = self.gru(self.embed(ids))[0]
        return states


class Decoder(nn.Module):
    """Knows of the input only what its context vectors tell it."""

    def __init__(self, recipe: Recipe, tokens: int) -> None:
        super().__init__()
        width, self.attention = recipe.width, recipe.attention
        self.scale = width**-0.5 if recipe.attention == "dot" and recipe.scaling else 1.0
        self.embed, self.cell = nn.Embedding(tokens, width), nn.GRUCell(2 * width, width)
        self.w_o = nn.Linear(width, width, bias=False)
        additive = recipe.attention == "additive"  # a score is w · tanh(W_q q + W_k k), not q · k
        self.w_q, self.w_k = (
            nn.Linear(width, width, bias=False) if additive else nn.Identity() for _ in range(2)
        )
        self.w = nn.Parameter(torch.zeros(1, width)) if additive else None

    def forward(self, ids: Tensor, memory: Tensor, run: Context) -> Tensor:
        nothing = torch.zeros_like(memory[:, 0])
        state, context = (run.cache or {}).get(self, (nothing, nothing))  # each [batch, width]
        keys, values = self.w_k(memory)[:, None], memory[:, None]  # one head: [batch, 1, key, width]
        queries, outputs = [], []
        for token in self.embed(ids).unbind(1):  # each step needs the last, so none can run in parallel
            state = self.cell(torch.cat([token, context], 1), state)
            queries.append(self.w_q(state))
            if self.attention == "none":
                context = self._last_state(memory, len(queries), run)
            else:
                context = self._attend(queries, keys, values, run)
            outputs.append(torch.tanh(state + self.w_o(context)))
        if run.cache is not None:
            run.cache[self] = state, context
        return torch.stack(outputs, 1)

    def _attend(self, queries: list[Tensor], keys: Tensor, values: Tensor, run: Context) -> Tensor:
        """The newest query's context. A Pass expects a layer's queries at once, so it gets all so far."""
        q = torch.stack(queries if run.observed else queries[-1:], 1)[:, None]
        return run.attend(self, q, keys, values, scale=self.scale, w=self.w)[:, 0, -1]

    def _last_state(self, memory: Tensor, steps: int, run: Context) -> Tensor:
        batch, length, _ = memory.shape
        if run.observed and run.observed.observer:
            # Record the equivalent attention: all weight on the last state, and the other states masked.
            reads = (torch.arange(length) == length - 1).repeat(steps, 1)
            mask = Mask(torch.full((steps,), length - 1), torch.full((steps,), length), length, reads)
            run.observed.observer(Site("cross", 0), PrecomputedWeights(reads[None].float(), mask))
        return memory[torch.arange(batch), -1 if run.real is None else run.real.sum(1) - 1]


class Recurrent(nn.Module):
    def __init__(self, recipe: Recipe, tokens: int) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(recipe.width, tokens), Decoder(recipe, tokens)
        self.unembed = nn.Linear(recipe.width, tokens)
