"""The measure that models are chosen by: recall on sources that training has left out."""

import random
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from torch import nn

from browsesafe_guard.detector.windows import Window
from browsesafe_guard.training.networks import score
from browsesafe_guard.training.pool import Pool
from browsesafe_guard.training.run import VALIDATION_POOLS, Run
from browsesafe_guard.training.twins import Bag, Twins

BUDGETS = (0.005, 0.01, 0.02, 0.05)
_ATTACKS_A_SOURCE = 100
_WINDOWS_AN_ATTACK = 2
_WINDOWS_A_POOL = 700

Logits = NDArray[np.float32]


def worst_first(network: nn.Module, windows: Sequence[Window], most: int) -> list[int]:
    return [int(index) for index in np.argsort(-score(network, windows))[:most]]


def bag_logits(network: nn.Module, bags: Sequence[Bag]) -> list[Logits]:
    logits = score(network, [window for bag in bags for window in bag])
    return np.split(logits, list(accumulate(map(len, bags)))[:-1])


def threshold(logits: Logits, items: NDArray[np.int32], count: int, budget: float) -> float:
    """What `budget` of `count` clean items exceed. `items` has the item of each logit."""
    worst = np.full(count, -np.inf)
    np.maximum.at(worst, items, logits)
    return float(np.sort(worst)[-1 - int(budget * count)])


class Validation:
    """An encoder is too slow to read it all, so it gets the windows that the screen points to."""

    def __init__(self, run: Run, twins: Twins) -> None:
        rng, pairs = random.Random(0), run.corpus.validation_pairs()
        self._attacks: dict[str, list[Bag]] = {}
        for pair in rng.sample(pairs, len(pairs)):
            bags = self._attacks.setdefault(pair.source, [])
            if len(bags) < _ATTACKS_A_SOURCE and (bag := twins.plain(pair.injection, rng)):
                bags.append([bag[at] for at in worst_first(run.screen, bag, _WINDOWS_AN_ATTACK)])
        self._clean: dict[str, tuple[Pool, list[int]]] = {
            name: (pool := run.pools[name], worst_first(run.screen, pool, _WINDOWS_A_POOL))
            for name in VALIDATION_POOLS
        }

    def recalls(self, network: nn.Module) -> dict[str, dict[str, list[float]]]:
        """By kind of clean item and by source, the recall at each of the budgets."""
        attacks = {
            source: np.array([logits.max() for logits in bag_logits(network, bags)])
            for source, bags in self._attacks.items()
        }
        recalls = {}
        for name, (pool, places) in self._clean.items():
            logits = score(network, [pool[place] for place in places])
            count = int(pool.items.max()) + 1
            bars = [threshold(logits, pool.items[places], count, budget) for budget in BUDGETS]
            recalls[name] = {
                source: [float(np.mean(found > bar)) for bar in bars]
                for source, found in attacks.items()
            }
        return recalls


def summary(recalls: Mapping[str, Mapping[str, list[float]]]) -> str:
    budgets = ", ".join(f"{100 * budget:g}" for budget in BUDGETS)
    return f"mean recall with {budgets}% flagged: " + "; ".join(
        ", ".join(f"{100 * mean:.0f}" for mean in np.mean(list(by_source.values()), 0))
        + f" for {name}"
        for name, by_source in recalls.items()
    )
