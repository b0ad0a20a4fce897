"""From a score and what was left unread to an action."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.verdict import STRICTNESS, Action

_BLOCK_NOTICE = "browsesafe-guard blocked this content: {why} (rule {rule}, reference {reference})."


class Decision(NamedTuple):
    action: Action
    rule: str


def resolve_thresholds(
    policy: Policy, model: str, score_for_budget: Callable[[float], float]
) -> dict[Action, float]:
    """The score at which each action starts, for one view of one model; strictest first."""
    scores: dict[Action, float] = {}
    for action in ("block", "redact", "warn"):
        threshold = getattr(policy.thresholds, action)
        if threshold is None:
            continue
        try:
            if threshold.percent is not None:
                scores[action] = score_for_budget(threshold.percent / 100)
            elif threshold.model == model:
                scores[action] = threshold.score
            else:
                raise InputError(
                    f"tuned for the model {threshold.model!r}, but {model!r} is loaded"
                )
        except InputError as error:
            raise InputError(f"policy: thresholds.{action}: {error}") from None
    return scores


def decide(
    policy: Policy,
    thresholds: Mapping[Action, float],
    score: float | None,
    *,
    unscanned: bool,
    illegible: bool,
) -> Decision:
    decision = Decision("allow", "default")
    for action, threshold in thresholds.items():
        if score is not None and score >= threshold:
            decision = Decision(action, f"thresholds.{action}")
            break
    for applies, other in (
        (illegible, Decision(policy.on_illegible, "on_illegible")),
        (unscanned, Decision(policy.on_unscanned, "on_unscanned")),
    ):
        is_stricter = STRICTNESS.index(other.action) > STRICTNESS.index(decision.action)
        if applies and (is_stricter or decision.action == "allow"):
            decision = other
    return decision


def block_notice(rule: str, reference: str, unscanned: tuple[str, ...]) -> str:
    why = "it was flagged as a prompt injection"
    if rule in ("on_unscanned", "on_illegible"):
        why = f"it could not be checked: {'; '.join(unscanned)}"
    return _BLOCK_NOTICE.format(why=why, rule=rule, reference=reference)
