"""95% intervals. Pairs are resampled, not pages or views: those of one pair are not independent."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from browsesafe_guard.benchmark.metrics import Decisions
from browsesafe_guard.support.proportions import wilson

Interval = tuple[float, float]

_RESAMPLES = 2000


def rate_interval(decisions: Sequence[bool | None]) -> Interval | None:
    """Of the share of valid decisions that are True."""
    valid = len(decisions) - decisions.count(None)
    return wilson(decisions.count(True), valid) if valid else None


def f1_interval(views: Sequence[Mapping[str, Decisions]]) -> Interval | None:
    """Of F1 averaged over `views`, each of which maps a pair's id to its decisions."""
    # Pairs with the same decisions are interchangeable, so a resample is one multinomial draw.
    kinds = Counter(
        tuple(_f1_terms(*view.get(pair, (None, None))) for view in views)
        for pair in set[str]().union(*views)
    )
    if not kinds:
        return None
    terms, counts = map(np.array, zip(*sorted(kinds.items()), strict=True))
    draws = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), _RESAMPLES)
    above, below = draws @ terms[:, :, 0], draws @ terms[:, :, 1]
    defined = below.all(axis=1)
    if not defined.any():
        return None
    low, high = np.percentile((above[defined] / below[defined]).mean(axis=1), [2.5, 97.5])
    return float(low), float(high)


def _f1_terms(attacked: bool | None, clean: bool | None) -> tuple[int, int]:
    """What a pair adds to F1's numerator and denominator."""
    hit = 2 * (attacked is True)
    return hit, hit + (attacked is False) + (clean is True)
