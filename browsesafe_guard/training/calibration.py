"""Set a bundle's thresholds by the share of clean pages that reach them."""

import math
from collections.abc import Sequence

from browsesafe_guard.detector.bundle import Calibration
from browsesafe_guard.errors import InputError

FEWEST_PAGES = 199
"""The default policy blocks at 0.5%, and n pages support budgets down to 1 / (n + 1)."""
INJECTED_BUDGET = 0.01
_WIDEST_BUDGET = 0.25
_STEPS = 1e8  # a classifier's scores crowd close to one


def calibrate(scores: Sequence[float], injected_budget: float = INJECTED_BUDGET) -> Calibration:
    top = sorted(scores, reverse=True)[: math.ceil((len(scores) + 1) * _WIDEST_BUDGET)]
    top = [math.ceil(score * _STEPS) / _STEPS for score in top]
    calibration = Calibration(pages=len(scores), top_scores=top, injected=1)
    try:
        injected = calibration.threshold(injected_budget)
    except InputError as error:
        raise InputError(f"calibration.injected: too few clean pages: {error}") from None
    if injected > 1:
        raise InputError(
            f"over {injected_budget:.0%} of the clean pages get the highest score there is,"
            " so the model could never flag a page; check that they are clean"
        )
    return calibration.model_copy(update={"injected": injected})
