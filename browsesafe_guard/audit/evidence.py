"""What a scan leaves for the logs beside its verdict, and the record that is made of both."""

import dataclasses
import datetime
import random
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from browsesafe_guard.audit.records import (
    AuditRecord,
    Excerpt,
    LoggedOpinion,
    Question,
    without_secrets,
)
from browsesafe_guard.policy.decide import Facts
from browsesafe_guard.policy.outbound.rules import MASK, OutboundRules
from browsesafe_guard.policy.rules import Origin, Rules
from browsesafe_guard.verdict import Finding, Opinion, Verdict

MOST_FINDINGS = 50
LONGEST_EXCERPT = 4000
_MOST_OTHERS = 1000
_LONGEST_LABEL = 200
_CUT = " [...] "

Span = tuple[int, int]


class Evidence(NamedTuple):
    """What a replay needs beside the verdict."""

    view: str
    origin: Origin
    model: str | None = None
    facts: Facts = Facts(can_redact=False)
    others: tuple[Finding, ...] = ()
    """The highest scores that are not among the findings, and that no second opinion saw."""
    near_miss: Finding | None = None
    scored: Mapping[str, Span] = {}
    """By fingerprint, where the words that scored lie in a long passage."""
    unscanned_parts: tuple[str, ...] = ()
    threshold: float | None = None
    can_warn: bool = False
    removed: int = 0
    has_mark: bool = False
    """The agent gets the content with the mark of a removal or a warning in it."""
    outbound: str | None = None
    """The method, if the decision is on something that the agent sends."""
    approved: bool = False
    destinations: frozenset[str] = frozenset()
    """Named only in the flagged passages. They are not logged."""
    seconds: Mapping[str, float] = {}
    """By stage."""


def withholding_secrets(
    verdict: Verdict[Any], evidence: Evidence, outbound: OutboundRules
) -> tuple[Verdict[Any], Evidence]:
    """As any log may show them. A page can repeat a secret in a passage, a name or a URL."""
    if not outbound.settings.secrets:
        return verdict, evidence

    def shown(text: str | None) -> str | None:
        return MASK if text and outbound.has_secret(text) else text

    def quoted(finding: Finding) -> Finding:
        text, part = shown(finding.text) or "", shown(finding.part)
        return dataclasses.replace(finding, text=text, part=part)

    url, client, content_type, tool, task, _ = evidence.origin
    url, task = url and outbound.masked(url), task and outbound.without_secrets(task)
    evidence = evidence._replace(
        origin=Origin(url, shown(client), shown(content_type), shown(tool), task),
        near_miss=evidence.near_miss and quoted(evidence.near_miss),
        unscanned_parts=tuple(shown(part) or "" for part in evidence.unscanned_parts),
        outbound=shown(evidence.outbound),
    )
    if opinion := verdict.second_opinion:
        opinion = dataclasses.replace(opinion, passages=tuple(map(quoted, opinion.passages)))
    first, rest = verdict.findings[:MOST_FINDINGS], verdict.findings[MOST_FINDINGS:]
    findings = (*map(quoted, first), *rest)  # no log quotes the rest
    return dataclasses.replace(verdict, findings=findings, second_opinion=opinion), evidence


def audit_record(
    verdict: Verdict[Any], evidence: Evidence, rules: Rules, *, always_quotes: bool = False
) -> AuditRecord:
    settings, origin, facts = rules.policy.audit, evidence.origin, evidence.facts
    scored = evidence.scored if settings.excerpts or always_quotes else None
    others = [*verdict.findings[MOST_FINDINGS:], *evidence.others]
    other_scores: dict[str, float] = {}
    for other in others:
        if other.view is None:  # another view's scores have other thresholds
            other_scores[other.carrier] = max(other.score, other_scores.get(other.carrier, 0))
    has_detail = any(other.record or other.view or other.action for other in others)
    share = float(settings.near_misses.removesuffix("%")) / 100
    near_miss = evidence.near_miss if random.random() < share else None
    distinct: dict[object, Finding] = {}
    for f in verdict.findings[:MOST_FINDINGS]:
        distinct.setdefault((f.fingerprint, f.carrier, f.record, f.view, f.opinion), f)
    return AuditRecord(
        version=1,
        time=datetime.datetime.now(datetime.UTC),
        id=verdict.id,
        url=_text(without_secrets(origin.url), sys.maxsize),
        client=_text(origin.client),
        tool=_text(origin.tool),
        view=evidence.view,  # type: ignore[arg-type]
        content_type=_text(origin.label),
        score=verdict.score,
        findings=[_excerpt(f, scored) for f in distinct.values()],
        other_scores=other_scores,
        others=[_excerpt(other, None) for other in _fewest(others)] if has_detail else [],
        second_opinion=_opinion(verdict.second_opinion, origin.task, scored),
        near_miss=_excerpt(near_miss, scored) if near_miss else None,
        near_miss_share=share,
        unscanned=[_text(why, LONGEST_EXCERPT) or "" for why in verdict.unscanned],
        unscanned_kinds=sorted(facts.unscanned) if set(facts.unscanned) != {"unscanned"} else [],
        unscanned_parts=[_text(p) or "" for p in evidence.unscanned_parts if scored is not None],
        can_remove_unscanned=facts.can_remove_unscanned,
        illegible=facts.illegible,
        can_warn=evidence.can_warn or bool(evidence.outbound),
        can_redact=facts.can_redact or bool(evidence.outbound),
        outbound=_text(evidence.outbound),
        approved=evidence.approved,
        rule=verdict.rule,
        threshold=evidence.threshold,
        action=verdict.action,
        would=verdict.would,
        notice=_text(
            str(verdict.content) if verdict.action == "block" else verdict.warning, LONGEST_EXCERPT
        ),
        removed=evidence.removed,
        model=evidence.model,
        policy=rules.version,
    )


def _fewest(others: list[Finding]) -> list[Finding]:
    """Past the limit, only the worst of each kind."""
    worst = {
        (other.carrier, other.view, other.record is None): other
        for other in sorted(others[_MOST_OTHERS:], key=lambda other: other.score)
    }
    return [*others[:_MOST_OTHERS], *worst.values()]


def _excerpt(finding: Finding, scored: Mapping[str, Span] | None) -> Excerpt:
    """Without `scored`, it keeps no page text."""
    excerpt = Excerpt(
        finding.fingerprint,
        finding.score,
        finding.carrier,
        loose_fingerprint=finding.loose_fingerprint,
        record=finding.record,
        view=finding.view,  # type: ignore[arg-type]
        opinion=finding.opinion,
        action=finding.action,
    )
    if scored is not None:
        text, span = finding.text, scored.get(finding.fingerprint)
        if span and text != MASK:
            text, excerpt.scored = _around(text, span)
        excerpt.text, excerpt.part = _text(text, LONGEST_EXCERPT), _text(finding.part)
    return excerpt


def _around(text: str, span: Span) -> tuple[str, Span]:
    """As much as the log keeps, with `span` in the middle, and where it lies in that."""
    if len(text) <= LONGEST_EXCERPT:
        return text, span
    room = LONGEST_EXCERPT - 2 * len(_CUT)
    start = min(max(0, (sum(span) - room) // 2), len(text) - room)
    before, after = _CUT.lstrip() * (start > 0), _CUT.rstrip() * (start + room < len(text))
    shift = len(before) - start
    return before + text[start : start + room] + after, (span[0] + shift, span[1] + shift)


def _opinion(
    opinion: Opinion | None, task: str | None, scored: Mapping[str, Span] | None
) -> LoggedOpinion | None:
    if opinion is None:
        return None
    quotes = scored is not None
    questions = [
        Question(
            **msgspec.structs.asdict(_excerpt(passage, scored)),
            sent=_text(sent, LONGEST_EXCERPT) if quotes else None,
            answer=opinion.scores[index] if opinion.scores else None,
        )
        for index, (passage, sent) in enumerate(
            zip(opinion.passages, opinion.excerpts, strict=True)
        )
    ]
    return LoggedOpinion(
        model=_text(opinion.model) or "",
        excerpts=questions,
        task=_text(task, LONGEST_EXCERPT) if quotes else None,
        failure=_text(opinion.failure),
        seconds=round(opinion.seconds, 3),
        tokens_in=opinion.tokens_in,
        tokens_out=opinion.tokens_out,
        cached=opinion.is_cached,
    )


def _text(text: str | None, longest: int = _LONGEST_LABEL) -> str | None:
    """Bounded, and without the lone surrogates that UTF-8 cannot hold."""
    if text and len(text) > longest:
        text = f"{text[: longest // 2]}{_CUT}{text[-longest // 2 :]}"
    return text and text.encode(errors="replace").decode()
