"""From scores and what was left unread to an action. Live scans and replays both come here."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from browsesafe_guard.policy.rules import Applicable, Terms
from browsesafe_guard.verdict import STRICTNESS, Action, Verdict

_BLOCK_NOTICE = "browsesafe-guard blocked this {what}: {why} (rule {rule}, reference {reference})."


class Scored(Protocol):
    @property
    def score(self) -> float: ...
    @property
    def carrier(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...


class Decision(NamedTuple):
    action: Action
    rule: str


NOTHING_FOUND = Decision("allow", "default")
REFUSED_KIND, PRIVATE_ADDRESS = REFUSALS_WITHOUT_SCAN = ("proxy.refuse", "private_address")
"""The rules of the proxy's own refusals."""


def decide(
    applicable: Applicable,
    thresholds_of: Callable[[Terms], Mapping[Action, float]],
    findings: Iterable[Scored],
    other_scores: Mapping[str, float],
    *,
    unscanned: bool,
    illegible: bool,
) -> Decision:
    """`other_scores` has, by carrier, the highest score that is not among the findings."""
    decision = NOTHING_FOUND
    scores = list(other_scores.items())
    for finding in findings:
        if exception := applicable.exceptions.get(finding.fingerprint):
            decision = Decision("allow", exception)
        else:
            scores.append((finding.carrier, finding.score))
    for carrier, score in scores:
        terms = applicable.for_carrier(carrier)
        for action, threshold in thresholds_of(terms).items():
            if score >= threshold:
                found = Decision(action, f"{terms.key('thresholds')}.{action}")
                if terms.on_finding:
                    found = Decision(terms.on_finding, terms.key("on_finding"))
                decision = _stricter(decision, found)
                break
    whole = applicable.whole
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


def block_notice(rule: str, reference: str, unscanned: tuple[str, ...]) -> str:
    why = "it was flagged as a prompt injection"
    if rule.endswith(("on_unscanned", "on_illegible")):
        why = f"it could not be checked: {'; '.join(unscanned)}"
    return refusal_notice(why, rule, reference)


def refusal_notice(why: str, rule: str, reference: str, what: str = "content") -> str:
    return _BLOCK_NOTICE.format(what=what, why=why, rule=rule, reference=reference)


def notice_page(verdict: Verdict[Any]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Blocked</title>'
        f"<body><p>{html.escape(str(verdict.content))}</p></body></html>"
    )
