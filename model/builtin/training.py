"""The training loop."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from statistics import fmean
from typing import Literal

import torch
from torch import nn

from headscope.model.builtin import files
from headscope.model.builtin.batches import batch_of
from headscope.model.builtin.frames import Evaluator, Frame
from headscope.model.builtin.recipe import Recipe
from headscope.model.builtin.served import Card, Network, build, parameters, serve
from headscope.model.builtin.tasks import make_task
from headscope.model.errors import InputError
from headscope.model.progress import report
from headscope.model.schema import Result

BATCH = 32
FRAMES = 40
FINAL_HELD_OUT = 2048
MAX_WORK = 2 * 10**10  # parameters × tokens of the longest example × steps
DIVERGED = 5  # times the loss before training

Finish = Literal["done", "diverged", "stopped"]


class Run(Result):
    recipe: Recipe
    """With every field filled in, and without its text."""
    parameters: int
    finish: Finish
    note: str | None
    """Why a run ended early, and what to try."""
    model: str
    """The last frame's."""
    frames: list[Frame]


class Trainer:
    """The constructor checks the recipe against the limits, and `run` trains."""

    def __init__(self, recipe: Recipe) -> None:
        self.task = task = make_task(recipe)
        self.recipe = recipe.model_copy(update={"text": ""})
        self.card = Card(
            recipe=self.recipe, words=task.vocabulary.words, longest=task.longest, examples=task.examples
        )
        self.network = build(self.card)
        if recipe.steps > (most := MAX_WORK // (parameters(self.network) * task.longest)):
            raise InputError(
                f"A model of {parameters(self.network):,} parameters may train for at most {most:,} steps on "
                "this task. Choose fewer steps, fewer layers or a smaller width."
            )

    def run(self, keep: Callable[[bytes], object], max_seconds: float = math.inf) -> Run:
        """Reports each Frame as `partial`, after handing the model's file at that step to `keep`."""
        frames: list[Frame] = []
        with _one_core():
            finish, note = self._train(frames, keep, max_seconds)
        return Run(
            recipe=self.recipe,
            parameters=parameters(self.network),
            finish=finish,
            note=note,
            model=frames[-1].model,
            frames=frames,
        )

    def _train(
        self, frames: list[Frame], keep: Callable[[bytes], object], max_seconds: float
    ) -> tuple[Finish, str | None]:
        began, steps, model = time.perf_counter(), self.recipe.steps, serve("", self.card, self.network)
        evaluator, losses = Evaluator(self.task, model), []
        for step, loss in enumerate(self._losses()):
            losses.append(loss)
            seconds = time.perf_counter() - began
            last = step == steps or seconds > max_seconds
            if step % math.ceil(steps / FRAMES) and math.isfinite(loss) and not last:
                if step % 10 == 0:
                    report("Training", step, steps)  # a chance to be stopped between frames
                continue

            scores = (Evaluator(self.task, model, FINAL_HELD_OUT) if last else evaluator).scores()
            mean, losses = fmean(losses), []
            if frames and not (mean <= DIVERGED * frames[0].loss and math.isfinite(scores.held_out_loss)):
                how = (
                    f"rose to {mean:.3g}" if math.isfinite(mean + scores.held_out_loss) else "is not a number"
                )
                return "diverged", (
                    f"Training diverged at step {step:,}: the loss {how}. "
                    "Lower the learning rate, or turn the norm and the residuals on."
                )
            card = self.card.model_copy(update={"step": step, "accuracy": scores.accuracy})
            keep(file := files.save(card, self.network))
            frames.append(
                evaluator.frame(scores, step=step, seconds=seconds, loss=mean, model=files.name_of(file))
            )
            report("Training", step, steps, frames[-1])
            if last and step < steps:
                return "stopped", (
                    f"Stopped at step {step:,}, since a run may take {max_seconds:g} seconds here. "
                    "Choose a smaller model, or use the command `headscope train`, which has no time limit."
                )
        return "done", None

    def _losses(self) -> Iterator[float]:
        """The loss on a fresh batch, before training and after each step."""
        recipe, task, network = self.recipe, self.task, self.network
        initialise(network, torch.Generator().manual_seed(recipe.seed))
        random, optimiser = (
            Random(recipe.seed),
            torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), fused=True),
        )
        for step in range(recipe.steps + 1):
            batch = batch_of([task.draw(random, False) for _ in range(BATCH)], task.vocabulary)
            loss = batch.loss(batch.logits(network))
            yield loss.item()
            if step < recipe.steps:
                # The rate warms up over 20 steps, and falls to nothing over the last half.
                share = min((step + 1) / 20, 1, 2 * (1 - step / recipe.steps))
                optimiser.param_groups[0]["lr"] = recipe.learning_rate * share
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
                optimiser.step()


@torch.no_grad()
def initialise(network: Network, random: torch.Generator) -> None:
    """Draw the weights from the run's own generator, since other threads use torch's global one."""
    for module in network.modules():
        for weight in module.parameters(recurse=False):
            if isinstance(module, nn.Embedding):
                weight.normal_(0, 0.5, generator=random)
            elif weight.ndim == 2:
                weight.normal_(0, (3 * weight.shape[1]) ** -0.5, generator=random)
            elif not isinstance(module, nn.LayerNorm):
                weight.zero_()


@contextmanager
def _one_core() -> Iterator[None]:
    """Leaves the other cores to other work, and makes the weights independent of their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    # That set this thread's count, and also the default for new threads, which another thread can put back.
    other = threading.Thread(target=torch.set_num_threads, args=(before,))
    other.start()
    other.join()
    try:
        yield
    finally:
        torch.set_num_threads(before)
