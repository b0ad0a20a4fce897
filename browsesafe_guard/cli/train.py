"""browsesafe-guard train"""

from pathlib import Path

from browsesafe_guard.cli import common
from browsesafe_guard.training.recipe import load_recipe


def train(
    recipe: common.RecipeArgument,
    corpus: common.CorpusOption,
    run: common.RunOption = Path("runs/default"),
) -> None:
    """Train a detector. Run it again to go on from the last finished round."""
    common.require_extra("train")
    from browsesafe_guard.training.train import train as train_detector

    train_detector(load_recipe(recipe), corpus, run, common.report_step)
