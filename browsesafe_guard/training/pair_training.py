"""Train a recipe's model on the user's pairs and labels."""

import random
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import torch

from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report
from browsesafe_guard.training.examples import Examples
from browsesafe_guard.training.pair_recipe import PairRecipe, TuningRecipe
from browsesafe_guard.training.pair_run import PairRun, open_task
from browsesafe_guard.training.task import Task
from browsesafe_guard.training.trainer import (
    Batch,
    Schedule,
    Trainer,
    joined,
    open_accelerator,
    side_logits,
)

_VALIDATED = 200  # examples


def train_on_pairs(
    recipe: PairRecipe, source: str | None, labels: Path | None, folder: Path, report: Report
) -> None:
    """Take the steps that the folder does not have yet."""
    # The default model packs its windows on the CPU, and is small enough to stay there.
    accelerator = open_accelerator(recipe.precision, on_cpu=isinstance(recipe, TuningRecipe))
    if recipe.pairs_per_step < accelerator.num_processes:
        raise InputError(f"pairs_per_step: fewer than the {accelerator.num_processes} processes")
    if not accelerator.is_main_process:
        report = lambda _: None  # noqa: E731
    run = PairRun(recipe, folder)
    with accelerator.main_process_first():
        task = open_task(recipe)
        if accelerator.is_main_process:
            run.prepare(task, source, labels, report)
    examples, held_out = run.examples(held_out=False), run.examples(held_out=True)

    def draw(number: int) -> Batch:
        epoch, place = divmod(number, len(examples))
        index = _order(len(examples), f"{recipe.seed}:{epoch}")[place]
        return task.draw(examples[index], random.Random(f"{recipe.seed}/{number}"))

    sizes = run.steps(), recipe.pairs_per_step, recipe.pairs_per_batch
    schedule = Schedule(*sizes, recipe.margin, recipe.ranking_weight)
    trainer = Trainer(accelerator, task.network, task.learning_rate, schedule, run.checkpoint)
    report(
        f"{len(examples)} examples and {len(held_out)} held out;"
        f" {trainer.steps_done} of {schedule.steps} steps done; {accelerator.num_processes} × "
        f"{accelerator.device.type}, mixed precision: {accelerator.mixed_precision}"
    )
    if not trainer.steps_done:
        task.start(joined(map(draw, range(8))))
    if not trainer.steps_done and accelerator.is_main_process:
        _validate(task, held_out, report)
    while trainer.steps_done < schedule.steps:
        trainer.train(draw, recipe.checkpoint_every, report)
        if accelerator.is_main_process:
            _validate(task, held_out, report)
    accelerator.wait_for_everyone()
    accelerator.end_training()


def _validate(task: Task, held_out: Examples, report: Report) -> None:
    if chosen := _order(len(held_out), "validation")[:_VALIDATED]:
        drawn = (task.draw(held_out[i], random.Random(i)) for i in chosen)
        _show(task, "held-out crops", (Batch(b.attacked[:1], b.twins[:1]) for b in drawn), report)
    for name, batch in task.own_validation().items():
        _show(task, name, [batch], report)


def _show(task: Task, name: str, batches: Iterable[Batch], report: Report) -> None:
    network = task.network.eval()
    with torch.no_grad():
        last_stages = [side_logits(network, batch)[-1][:2] for batch in batches]
    attacked, twins = (torch.cat(side) for side in zip(*last_stages, strict=True))
    gaps = attacked[:, None] - twins
    area = (gaps.sign().mean() + 1) / 2
    caught, mistaken = ((side > 0).float().mean() for side in (attacked, twins))
    report(
        f"{len(twins)} {name}: AUC {area:.3f};"
        f" over one half: {caught:.1%} of attacks, {mistaken:.1%} of twins"
    )


@lru_cache(4)
def _order(count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(count), count)
