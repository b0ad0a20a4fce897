"""browsesafe-guard export"""

from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.training.recipe import load_recipe


def export(
    recipe: common.RecipeArgument,
    corpus: common.CorpusOption,
    output: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    run: common.RunOption = Path("runs/default"),
) -> None:
    """Make a calibrated bundle of a finished training run."""
    common.require_extra("train")
    from browsesafe_guard.training.export import export as export_bundle

    export_bundle(load_recipe(recipe), corpus, run, output, common.report_step)
