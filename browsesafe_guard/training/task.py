"""What the trainer needs of a recipe's model: its inputs, and its weights."""

import random
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from torch import nn

from browsesafe_guard.training.examples import Example

SAME = "the twins do not differ"


class Batch(NamedTuple):
    """Inputs of the network. `attacked` and `twins` go in pairs; `clean` is other clean text."""

    attacked: list[Any]
    twins: list[Any]
    clean: list[Any]


def joined(batches: Iterable[Batch]) -> Batch:
    return Batch(*([item for part in side for item in part] for side in zip(*batches, strict=True)))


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
