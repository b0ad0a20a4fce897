"""What the trainer needs of a recipe's model: its inputs, and its weights."""

import random
from typing import Protocol

from torch import nn

from browsesafe_guard.training.examples import Example
from browsesafe_guard.training.trainer import Batch

SAME = "the twins do not differ"


class Task(Protocol):
    @property
    def network(self) -> nn.Module:
        """Maps a list of inputs to their logits; a model of several stages gives a row a stage."""

    def start(self, batch: Batch) -> None:
        """Called before the first step, with the same batch in every process."""

    def learning_rate(self, parameter: str) -> float: ...

    def problem(self, example: Example) -> str | None:
        """Why nothing can be learnt from the example, if that is so."""

    def draw(self, example: Example, rng: random.Random) -> Batch:
        """The example's own twins come first."""

    def own_validation(self) -> dict[str, Batch]: ...
