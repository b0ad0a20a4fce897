"""The one calibrator: it sets thresholds by the share of clean content that reaches them."""

import math
from collections.abc import Collection, Sequence

from browsesafe_guard.detector.bundle import Calibration, budget_rank
from browsesafe_guard.errors import InputError

FEWEST_PAGES = 199
"""The default policy blocks at 0.5%, and n pages support budgets down to 1 / (n + 1)."""
INJECTED_BUDGET = 0.01
_WIDEST_BUDGET = 0.25
_STEPS = 1e8  # a classifier's scores crowd close to one


def calibrate(kinds: Collection[Sequence[float]]) -> Calibration:
    """From the scores of each kind of content. A budget holds for every kind, not on average."""
    ranked = [sorted(scores, reverse=True) for scores in kinds]
    pages = max(map(len, ranked))

    def highest(budget: float) -> float:
        score = max(scores[max(budget_rank(budget, len(scores)), 1) - 1] for scores in ranked)
        return math.ceil(score * _STEPS) / _STEPS

    ranks = range(1, math.ceil((pages + 1) * _WIDEST_BUDGET) + 1)
    top = [highest(rank / (pages + 1)) for rank in ranks]
    calibration = Calibration(pages=pages, top_scores=top, injected=1)
    injected = calibration.threshold(INJECTED_BUDGET)
    if injected > 1:
        raise InputError(
            f"over {INJECTED_BUDGET:.0%} of the clean pages get the highest score there is,"
            " so the model could never flag a page; check that they are clean"
        )
    return calibration.model_copy(update={"injected": injected})
