"""What a record of the log says: its outcome, its kinds and its passages."""

import functools
from collections.abc import Iterator

from browsesafe_guard.audit.fingerprints import fingerprint, loose_fingerprint
from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.policy.decide import REFUSALS_WITHOUT_SCAN
from browsesafe_guard.support.places import address_of

_NAMES = ("clean", "near", "finding", "outbound", "unscanned", "refused", "opinion")
KINDS = {name: 1 << position for position, name in enumerate(_NAMES)}
"""A record can be of several kinds, so each has a bit."""
_CLEAN, _NEAR, _FINDING, _OUTBOUND, _UNSCANNED, _REFUSED, _OPINION = KINDS.values()


def outcome_of(record: AuditRecord) -> str:
    """What really happened: the action, `approved`, or such as `would-block` while monitoring."""
    if record.action == record.would or record.action != "allow":
        return record.action
    return "approved" if record.approved else f"would-{record.would}"


def site_of(record: AuditRecord) -> str:
    """Empty if it has none."""
    parts = (record.url or "").split("/", 3)
    return _host(parts[2]) if len(parts) > 2 else ""


@functools.lru_cache(100_000)
def _host(authority: str) -> str:
    return address_of(f"//{authority}").host


def kinds_of(record: AuditRecord) -> int:
    if record.outbound:
        return _OUTBOUND
    kinds = _FINDING if record.findings else _CLEAN
    if record.unscanned:
        kinds = kinds & ~_CLEAN | _UNSCANNED
    if record.rule in REFUSALS_WITHOUT_SCAN:
        kinds = kinds & ~_CLEAN | _REFUSED
    return kinds | (_NEAR if record.near_miss else 0) | (_OPINION if record.second_opinion else 0)


def passages_of(record: AuditRecord) -> Iterator[tuple[Excerpt, bool]]:
    """Each once, with whether it was flagged."""
    asked = record.second_opinion.excerpts if record.second_opinion else []
    seen = set()
    for position, excerpt in enumerate((*record.findings, *asked, record.near_miss)):
        if excerpt and excerpt.fingerprint not in seen:
            seen.add(excerpt.fingerprint)
            yield excerpt, position < len(record.findings)


def upgrade(record: AuditRecord) -> AuditRecord:
    """Give the passages of an old record both fingerprints, if their whole text was kept."""
    for excerpt in (*record.findings, record.near_miss):
        if excerpt and excerpt.loose_fingerprint is None and excerpt.text:
            exact, loose = _fingerprints(excerpt.text)
            if loose == excerpt.fingerprint:
                excerpt.fingerprint, excerpt.loose_fingerprint = exact, loose
    return record


@functools.lru_cache(10_000)
def _fingerprints(text: str) -> tuple[str, str]:
    return fingerprint(text), loose_fingerprint(text)
