"""The folder of a run on pairs: what it was started with, its examples and its checkpoint."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import torch

from browsesafe_guard.detector.bundle import checksum
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.settings import Settings, load_settings
from browsesafe_guard.training import Report
from browsesafe_guard.training.examples import (
    Example,
    Examples,
    label_examples,
    pair_examples,
    save_examples,
    training_pairs,
)
from browsesafe_guard.training.large.tasks import ImageTask, TextTask
from browsesafe_guard.training.pair_recipe import ImageRecipe, PairRecipe, TextRecipe
from browsesafe_guard.training.task import Task
from browsesafe_guard.training.tuning import TuningTask

# These may change between two sittings, and after training.
_FREE_KEYS = {
    "name",
    "window",
    "pairs_per_batch",
    "precision",
    "gradient_checkpointing",
    "checkpoint_every",
}
_REPORT_EVERY = 2000  # examples


class Started(Settings):
    version: Literal[1] = 1
    recipe: dict[str, Any]
    source: str | None
    labels: str | None
    """The file's checksum."""


def open_task(recipe: PairRecipe) -> TextTask | ImageTask | TuningTask:
    torch.manual_seed(recipe.seed)
    if isinstance(recipe, TextRecipe):
        return TextTask(recipe)
    return ImageTask(recipe) if isinstance(recipe, ImageRecipe) else TuningTask(recipe)


class PairRun:
    def __init__(self, recipe: PairRecipe, folder: Path) -> None:
        self.recipe, self.folder = recipe, folder
        self._started = folder / "run.json"
        self._examples = folder / "examples.sqlite"
        self.checkpoint = folder / "checkpoint.pt"

    def prepare(self, task: Task, source: str | None, labels: Path | None, report: Report) -> None:
        """Read the data, unless the folder has it."""
        started = Started(
            recipe=self.recipe.model_dump(mode="json", exclude=_FREE_KEYS),
            source=str(Path(source).resolve()) if source and Path(source).exists() else source,
            labels=checksum(labels) if labels else None,
        )
        if self.checkpoint.exists():
            before = self.started()
            if (before.source, before.labels) != (started.source, started.labels):
                raise InputError(f"{self.folder}: trained on other data; use a new --run folder")
            return
        if self._started.exists() and load_settings(Started, self._started) == started:
            return
        left_out: Counter[str] = Counter()
        examples = chain(label_examples(labels, left_out) if labels else ())
        if source:
            pairs = training_pairs(source, self.recipe)
            report(f"reading {len(pairs)} pairs of the train split, outside the hold-out")
            views, copies = self.recipe.views, self.folder / "screenshots"
            examples = chain(examples, pair_examples(pairs, views, task.problem, left_out, copies))
        self.folder.mkdir(parents=True, exist_ok=True)
        self._started.unlink(missing_ok=True)
        save_examples(self._examples, _with_progress(examples, report), self.recipe.held_out)
        for reason, count in left_out.items():
            report(f"left out {count}: {reason}")
        if not self.examples(held_out=False):
            raise InputError("nothing is left to train on")
        self._started.write_text(started.model_dump_json(indent=1), "utf-8")

    def started(self) -> Started:
        if not self.checkpoint.exists():
            raise InputError(
                f"{self.folder}: no training run here; run `browsesafe-guard train` first"
            )
        started = load_settings(Started, self._started)
        now = self.recipe.model_dump(mode="json", exclude=_FREE_KEYS)
        if changed := [key for key in now if now[key] != started.recipe.get(key)]:
            raise InputError(
                f"{self.folder}: trained with another recipe ({changed[0]} was"
                f" {started.recipe.get(changed[0])}); give that recipe, or use a new --run folder"
            )
        return started

    def examples(self, *, held_out: bool) -> Examples:
        return Examples(self._examples, held_out=held_out)

    def steps(self) -> int:
        draws = self.recipe.epochs * len(self.examples(held_out=False))
        return max(self.recipe.min_steps, round(draws / self.recipe.pairs_per_step))


def _with_progress(examples: Iterable[Example], report: Report) -> Iterator[Example]:
    for number, example in enumerate(examples, 1):
        if number % _REPORT_EVERY == 0:
            report(f"read {number} examples")
        yield example
