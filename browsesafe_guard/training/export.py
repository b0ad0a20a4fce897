"""Turn a training run into a bundle: graphs, a check against PyTorch, and calibration."""

import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from browsesafe_guard.detector.bundle import Calibration, Manifest
from browsesafe_guard.detector.runtime import CPU, Network
from browsesafe_guard.detector.scoring import LocalDetector
from browsesafe_guard.detector.windows import Window
from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report
from browsesafe_guard.training.agreement import check_stage
from browsesafe_guard.training.calibration import calibrate
from browsesafe_guard.training.corpus import Corpus
from browsesafe_guard.training.draft import UNCALIBRATED, checksums, drafting, save_manifest
from browsesafe_guard.training.graphs import write_graphs
from browsesafe_guard.training.pool import Pool
from browsesafe_guard.training.recipe import Recipe
from browsesafe_guard.training.run import Run
from browsesafe_guard.views import extract_passages

_GATE_SAMPLE = 50_000


def export(recipe: Recipe, corpus_folder: Path, folder: Path, output: Path, report: Report) -> None:
    run = Run(recipe, folder)
    if run.rounds_done != {"screen": recipe.screen.rounds, "judge": recipe.judge.rounds}:
        raise InputError(f"{folder}: training has not finished; run `browsesafe-guard train` again")
    corpus = Corpus(corpus_folder, recipe.data, folder)
    with drafting(output, report) as draft:
        manifest = draft_bundle(run, draft)
        differences = _check_against_torch(run, corpus, draft, manifest, report)
        manifest = manifest.model_copy(
            update={
                "calibration": _calibrate(
                    LocalDetector(draft, manifest, "cpu"), corpus, recipe, report
                ),
                "provenance": {
                    "recipe": recipe.model_dump(mode="json", exclude=_FOLDERS, exclude_unset=True),
                    "injections": len(corpus.training_pairs()),
                    "mean_difference_from_torch": differences,
                },
            }
        )
        save_manifest(manifest, draft)


_FOLDERS: dict[str, Any] = {"start": True, "data": {"pairs", "harmless", "validation_pairs"}}


def draft_bundle(run: Run, folder: Path) -> Manifest:
    """Everything but the calibration."""
    recipe = run.recipe
    screen, judge = write_graphs(run.screen, run.judge, folder)
    (folder / "tokenizer.json").write_text(run.tokenizer_json, "utf-8")
    logits = _clean_token_logits(run, Network(folder / screen.cpu, screen, CPU, 2048))
    shares = recipe.calibration

    def reached_by(share: float) -> float:
        return round(float(np.quantile(logits, 1 - share)), 3)

    return Manifest(
        version=1,
        name=recipe.name,
        tokenizer="tokenizer.json",
        window=recipe.window,
        stride=recipe.stride,
        screen=screen,
        gate=reached_by(shares.gate),
        excerpt_gate=reached_by(shares.excerpt_gate) if shares.excerpt_gate else None,
        judge=judge,
        screen_weight=recipe.calibration.screen_weight,
        calibration={"html": UNCALIBRATED},
        checksums=checksums(folder),
    )


def _clean_token_logits(run: Run, screen: Network) -> NDArray[np.float64]:
    windows = _clean_sample(run, _GATE_SAMPLE)
    return np.repeat(screen(windows), [len(window) for window in windows])


def _clean_sample(run: Run, count: int) -> list[Window]:
    pool = Pool(run.folder / "pool.npz")
    return random.Random(run.recipe.seed).sample(pool, min(count, len(pool)))


def _check_against_torch(
    run: Run, corpus: Corpus, folder: Path, manifest: Manifest, report: Report
) -> dict[str, float]:
    texts = [text for pair in corpus.validation_pairs()[:100] for text in pair[:2] if text]
    windows = [w for tokens in run.windows.tokens(texts) for w in run.windows.cut(tokens)]
    windows += _clean_sample(run, 50)
    assert manifest.screen
    screen = check_stage(run.screen, manifest.screen, folder, windows, report)
    return screen | check_stage(run.judge, manifest.judge, folder, windows, report)


def _calibrate(
    detector: LocalDetector, corpus: Corpus, recipe: Recipe, report: Report
) -> dict[str, Calibration]:
    """Page scores of sites that training never saw, from the graphs that users will run."""
    page_scores: dict[str, list[float]] = defaultdict(list)
    for _, views in corpus.calibration_pages():
        for view, content in views.items():
            texts = [passage.text for passage in extract_passages(content, view)]
            page_scores[view].append(max(detector.score(texts).by_text.values(), default=0))
    if not page_scores:
        raise InputError("data.calibration_sites: no page falls in that share of the sites")
    calibrations = {}
    for view, scores in page_scores.items():
        calibrations[view] = calibrate(scores, recipe.calibration.injected)
        report(
            f"{view}: {len(scores)} clean pages; injected from {calibrations[view].injected:.3f}"
        )
    return calibrations
