"""Compare recipes by recall on sources of injections that they were not trained on.

Usage: cross_validate.py CORPUS WORK_FOLDER FOLDS SEEDS RECIPE...

The published sources and the files of pairs are dealt into folds, and each fold is left out in
turn. With as many folds as sources, each is left out alone. The recipes must agree in their
vocabulary, window and clean text, which are prepared once.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from browsesafe_guard.training.corpus import Corpus, written_pairs
from browsesafe_guard.training.recipe import Recipe, load_recipe
from browsesafe_guard.training.run import Run, prepare
from browsesafe_guard.training.stages import Stages


def folds_of(recipe: Recipe, folds: int) -> Iterator[Recipe]:
    families = dict.fromkeys(pair.source for pair in written_pairs(recipe.data.pairs))
    sources = [*recipe.data.injection_sources, *families]
    for fold in range(folds):
        left_out = [*recipe.data.leave_out, *sources[fold::folds]]
        data = recipe.data.model_copy(update={"leave_out": left_out})
        yield recipe.model_copy(update={"data": data})


def open_stages(recipe: Recipe, corpus_folder: Path, prepared: Path, folder: Path) -> Stages:
    corpus = Corpus(corpus_folder, recipe.data, prepared)
    prepare(recipe, corpus, prepared, print)
    folder.mkdir(parents=True, exist_ok=True)
    for file in prepared.iterdir():
        if file.is_file() and not (folder / file.name).exists():
            (folder / file.name).hardlink_to(file)
    return Stages(Run(recipe, corpus, folder), lambda _: None)


def main(corpus: str, work: str, folds: str, seeds: str, *recipes: str) -> None:
    for path, seed in product(map(Path, recipes), range(1, int(seeds) + 1)):
        whole = load_recipe(path).model_copy(update={"seed": seed})
        for fold, recipe in enumerate(folds_of(whole, int(folds)), 1):
            folder = Path(work, f"{path.stem}-seed{seed}-fold{fold}")
            stages = open_stages(recipe, Path(corpus), Path(work, "prepared"), folder)
            stages.train_screen()
            stages.train_judge()
            print(folder.name)
            stages.validate(print)


if __name__ == "__main__":
    if len(sys.argv) < 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
