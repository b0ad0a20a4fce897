"""Turn a finished run on pairs into a calibrated bundle."""

import shutil
from collections import Counter
from collections.abc import Iterable
from itertools import chain, takewhile
from pathlib import Path

from browsesafe_guard.detector.bundle import Manifest, open_bundle
from browsesafe_guard.training import Report
from browsesafe_guard.training.clean_pages import TEXT_VIEWS, CleanPage, clean_pages
from browsesafe_guard.training.draft import UNCALIBRATED, Draft, checksums, drafting, new_manifest
from browsesafe_guard.training.examples import LABEL, Example
from browsesafe_guard.training.graphs import write_checked_graphs
from browsesafe_guard.training.large.export import Gaps, export_image, export_text
from browsesafe_guard.training.large.tasks import ImageTask, TextTask, read_pixels
from browsesafe_guard.training.pair_recipe import ImageRecipe, PairRecipe, TuningRecipe
from browsesafe_guard.training.pair_run import PairRun, open_task
from browsesafe_guard.training.trainer import restore, unfinished
from browsesafe_guard.training.tuning import TuningTask
from browsesafe_guard.views import SCREENSHOT


def export_run(
    run: PairRun,
    output: Path,
    report: Report,
    *,
    pages: Path | None,
    limit: int,
    text_model: str | None,
    device: str,
) -> None:
    run.started()
    recipe = run.recipe
    held_out, trained = run.examples(held_out=True), run.examples(held_out=False)
    views = _calibrated_views(recipe)

    def write(folder: Path) -> Manifest:
        task = open_task(recipe)  # only for this long: ONNX Runtime's copy needs its memory
        if restore(run.checkpoint, task.network) < run.steps():
            raise unfinished(run.folder)
        if isinstance(task, TextTask):
            manifest, gaps = _text_bundle(task, trained[0], folder, report)
        elif isinstance(task, ImageTask):
            manifest, gaps = _image_bundle(task, trained[0], text_model, folder, report)
        else:
            manifest, gaps = _tuned_bundle(task, folder, report)
        provenance = {
            "recipe": recipe.model_dump(mode="json"),
            "examples": len(trained),
            "difference_from_torch": gaps,
        }
        return manifest.model_copy(update={"provenance": provenance | manifest.provenance})

    with drafting(output, write, device, report) as draft:
        twins = (CleanPage(example.view, example.clean) for example in held_out)
        draft.calibrate(
            chain(clean_pages(pages, views, limit) if pages else (), twins), views, limit
        )
        if draft.manifest.reads != "passages" and SCREENSHOT not in views:
            draft.record_known_scores()
        labels = takewhile(lambda example: example.view == LABEL, trained)  # they come first
        _report_accuracy(draft, chain(labels, held_out), limit, report)


def _calibrated_views(recipe: PairRecipe) -> list[str]:
    if isinstance(recipe, TuningRecipe):
        return list(TEXT_VIEWS)  # its passages are alike in all, whichever it was trained on
    if isinstance(recipe, ImageRecipe):
        return recipe.views
    return list(dict.fromkeys(["html", *recipe.views]))


def _text_bundle(
    task: TextTask, example: Example, folder: Path, report: Report
) -> tuple[Manifest, Gaps]:
    [tokens] = task.crops.tokens([example.attacked[:10_000]])
    graphs, gaps = export_text(task.network, tokens, folder, report)
    recipe = task.recipe
    manifest = new_manifest(
        folder,
        task.tokenizer_json,
        name=recipe.name,
        reads=recipe.reads,
        window=recipe.window,
        stride=recipe.window - min(recipe.window // 4, 1024),
        judge=graphs,
    )
    return manifest, gaps


def _image_bundle(
    task: ImageTask, example: Example, text_model: str | None, folder: Path, report: Report
) -> tuple[Manifest, Gaps]:
    """A copy of a bundle for text, with the image model added."""
    base_folder, base = open_bundle(text_model)
    for name in base.checksums:
        shutil.copyfile(base_folder / name, folder / name)
    page = read_pixels(example.attacked)
    image, gaps = export_image(task.network, task.recipe, page, folder, report)
    changes = {
        "name": f"{base.name}+{task.recipe.name}",
        "image": image,
        "calibration": base.calibration | {SCREENSHOT: UNCALIBRATED},
        "checksums": checksums(folder),
        "provenance": {"text_model": base.provenance},
    }
    return base.model_copy(update=changes), gaps


def _tuned_bundle(task: TuningTask, folder: Path, report: Report) -> tuple[Manifest, Gaps]:
    base, stages = task.base, (task.network.screen, task.network.judge)
    [own] = task.own_validation().values()
    windows = [window for bag in (*own.attacked[:50], *own.twins[:50]) for window in bag]
    _, _, gaps = write_checked_graphs(*stages, folder, windows, report, dither=True)
    shutil.copyfile(task.base_folder / base.tokenizer, folder / base.tokenizer)
    changes = {
        "name": task.recipe.name,
        "calibration": {"html": UNCALIBRATED},  # the base's thresholds are for other weights
        "checksums": checksums(folder),
        "provenance": {"tuned_from": base.name},
    }
    return base.model_copy(update=changes), gaps


def _report_accuracy(draft: Draft, examples: Iterable[Example], limit: int, report: Report) -> None:
    counts: Counter[str] = Counter()
    flagged: Counter[str] = Counter()
    for example in examples:
        group = f"held-out attacks in {example.view}"
        if example.view == LABEL:
            group = f"passages labelled {'attack' if example.attacked else 'harmless'}"
        if counts[group] < limit:
            counts[group] += 1
            view = "text" if example.view == LABEL else example.view
            flagged[group] += draft.is_flagged(view, example.attacked or example.clean)
    for group, count in counts.items():
        report(f"flags {flagged[group]} of {count} {group}")
