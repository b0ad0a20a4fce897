"""The recipe fine-tune, for the trainer: both stages of the default model learn together."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.windows import Windows
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.packaged import packaged
from browsesafe_guard.training.corpus import written_harmless, written_pairs
from browsesafe_guard.training.examples import LABEL, Example
from browsesafe_guard.training.networks import Judge, Screen
from browsesafe_guard.training.pair_recipe import TuningRecipe
from browsesafe_guard.training.restore import restore_judge, restore_screen
from browsesafe_guard.training.task import SAME
from browsesafe_guard.training.trainer import Batch, joined
from browsesafe_guard.training.twins import Bag, Twins
from browsesafe_guard.views import extract_passages

_LARGEST_BAG = 256
_VALIDATION_PAIRS = 200


class BothStages(nn.Module):
    def __init__(self, screen: Screen, judge: Judge) -> None:
        super().__init__()
        self.screen, self.judge = screen, judge

    def forward(self, bags: Sequence[Bag]) -> Tensor:
        """The judge is too slow for whole bags: it gets the window that the screen points to."""
        screened = self.screen([window for bag in bags for window in bag])
        parts = screened.split([len(bag) for bag in bags])
        judged = self.judge([bag[part.argmax()] for bag, part in zip(bags, parts, strict=True)])
        return torch.vstack([torch.stack([part.max() for part in parts]), judged])


class TuningTask:
    def __init__(self, recipe: TuningRecipe) -> None:
        self.recipe = recipe
        self.base_folder, self.base = folder, base = open_bundle(None)
        assert base.screen
        judge = restore_judge(folder / base.judge.cpu, recipe.frozen_layers)
        if recipe.frozen_layers > len(judge.encoder.layers):
            raise InputError(
                f"frozen_layers: the judge has only {len(judge.encoder.layers)} layers"
            )
        self.network = BothStages(restore_screen(folder / base.screen.cuda), judge)
        tokenizer = (folder / base.tokenizer).read_text("utf-8")
        self._windows = Windows(tokenizer, base.window, base.stride)
        self._harmless = self._windows.of(written_harmless(packaged("models/harmless")))
        self._pairs = written_pairs(packaged("models/pairs"))
        self._replay = Twins(self._pairs, [self._harmless], self._windows)

    def start(self, batch: Batch) -> None:
        """It starts from trained weights."""

    def learning_rate(self, parameter: str) -> float:
        """An exit must learn as fast as the screen, or a new attack would never reach the judge."""
        is_gate = parameter.startswith(("screen.", "judge.exits."))
        return self.recipe.screen_learning_rate if is_gate else self.recipe.learning_rate

    def problem(self, example: Example) -> str | None:
        return None if self._bags(example)[0] else SAME

    def draw(self, example: Example, rng: random.Random) -> Batch:
        injection, lookalike, page = self._bags(example)
        if example.view == LABEL and rng.random() < 0.5:  # a scan also reads it with its neighbours
            injection, lookalike = (
                [self._replay.in_context(window, rng) for window in bag]
                for bag in (injection, lookalike)
            )
        pairs = rng.sample(self._pairs, self.recipe.replay + 1)
        replayed = [self._replay.twin(pair, rng) for pair in pairs]
        # A label has one side only. A replayed pair lends the other.
        spare = replayed.pop()
        sides = [injection or spare.attacked, lookalike or page or spare.clean]
        # With the page as a bag, its likeliest false alarm is what gets trained.
        sides.append(page or rng.sample(self._harmless, 8))
        attacked, twin, clean = ([rng.sample(bag, min(len(bag), _LARGEST_BAG))] for bag in sides)
        replay = (Batch([other.attacked], [other.clean]) for other in replayed)
        return joined([Batch(attacked, twin, clean), *replay])

    def own_validation(self) -> dict[str, Batch]:
        """Shows what the model forgets."""
        pairs = written_pairs(packaged("models/held-out"))[:_VALIDATION_PAIRS]
        rng = random.Random(0)
        attacked = [self._replay.plain(pair.injection, rng) for pair in pairs]
        twins = [self._replay.plain(pair.lookalike or "", rng) for pair in pairs]
        return {"of the default model's own held-out pairs": Batch(attacked, twins, [])}

    def _bags(self, example: Example) -> tuple[Bag, Bag, Bag]:
        """What only the attacked twin has, what only the clean one has, and the clean page."""
        if example.view == LABEL:  # already a passage
            return self._windows.of([example.attacked]), self._windows.of([example.clean]), []
        attacked, clean = (
            dict.fromkeys(passage.text for passage in extract_passages(side, example.view))
            for side in (example.attacked, example.clean)
        )
        return (
            self._windows.of([text for text in attacked if text not in clean]),
            self._windows.of([text for text in clean if text not in attacked]),
            self._windows.of(list(clean)),
        )
