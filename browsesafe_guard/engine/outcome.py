"""Put a decision into a Verdict for the adapter, and into evidence for the log."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from browsesafe_guard.audit.log import Evidence
from browsesafe_guard.documents.document import Document
from browsesafe_guard.documents.text import TextDocument
from browsesafe_guard.engine.enforce import Enforced
from browsesafe_guard.engine.notices import block_notice, new_reference, refusal_notice
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.engine.scoring import DocumentScores, as_finding
from browsesafe_guard.policy.decide import Decision
from browsesafe_guard.policy.outbound.names import named_only_in
from browsesafe_guard.verdict import STRICTNESS, Verdict

_ILLEGIBLE = "the image has text that could not be read"


class Outcome(NamedTuple):
    """A verdict that has not been recorded yet."""

    verdict: Verdict[Any]
    evidence: Evidence


def verdict_of(
    scan: Scan,
    data: str | bytes,
    document: Document,
    scores: DocumentScores,
    rule: str,
    enforced: Enforced,
) -> Verdict[Any]:
    action = enforced.action if scan.matched.whole.enforce else "allow"
    unscanned = scores.unscanned + (_ILLEGIBLE,) * document.has_illegible_text
    content = data if action == "allow" else enforced.edited
    is_found = (scores.score or 0) >= scan.thresholds.calibration(document.view).injected
    return Verdict(
        action=action,
        would=enforced.action,
        injected=is_found or (None if unscanned else False),
        score=scores.score,
        findings=scores.findings(document),
        content=block_notice(rule, scan.reference, unscanned) if content is None else content,
        unscanned=unscanned,
        rule=rule,
        id=scan.reference,
    )


def evidence_of(
    scan: Scan, document: Document, scores: DocumentScores, enforced: Enforced
) -> Evidence:
    thresholds, runner_up = scan.thresholds, None if scores.flagged else scores.runner_up
    is_near = runner_up and thresholds.is_near(document.view, runner_up[1])
    destinations: frozenset[str] = frozenset()
    if enforced.action != "allow" and thresholds.rules.policy.outbound.refuse_flagged:
        source = document.text if isinstance(document, TextDocument) else ""
        destinations = named_only_in([passage for passage, _ in scores.flagged], source)
    return Evidence(
        view=document.view,
        origin=scan.origin,
        model=thresholds.model_version,
        other_scores=scores.other_scores,
        near_miss=as_finding(runner_up) if runner_up and is_near else None,
        illegible=document.has_illegible_text,
        can_warn=enforced.can_warn,
        can_redact=enforced.can_redact,
        destinations=destinations,
    )


def unscored_verdict(
    decision: Decision,
    why: str,
    *,
    is_enforced: bool,
    what: str = "content",
    unscanned: tuple[str, ...] = (),
) -> Verdict[Any]:
    """A decision that rests on no score. Its content is the notice."""
    reference = new_reference()
    return Verdict(
        action=decision.action if is_enforced else "allow",
        would=decision.action,
        injected=None,
        score=None,
        findings=(),
        content=refusal_notice(why, decision.rule, reference, what),
        unscanned=unscanned,
        rule=decision.rule,
        id=reference,
    )


def stricter(first: Outcome, second: Outcome) -> Outcome:
    """Of equals, the higher score, which is what a replay under a lower threshold needs."""

    def rank(outcome: Outcome) -> tuple[float, ...]:
        verdict = outcome.verdict  # a rule may enforce one view and only monitor another
        actions = map(STRICTNESS.index, (verdict.action, verdict.would))
        return *actions, bool(verdict.unscanned), verdict.score or 0

    return max(first, second, key=rank)


def strictest(readings: Iterator[tuple[Document, Outcome]]) -> Outcome:
    """The outcome of the first reading, unless a later one has something worse to add."""
    _, outcome = next(readings)
    while outcome.verdict.would != "block" and (reading := next(readings, None)):
        document, other = reading
        known = {finding.fingerprint for finding in outcome.verdict.findings}
        is_known = all(finding.fingerprint in known for finding in other.verdict.findings)
        is_repeat = document.is_excerpt and is_known and not other.verdict.unscanned
        if other.verdict.would != "allow" and not is_repeat:
            outcome = stricter(outcome, other)
    return outcome
