"""Put a decision into a Verdict for the adapter, and into evidence for the log."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from browsesafe_guard.audit.evidence import LONGEST_EXCERPT, MOST_FINDINGS, Evidence
from browsesafe_guard.documents.text import TextDocument
from browsesafe_guard.engine import notices
from browsesafe_guard.engine.deciding import Decided
from browsesafe_guard.engine.enforce import Enforced
from browsesafe_guard.engine.excerpts import scored_words
from browsesafe_guard.engine.readings import Readings
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.policy.decide import Decision, is_confirmed
from browsesafe_guard.policy.outbound.names import named_only_in
from browsesafe_guard.verdict import STRICTNESS, Finding, Opinion, Verdict
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.views.passage import Span

_ILLEGIBLE = "the image has text that could not be read"
_MOST_NAMED_PARTS = 20


class Outcome(NamedTuple):
    """A verdict that has not been recorded yet."""

    verdict: Verdict[Any]
    evidence: Evidence


def verdict_of(
    scan: Scan,
    data: str | bytes,
    readings: Readings,
    opinion: Opinion | None,
    rule: str,
    enforced: Enforced,
) -> Verdict[Any]:
    decider, reference = scan.decider(readings.first.view), scan.reference
    flagged = [found.finding for found in readings.flagged]
    findings = tuple(finding for finding in flagged if not decider.is_cleared(finding))
    action = enforced.action if decider.enforces(flagged) else "allow"
    # What decided comes first, since a notice has room for only a few reasons.
    gaps = sorted(readings.gaps, key=lambda gap: decider.on_unscanned(gap.kind).action == "allow")
    unscanned = (*dict.fromkeys(gap.why for gap in gaps), *[_ILLEGIBLE] * readings.illegible)
    content = data if action == "allow" or enforced.edited is None else enforced.edited
    if action == "block":
        content = notices.block_notice(rule, reference, unscanned, scan.origin.went_through)
    is_found = any(
        is_confirmed(f) or f.score >= scan.thresholds.calibration(f.view or decider.view).injected
        for f in findings
    )
    warning = None
    if action == "redact" and decider.view == SCREENSHOT:
        warning = notices.painted_out(reference)
    elif action != "allow" and enforced.warns_beside:
        warning = notices.warning_beside(rule, reference)
    return Verdict(
        action=action,
        would=enforced.action,
        injected=is_found or (None if unscanned else False),
        score=readings.score,
        findings=findings,
        content=content,
        unscanned=unscanned,
        rule=rule,
        id=reference,
        warning=warning,
        second_opinion=opinion,
    )


def evidence_of(
    scan: Scan,
    readings: Readings,
    decided: Decided,
    enforced: Enforced,
    verdict: Verdict[Any],
) -> Evidence:
    first, doubtful = readings.first, [found.finding for found in readings.doubtful]
    rest = (
        Finding("", s, carrier, "", view=v) for (v, carrier), s in readings.other_scores.items()
    )
    keeps_near_misses = scan.policy.audit.near_misses != "0%"
    near_miss = doubtful[0] if doubtful and keeps_near_misses and not verdict.findings else None
    can_redact = decided.facts.can_redact and not enforced.has_failed
    parts = dict.fromkeys(gap.document.part for gap in readings.gaps if gap.document)
    return Evidence(
        view=first.view,
        origin=scan.origin,
        model=scan.thresholds.model_version,
        facts=decided.facts._replace(findings=(), can_redact=can_redact),
        others=(*doubtful, *rest),
        near_miss=near_miss,
        scored=_scored_words(scan, (*verdict.findings[:MOST_FINDINGS], *filter(None, [near_miss]))),
        unscanned_parts=tuple(filter(None, parts))[:_MOST_NAMED_PARTS],
        threshold=decided.threshold,
        can_warn=first.can_warn and scan.channel.carries == "warning",
        removed=enforced.removed,
        has_mark=verdict.action != "allow" and bool(enforced.edited) and first.view != SCREENSHOT,
        destinations=_destinations(scan, readings) if verdict.would != "allow" else frozenset(),
        seconds=scan.seconds,
    )


def _scored_words(scan: Scan, findings: Sequence[Finding]) -> dict[str, Span]:
    """It takes the model again, so only for the worst finding and for those that the log cuts."""
    if not scan.is_logged:
        return {}
    long = [*findings[:1], *(f for f in findings[1:] if len(f.text) > LONGEST_EXCERPT)]
    spans = {f.fingerprint: scored_words(f.text, scan.scorer.detector, scan.deadline) for f in long}
    return {fingerprint: span for fingerprint, span in spans.items() if span}


def _destinations(scan: Scan, readings: Readings) -> frozenset[str]:
    if not scan.policy.outbound.refuse_flagged:
        return frozenset()
    first = readings.first
    passages = [
        found.passage if found.document is first else found.passage._replace(spans=())
        for found in readings.flagged
        if found.finding.action != "allow"
    ]
    return named_only_in(passages, first.text if isinstance(first, TextDocument) else "")


def unscored_verdict(
    decision: Decision,
    why: str,
    *,
    is_enforced: bool,
    what: str = "content",
    unscanned: tuple[str, ...] = (),
    went_through: str = "",
) -> Verdict[Any]:
    """A decision that rests on no score. Its content is the notice."""
    reference, action = notices.new_reference(), decision.action if is_enforced else "allow"
    return Verdict(
        action=action,
        would=decision.action,
        injected=None,
        score=None,
        findings=(),
        content=notices.refusal_notice(why, decision.rule, reference, what, went_through),
        unscanned=unscanned,
        rule=decision.rule,
        id=reference,
        warning=notices.warning_beside(decision.rule, reference) if action == "warn" else None,
    )


def stricter(first: Outcome, second: Outcome) -> Outcome:
    """Of equals, the higher score, which is what a replay under a lower threshold needs."""

    def rank(outcome: Outcome) -> tuple[float, ...]:
        verdict = outcome.verdict  # a rule may enforce one view and only monitor another
        actions = map(STRICTNESS.index, (verdict.action, verdict.would))
        return *actions, bool(verdict.unscanned), verdict.score or 0

    return max(first, second, key=rank)
