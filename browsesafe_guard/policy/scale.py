"""Turn a policy's thresholds into the scores of one model."""

from collections.abc import Callable

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import Thresholds
from browsesafe_guard.verdict import Action

ScoreForBudget = Callable[[str, float], float]
"""From a view and a share of clean pages to the score that this share reaches."""


def resolve_thresholds(
    thresholds: Thresholds, view: str, model: str, score_for_budget: ScoreForBudget, key: str
) -> dict[Action, float]:
    """The score at which each action starts; strictest first. `key` is for the error."""
    scores: dict[Action, float] = {}
    for action in ("block", "redact", "warn"):
        threshold = getattr(thresholds, action)
        if threshold is None:
            continue
        try:
            if threshold.percent is not None:
                scores[action] = score_for_budget(view, threshold.percent / 100)
            elif threshold.model == model:
                scores[action] = threshold.score
            else:
                problem = f"tuned for the model {threshold.model!r}, but {model!r} is loaded"
                raise InputError(problem)
        except InputError as error:
            raise InputError(f"policy: {key}.{action}: {error}") from None
    return scores
