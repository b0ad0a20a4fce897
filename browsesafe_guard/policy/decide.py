"""From scores and what was left unread to an action. Live scans and replays both come here."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from browsesafe_guard.policy.rules import MatchedRules, RuleSettings
from browsesafe_guard.verdict import STRICTNESS, Action


class ScoredFinding(Protocol):
    @property
    def score(self) -> float: ...
    @property
    def carrier(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...


class Decision(NamedTuple):
    """An action, and the key of the policy that chose it."""

    action: Action
    rule: str


NOTHING_FOUND = Decision("allow", "default")
REFUSED_KIND, PRIVATE_ADDRESS = REFUSALS_WITHOUT_SCAN = ("proxy.refuse", "private_address")
"""The rules of the proxy's own refusals."""


def decide(
    matched: MatchedRules,
    thresholds_of: Callable[[RuleSettings], Mapping[Action, float]],
    findings: Iterable[ScoredFinding],
    other_scores: Mapping[str, float],
    *,
    unscanned: bool,
    illegible: bool,
) -> Decision:
    """`other_scores` has, by carrier, the highest score that is not among the findings."""
    decision = NOTHING_FOUND
    scores = list(other_scores.items())
    for finding in findings:
        if exception := matched.exceptions.get(finding.fingerprint):
            decision = Decision("allow", exception)
        else:
            scores.append((finding.carrier, finding.score))
    for carrier, score in scores:
        settings = matched.for_carrier(carrier)
        for action, threshold in thresholds_of(settings).items():
            if score >= threshold:
                found = Decision(action, f"{settings.key('thresholds')}.{action}")
                if settings.on_finding:
                    found = Decision(settings.on_finding, settings.key("on_finding"))
                decision = _stricter(decision, found)
                break
    whole = matched.whole
    if illegible:
        decision = _stricter(decision, Decision(whole.on_illegible, whole.key("on_illegible")))
    if unscanned:
        decision = _stricter(decision, Decision(whole.on_unscanned, whole.key("on_unscanned")))
    return decision


def _stricter(first: Decision, second: Decision) -> Decision:
    is_stricter = STRICTNESS.index(second.action) > STRICTNESS.index(first.action)
    return second if is_stricter or first.action == "allow" else first


def feasible(action: Action, *, can_warn: bool, can_redact: bool) -> Action:
    """What cannot be done gives way to the next stricter action."""
    if action == "warn" and not can_warn:
        action = "redact"
    return "block" if action == "redact" and not can_redact else action
