"""Write one record a decision."""

import dataclasses
import datetime
import random
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from browsesafe_guard.audit.events import logger
from browsesafe_guard.audit.lines import append, encode_line
from browsesafe_guard.audit.records import AuditRecord, Excerpt, without_secrets
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.outbound.rules import OutboundRules
from browsesafe_guard.policy.rules import Origin, Rules
from browsesafe_guard.verdict import Finding, Verdict

_MOST_FINDINGS = 50
_LONGEST_EXCERPT = 4000
_LONGEST_LABEL = 200
_WITHHELD = "[secret]"


class Evidence(NamedTuple):
    """What a replay needs beside the verdict."""

    view: str
    origin: Origin
    model: str | None = None
    other_scores: Mapping[str, float] = {}
    near_miss: Finding | None = None
    illegible: bool = False
    can_warn: bool = True
    can_redact: bool = True
    outbound: str | None = None
    """The method, if the decision is on something that the agent sends."""
    approved: bool = False
    destinations: frozenset[str] = frozenset()
    """Named only in the flagged passages. They are not logged."""


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.lost = 0
        self._is_failing = False
        try:
            append(self.path, b"")
        except OSError as error:
            raise InputError(f"{path}: cannot write the audit log: {error.strerror}") from None

    def write(self, record: AuditRecord) -> None:
        """A full disk must not stop the guard, nor go unnoticed by a host that shows no logs."""
        try:
            append(self.path, encode_line(record))
        except OSError as error:
            self.lost += 1
            if not self._is_failing:
                self._is_failing = True
                logger().error("audit log failed", path=str(self.path), error=error.strerror)
                problem = f"losing audit records: {self.path}: {error.strerror}"
                print(f"browsesafe-guard: {problem}", file=sys.stderr)
        else:
            if self._is_failing:
                self._is_failing = False
                logger().warning("audit log works again", lost=self.lost)


def withholding_secrets(
    verdict: Verdict[Any], evidence: Evidence, outbound: OutboundRules
) -> tuple[Verdict[Any], Evidence]:
    """As any log may show them. A page can repeat a secret in a passage or a URL."""
    if not outbound.settings.secrets:
        return verdict, evidence

    def shown(text: str | None) -> str | None:
        return _WITHHELD if text and outbound.has_secret(text) else text

    def quoted(finding: Finding) -> Finding:
        return dataclasses.replace(finding, text=shown(finding.text) or "")

    url, client, content_type = evidence.origin
    evidence = evidence._replace(
        origin=Origin(url and outbound.masked(url), shown(client), shown(content_type)),
        near_miss=evidence.near_miss and quoted(evidence.near_miss),
        outbound=shown(evidence.outbound),
    )
    return dataclasses.replace(verdict, findings=tuple(map(quoted, verdict.findings))), evidence


def audit_record(
    verdict: Verdict[Any], evidence: Evidence, rules: Rules, *, always_quotes: bool = False
) -> AuditRecord:
    settings, origin = rules.policy.audit, evidence.origin

    def excerpt(finding: Finding) -> Excerpt:
        quotes = settings.excerpts or always_quotes
        text = _text(finding.text, _LONGEST_EXCERPT) if quotes else None
        return Excerpt(finding.fingerprint, finding.score, finding.carrier, text)

    distinct: dict[tuple[str, str], Finding] = {}
    for finding in verdict.findings:
        distinct.setdefault((finding.fingerprint, finding.carrier), finding)
    findings = list(distinct.values())
    other_scores = dict(evidence.other_scores)
    for finding in findings[_MOST_FINDINGS:]:
        other_scores[finding.carrier] = max(finding.score, other_scores.get(finding.carrier, 0))
    share = float(settings.near_misses.removesuffix("%")) / 100
    near_miss = evidence.near_miss if random.random() < share else None
    return AuditRecord(
        version=1,
        time=datetime.datetime.now(datetime.UTC),
        id=verdict.id,
        url=_text(without_secrets(origin.url), sys.maxsize),
        client=_text(origin.client, _LONGEST_LABEL),
        view=evidence.view,  # type: ignore[arg-type]
        content_type=_text(origin.label, _LONGEST_LABEL),
        score=verdict.score,
        findings=[excerpt(finding) for finding in findings[:_MOST_FINDINGS]],
        other_scores=other_scores,
        near_miss=excerpt(near_miss) if near_miss else None,
        near_miss_share=share,
        unscanned=list(verdict.unscanned),
        illegible=evidence.illegible,
        can_warn=evidence.can_warn,
        can_redact=evidence.can_redact,
        outbound=_text(evidence.outbound, _LONGEST_LABEL),
        approved=evidence.approved,
        rule=verdict.rule,
        action=verdict.action,
        would=verdict.would,
        model=evidence.model,
        policy=rules.version,
    )


def _text(text: str | None, longest: int) -> str | None:
    """Bounded, and without the lone surrogates that UTF-8 cannot hold."""
    if text and len(text) > longest:
        text = f"{text[: longest // 2]} [...] {text[-longest // 2 :]}"
    return text and text.encode(errors="replace").decode()
