"""The facts of a logged decision, from which `Decider.decide` can make it again."""

import msgspec

from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.policy.decide import Facts
from browsesafe_guard.verdict import RecordPlace

_SOME_FRAME = RecordPlace("frame", 1, 1, -1)


def facts_of(record: AuditRecord) -> Facts:
    asked = record.second_opinion.excerpts if record.second_opinion else []
    others = record.others or [
        Excerpt("", s, carrier) for carrier, s in record.other_scores.items()
    ]
    findings = [*record.findings, *asked, *others]
    if _spared_a_frame(record):
        findings = [msgspec.structs.replace(finding, record=_SOME_FRAME) for finding in findings]
    is_unscanned = len(record.unscanned) > record.illegible
    return Facts(
        sorted(findings, key=lambda finding: -finding.score),
        record.unscanned_kinds or ["unscanned"] * is_unscanned,
        record.illegible,
        record.can_redact,
        record.can_remove_unscanned,
    )


def _spared_a_frame(record: AuditRecord) -> bool:
    """Release 0.1.0 logged no records. It redacted by a rule for blocking only in a frame."""
    is_spared = record.would == "redact" and record.rule.endswith(".block")
    return is_spared and not any(finding.record for finding in record.findings)
