"""browsesafe-guard export"""

from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.cli.train import CorpusOption, RunOption, refuse
from browsesafe_guard.errors import InputError
from browsesafe_guard.training.calibration import FEWEST_PAGES
from browsesafe_guard.training.pair_recipe import ImageRecipe, find_recipe
from browsesafe_guard.training.recipe import Recipe


def export(
    what: Annotated[
        str,
        typer.Argument(
            metavar="RECIPE_OR_CLASSIFIER",
            help="The run's recipe, or a sequence classifier: a folder or hf:org/name@revision.",
        ),
    ],
    output: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    run: RunOption = Path("runs/default"),
    pages: Annotated[
        Path | None,
        typer.Option(help="Clean pages to calibrate on: a folder, or Parquet with a column html."),
    ] = None,
    max_pages: Annotated[
        int, typer.Option(min=FEWEST_PAGES, help="The most pages to score in each view.")
    ] = 2000,
    label: Annotated[
        str | None, typer.Option(help="The classifier's label that means an injection.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="For guard-multimodal: the bundle that reads text. Default: built in."),
    ] = None,
    corpus: CorpusOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Make a calibrated bundle of a finished training run, or of a Hugging Face classifier."""
    report = common.report_step
    if pages and not pages.exists():
        raise InputError(f"{pages}: no such file or folder")
    if what.startswith("hf:") or Path(what, "config.json").is_file():
        refuse("a classifier", model=model, corpus=corpus)
        if pages is None:
            raise InputError("a classifier needs --pages: clean pages to set its thresholds on")
        common.require_extra("export")
        from browsesafe_guard.training.classifier_export import export_classifier

        export_classifier(
            what, output, report, pages=pages, limit=max_pages, label=label, device=device
        )
        return
    recipe = find_recipe(what)
    refuse(what, label=label, model=None if isinstance(recipe, ImageRecipe) else model)
    if isinstance(recipe, Recipe):
        refuse(what, pages=pages)
        if corpus is None:
            raise InputError(f"{what} needs --corpus")
        common.require_extra("train")
        from browsesafe_guard.training.default_export import export_default

        export_default(recipe, corpus, run, output, report)
        return
    refuse(what, corpus=corpus)
    common.require_extra("train")
    from browsesafe_guard.training.pair_export import export_run
    from browsesafe_guard.training.pair_run import PairRun

    finished = PairRun(recipe, run)
    export_run(
        finished, output, report, pages=pages, limit=max_pages, text_model=model, device=device
    )
