"""browsesafe-guard train"""

from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.errors import InputError
from browsesafe_guard.training.pair_recipe import TuningRecipe, find_recipe
from browsesafe_guard.training.recipe import Recipe

CorpusOption = Annotated[
    Path | None, typer.Option(help="Pages, harmless text and attacks, for models/recipe.yaml.")
]
RunOption = Annotated[Path, typer.Option(help="The folder for the run's data and checkpoints.")]


def train(
    recipe: Annotated[
        str, typer.Argument(help="fine-tune, guard-text, guard-multimodal, or a recipe file.")
    ],
    source: Annotated[
        str | None,
        typer.Option(help="Pairs in the BrowseSafe++ layout: a folder, or hf:org/name@revision."),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Labels saved from the review page, for fine-tune.")
    ] = None,
    corpus: CorpusOption = None,
    run: RunOption = Path("runs/default"),
) -> None:
    """Train a detector. Run it again to go on from the last checkpoint."""
    settings = find_recipe(recipe)
    if not isinstance(settings, TuningRecipe):
        refuse(recipe, labels=labels)
    if isinstance(settings, Recipe):
        refuse(recipe, source=source)
        if corpus is None:
            raise InputError(f"{recipe} needs --corpus")
        common.require_extra("train")
        from browsesafe_guard.training.stages import train as train_detector

        train_detector(settings, corpus, run, common.report_step)
        return
    refuse(recipe, corpus=corpus)
    if source is None and labels is None:
        alternative = " or --labels" if isinstance(settings, TuningRecipe) else ""
        raise InputError(f"{recipe} needs --source{alternative}")
    common.require_extra("train")
    from browsesafe_guard.training.pair_training import train_on_pairs

    train_on_pairs(settings, source, labels, run, common.report_step)


def refuse(subject: str, **options: object) -> None:
    """An option that was passed over in silence would seem to have had its effect."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} does not apply to {subject}")
