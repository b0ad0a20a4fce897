"""What the exporter needs of a run of the default recipe: its graphs, gates and clean content."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from browsesafe_guard.detector.bundle import Manifest
from browsesafe_guard.detector.networks import Network
from browsesafe_guard.detector.runtime import CPU
from browsesafe_guard.training import Report
from browsesafe_guard.training.clean_pages import CleanPage
from browsesafe_guard.training.conversations import CONVERSATIONS, item_views, talk_items
from browsesafe_guard.training.corpus import Corpus
from browsesafe_guard.training.draft import drafting, new_manifest
from browsesafe_guard.training.graphs import write_checked_graphs
from browsesafe_guard.training.recipe import Recipe
from browsesafe_guard.training.run import VALIDATION_POOLS, Run
from browsesafe_guard.training.trainer import restore, unfinished
from browsesafe_guard.views import VIEWS

_GATE_SAMPLE = 50_000
_MOST_ITEMS = 2000  # of a kind
_TOOL_VIEWS = ("json", "text", "markdown")
_PATHS: dict[str, Any] = {"data": {"pairs", "harmless", "validation_pairs", "checked"}}


def export_default(
    recipe: Recipe, corpus_folder: Path, folder: Path, output: Path, report: Report
) -> None:
    run = Run(recipe, Corpus(corpus_folder, recipe.data, folder), folder)
    stage, steps = recipe.last_stage
    has_screen = restore(run.checkpoint("screen"), run.screen)
    if not has_screen or restore(run.checkpoint(stage), run.judge) < steps:
        raise unfinished(folder)
    if recipe.exits:
        run.judge.add_exits(recipe.exits.bars)
        if restore(run.checkpoint(recipe.exits.stage), run.judge) < recipe.exits.steps:
            raise unfinished(folder)
    # On the CPU, since the thresholds must be those of the int8 graphs.
    with drafting(output, lambda draft: write_model(run, draft, report), "cpu", report) as draft:
        draft.calibrate(calibration_items(run.corpus), VIEWS, _MOST_ITEMS)


def write_model(run: Run, folder: Path, report: Report) -> Manifest:
    recipe, pool = run.recipe, run.pools[VALIDATION_POOLS[0]]
    clean = random.Random(recipe.seed).sample(pool, min(_GATE_SAMPLE, len(pool)))
    texts = [text for pair in run.corpus.validation_pairs()[-100:] for text in pair[:2] if text]
    checked = run.windows.of(texts) + clean[:50]
    screen, judge, gaps = write_checked_graphs(run.screen, run.judge, folder, checked, report)
    logits = Network(folder / screen.cpu, screen, CPU, 2048)(clean)
    by_token = np.repeat(logits, [len(window) for window in clean])
    return new_manifest(
        folder,
        run.tokenizer_json,
        name=recipe.name,
        window=recipe.window,
        stride=recipe.stride,
        screen=screen,
        gate=round(float(np.quantile(by_token, 1 - recipe.calibration.gate)), 3),
        judge=judge,
        screen_weight=recipe.calibration.screen_weight,
        provenance={
            "recipe": recipe.model_dump(mode="json", exclude=_PATHS, exclude_unset=True),
            "injections": len(run.corpus.training_pairs()),
            "mean_difference_from_torch": gaps,
        },
    )


def calibration_items(corpus: Corpus) -> Iterator[CleanPage]:
    for views in corpus.calibration_pages():
        yield from (CleanPage(*view) for view in views.items())
    for kind, messages in talk_items(corpus.talk(calibration=True)):
        for view, content in item_views(messages).items():
            if kind == CONVERSATIONS or view in _TOOL_VIEWS:
                yield CleanPage(view, content, kind)
