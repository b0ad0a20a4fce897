"""The recipes guard-text and guard-multimodal, for the trainer."""

import random
from pathlib import Path

from browsesafe_guard.detector.tiles import Pixels, padded
from browsesafe_guard.detector.windows import Windows
from browsesafe_guard.engine.scoring import passages_of
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.training.examples import Example
from browsesafe_guard.training.large.crops import (
    first_difference,
    image_crops,
    random_crop,
    text_crops,
)
from browsesafe_guard.training.large.networks import ImageGuard, TextGuard
from browsesafe_guard.training.pair_recipe import ImageRecipe, TextRecipe
from browsesafe_guard.training.pretrained import load_tokenizer, plain_tokenizer
from browsesafe_guard.training.task import SAME
from browsesafe_guard.training.trainer import Batch
from browsesafe_guard.vision.picture import Picture


class _LargeTask:
    def __init__(self, recipe: TextRecipe | ImageRecipe, network: TextGuard | ImageGuard) -> None:
        self._rates = recipe.learning_rate, recipe.head_learning_rate
        self._scorer = network
        if recipe.gradient_checkpointing:
            network.backbone.activation_checkpointing_enable()

    def start(self, batch: Batch) -> None:
        self._scorer.start_undecided(batch.twins)

    def learning_rate(self, parameter: str) -> float:
        return self._rates[parameter.startswith("head.")]

    def own_validation(self) -> dict[str, Batch]:
        return {}


class TextTask(_LargeTask):
    def __init__(self, recipe: TextRecipe) -> None:
        self.recipe = recipe
        self.network = TextGuard(recipe.backbone, recipe.frozen_layers)
        super().__init__(recipe, self.network)
        self.tokenizer_json = plain_tokenizer(load_tokenizer(recipe.backbone))
        self.crops = Windows(self.tokenizer_json, recipe.crop, recipe.crop)

    def problem(self, example: Example) -> str | None:
        attacked, clean = self._texts(example)
        if not attacked or not clean:
            return "a twin has no text"
        return SAME if attacked == clean else None

    def draw(self, example: Example, rng: random.Random) -> Batch:
        attacked, clean = self._texts(example)
        crop, twin = text_crops(attacked, clean, example.fragments, self.crops, rng)
        # A scan reads all of a page, so the model must also see what lies far from injections.
        return Batch([crop], [twin], [random_crop(clean, self.crops, rng)])

    def _texts(self, example: Example) -> list[str]:
        return [
            "".join(passage.text for passage in passages_of(side, example.view, self.recipe.reads))
            for side in (example.attacked, example.clean)
        ]


class ImageTask(_LargeTask):
    def __init__(self, recipe: ImageRecipe) -> None:
        self.recipe = recipe
        self.network = ImageGuard(recipe.backbone, recipe.frozen_layers)
        super().__init__(recipe, self.network)

    def problem(self, example: Example) -> str | None:
        try:
            difference = first_difference(read_pixels(example.attacked), read_pixels(example.clean))
        except Unreadable as error:
            return str(error)
        return None if difference else SAME

    def draw(self, example: Example, rng: random.Random) -> Batch:
        attacked, clean = read_pixels(example.attacked), read_pixels(example.clean)
        crops = image_crops(attacked, clean, self.recipe.tile_height, self.recipe.tile_width, rng)
        crop, twin = (padded(pixels, self.network.cell) for pixels in crops)
        return Batch([crop], [twin], [])


def read_pixels(path: str) -> Pixels:
    return Picture(Path(path).read_bytes(), Limits().max_pixels).appearances()[0]
