"""A built-in network behind the Model interface, so that every view, edit and sweep works on it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from torch import Tensor, nn

from headscope.model.builtin.context import Cache, Context
from headscope.model.builtin.recipe import Recipe
from headscope.model.builtin.recurrent import Recurrent
from headscope.model.builtin.tasks import ABOUT, MAX_CHARACTERS, vocabulary_for
from headscope.model.builtin.transformer import Block, Transformer
from headscope.model.builtin.vocabulary import END, START
from headscope.model.catalogue import Architecture, Entry, Example
from headscope.model.core.model import Batch, Model, Output, StackSize, rows_at
from headscope.model.core.points import Pass, Site
from headscope.model.core.predictions import Task
from headscope.model.errors import InputError, UnsupportedError
from headscope.model.schema import Kind, Request

MAX_PARAMETERS = 1_000_000
MAX_TOKENS = 128
MODULE_BYTES = 3000  # as Python objects, which in a narrow model outweigh the weights
Network = Transformer | Recurrent

_ROLES: dict[Architecture, tuple[Task, tuple[Kind, ...]]] = {
    "encoder": ("masked_word", ("encoder",)),
    "decoder": ("next_token", ("decoder",)),
    "seq2seq": ("output_text", ("encoder", "decoder", "cross")),
}
_NO_ATTENTION = "This RNN has no attention: every step reads one vector, the encoder's last state."


class Card(Request):
    """Everything that is stored about a model, besides its weights."""

    recipe: Recipe  # without the text that it learned from
    words: list[str] = Field(min_length=1, max_length=MAX_CHARACTERS)
    longest: int = Field(ge=1, le=MAX_TOKENS)  # tokens that it read at once in training
    examples: list[Example] = Field(max_length=8)
    step: int = Field(0, ge=0)
    accuracy: float = Field(0, ge=0, le=1)


def build(card: Card) -> Network:
    """An untrained network. Its size is checked before any memory is taken."""
    recipe, architecture = card.recipe, ABOUT[card.recipe.task].architecture
    tokens = vocabulary_for(recipe.task, card.words).size
    if recipe.network == "rnn":
        return Recurrent(recipe, tokens)
    # A block has 4D² weights in attention and 8D² in its feed-forward layer; cross-attention adds 4D².
    block = 4 + 8 * recipe.feed_forward
    weights = recipe.layers * recipe.width**2 * (2 * block + 4 if architecture == "seq2seq" else block)
    if weights > MAX_PARAMETERS:
        raise InputError(
            f"These blocks would hold {weights:,} weights and the limit is {MAX_PARAMETERS:,}. "
            "Choose fewer layers or a smaller width."
        )
    return Transformer(recipe, architecture, tokens, card.longest)


def parameters(network: Network) -> int:
    return sum(each.numel() for each in network.parameters())


@dataclass(eq=False, kw_only=True)
class Builtin(Model):
    network: Network

    @property
    def entry(self) -> Entry:
        assert self.built_in is not None
        return self.built_in

    def encode(self, batch: Batch, run: Pass) -> Tensor:
        if isinstance(self.network, Recurrent) and run.positions_off:
            raise UnsupportedError(
                "An RNN knows order by reading in turn, not from positions. Undo that edit."
            )
        memory: Tensor = self.network.encoder(batch.source, None, Context(run, batch.real))
        return memory

    def forward(
        self, batch: Batch, run: Pass, at: Tensor, memory: Tensor | None, cache: Cache | None
    ) -> Output:
        stack = self.network.encoder if self.architecture == "encoder" else self.network.decoder
        ids = batch.source if batch.target is None else batch.target
        hidden = stack(ids, memory, Context(run, batch.real, cache))
        return Output(self.unembed(rows_at(hidden, at)), hidden)

    def unembed(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.network.unembed(hidden)
        return logits

    def new_cache(self) -> Cache:
        return {}

    def cache_bytes(self, cache: Cache) -> int:
        return sum(tensor.nbytes for kept in cache.values() for tensor in kept)

    def projection(self, site: Site) -> tuple[Tensor, None]:
        module: Any = next(module for module, sites in self.sites.items() if site in sites)
        return module.w_o.weight.detach().T, None

    def blocks(self) -> list[nn.Module]:
        return [each for each in getattr(self.network, self.last_stack).modules() if isinstance(each, Block)]


def _sites(network: Network) -> dict[Hashable, list[Site]]:
    if isinstance(network, Recurrent):
        return {network.decoder: [Site("cross", 0)]}
    blocks = (each for each in network.modules() if isinstance(each, Block))
    return {
        part: [Site(part.kind, block.layer)]
        for block in blocks
        for part in (block.attention, block.cross)
        if part
    }


def serve(name: str, card: Card, network: Network) -> Builtin:
    recipe = card.recipe
    title, architecture, purpose = ABOUT[recipe.task]
    task, kinds = _ROLES[architecture]
    recurrent = recipe.network == "rnn"
    attends = not (recurrent and recipe.attention == "none")
    vocabulary = vocabulary_for(recipe.task, card.words)
    return Builtin(
        name=name,
        network=network,
        tokenizer=vocabulary,
        task=task,
        # A learned table has no rows beyond those that training reached.
        limit=card.longest if recipe.positions == "learned" and not recurrent else MAX_TOKENS,
        nbytes=4 * parameters(network) + MODULE_BYTES * len(list(network.modules())),
        kinds={"cross": StackSize(layers=1, heads=1)}
        if recurrent
        else dict.fromkeys(kinds, StackSize(layers=recipe.layers, heads=recipe.heads)),
        has_qkv=attends,
        sites=_sites(network),
        batches=attends,
        mask_token=vocabulary.mask_token if task == "masked_word" else None,
        notes=() if attends else (_NO_ATTENTION,),
        start_id=START,
        end_ids=frozenset([END]),
        built_in=Entry(
            name=name,
            title=f"Trained: {title}",
            architecture=architecture,
            parameters=parameters(network),
            description=f"{purpose} Trained for {card.step:,} steps.",
            examples=card.examples,
            accuracy=card.accuracy,
            words=vocabulary.words,
            longest=card.longest,
        ),
    )
