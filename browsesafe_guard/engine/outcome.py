"""From content as read to its verdict: apply the policy, and make what the agent may have."""

import secrets
from typing import Any, NamedTuple

from browsesafe_guard.audit.log import Evidence
from browsesafe_guard.documents.opening import Opened
from browsesafe_guard.documents.text import Text
from browsesafe_guard.engine.scoring import Reading, as_finding
from browsesafe_guard.policy.decide import block_notice, decide, feasible, refusal_notice
from browsesafe_guard.policy.outbound.names import named_only_in
from browsesafe_guard.policy.outbound.rules import MESSAGE, TYPING, Objection, Outgoing
from browsesafe_guard.policy.rules import Applicable, Origin
from browsesafe_guard.policy.thresholds import Rulebook
from browsesafe_guard.verdict import Finding, Verdict
from browsesafe_guard.views import SCREENSHOT

_ILLEGIBLE = "the image has text that could not be read"


class Decided(NamedTuple):
    verdict: Verdict[Any]
    evidence: Evidence


def conclude(
    content: str | bytes,
    opened: Opened,
    origin: Origin,
    applicable: Applicable,
    book: Rulebook | None,
    *,
    can_warn: bool = True,
    can_redact: bool = True,
) -> Decided:
    """There is no rulebook while a detector service has never answered."""
    reading, view, findings = opened.reading, opened.view, opened.findings()
    other_scores = dict(reading.other_scores)
    if view == SCREENSHOT and other_scores:
        other_scores = {"pixels": max(other_scores.values())}
    would, rule = decide(
        applicable,
        lambda terms: book.thresholds(view, terms) if book else {},
        findings,
        other_scores,
        unscanned=bool(reading.unscanned),
        illegible=opened.has_illegible_text,
    )
    can_warn, can_redact = can_warn and opened.can_warn, can_redact and opened.can_redact
    would = feasible(would, can_warn=can_warn, can_redact=can_redact)
    readable: str | bytes | None = content
    if would in ("warn", "redact"):
        readable = opened.warned() if would == "warn" else opened.redacted()
        if readable is None:
            can_warn, can_redact = can_warn and would != "warn", False
            would = "block"
    action = would if applicable.whole.enforce else "allow"
    reference = secrets.token_hex(8)
    unscanned = reading.unscanned + (_ILLEGIBLE,) * opened.has_illegible_text
    if action == "allow":
        readable = content
    elif action == "block":
        readable = block_notice(rule, reference, unscanned)

    is_found = book is not None and (reading.score or 0) >= book.calibration(view).injected
    verdict: Verdict[Any] = Verdict(
        action=action,
        would=would,
        injected=is_found or (None if unscanned else False),
        score=reading.score,
        findings=findings,
        content=readable,
        unscanned=unscanned,
        rule=rule,
        id=reference,
    )
    evidence = Evidence(
        view=view,
        origin=origin,
        model=book.model_version if book else None,
        other_scores=other_scores,
        near_miss=_near_miss(reading, view, book) if book else None,
        illegible=opened.has_illegible_text,
        can_warn=can_warn,
        can_redact=can_redact,
    )
    if would != "allow" and book and book.rules.policy.outbound.refuse_flagged:
        passages = [passage for passage, _ in reading.suspects]
        source = opened.text if isinstance(opened, Text) else ""
        evidence = evidence._replace(destinations=named_only_in(passages, source))
    return Decided(verdict, evidence)


def refuse_outgoing(
    outgoing: Outgoing, objection: Objection, client: str | None, *, is_enforced: bool
) -> Decided:
    reference = secrets.token_hex(8)
    what = {TYPING: "input", MESSAGE: "message"}.get(outgoing.method, "request")
    verdict: Verdict[Any] = Verdict(
        action="block" if is_enforced else "allow",
        would="block",
        injected=None,
        score=None,
        findings=(),
        content=refusal_notice(objection.why, objection.rule, reference, what),
        unscanned=(),
        rule=objection.rule,
        id=reference,
    )
    origin = Origin(outgoing.url, client)
    return Decided(verdict, Evidence("text", origin, outbound=outgoing.method))


def _near_miss(reading: Reading, view: str, book: Rulebook) -> Finding | None:
    if reading.suspects or not reading.runner_up or not book.is_near(view, reading.runner_up[1]):
        return None
    return as_finding(reading.runner_up)
