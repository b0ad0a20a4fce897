"""Boil a log down, in one pass, to what the page shows and what a preview must replay."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.places import address_of, site_url
from browsesafe_guard.tuning.replay import Replayer

SCORE_BINS = 40
_BUDGETS = (0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 5, 7.5, 10, 15, 20, 25)


@dataclass(slots=True)
class LoggedPassage:
    """Every sighting of one fingerprint."""

    excerpt: Excerpt
    record: AuditRecord
    """The newest sighting."""
    is_flagged: bool
    score: float = 0
    sites: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class AlikeRecords:
    """Records that every policy on offer decides alike, so that one can stand for all."""

    record: AuditRecord
    count: int = 0


@lru_cache(100_000)
def _host(start: str | None) -> str:
    return address_of(start).host


class LogSummary:
    def __init__(self, records: Iterable[AuditRecord], replayer: Replayer) -> None:
        self.by_minute: Counter[tuple[int, str]] = Counter()
        self.by_site: Counter[str] = Counter()
        self.flagged_by_site: Counter[str] = Counter()
        self.scores = [0] * SCORE_BINS
        self.unscanned: Counter[str] = Counter()
        self.passages: dict[str, LoggedPassage] = {}
        self.alike: dict[tuple[object, ...], AlikeRecords] = {}
        self.budgets = _supported_budgets(replayer)
        self._replayer = replayer
        self._cuts = {view: self._thresholds_on_offer(view) for view in replayer.lowest}
        self._read(records)

    def _read(self, records: Iterable[AuditRecord]) -> None:
        by_minute, scores, cuts = self.by_minute, self.scores, self._cuts
        by_start: Counter[str | None] = Counter()
        for record in records:
            score, start = record.score, site_url(record.url)
            by_minute[int(record.time.timestamp()) // 60, record.would] += 1
            by_start[start] += 1
            if score is not None:
                scores[min(max(int(score * SCORE_BINS), 0), SCORE_BINS - 1)] += 1
            if record.outbound:
                self.flagged_by_site[_host(start)] += 1
            elif record.unscanned or record.findings or (score or 0) >= cuts[record.view][0]:
                self._note(record, start)
        for start, count in by_start.items():
            self.by_site[_host(start)] += count

    def _note(self, record: AuditRecord, start: str | None) -> None:
        site = _host(start)
        if record.would != "allow":
            self.flagged_by_site[site] += 1
        if record.unscanned:
            self.unscanned[record.unscanned[0]] += 1
        cuts, findings = self._cuts[record.view], record.findings
        for finding in findings:
            self._sight(finding, record, site, is_flagged=True)
        if record.near_miss:
            self._sight(record.near_miss, record, site, is_flagged=False)
        matched = self._replayer.matching(record)
        others = record.other_scores
        key = (
            (id(matched.whole), *((c, id(t)) for c, t in matched.by_carrier.items())),
            (record.view, record.rule, record.action, record.would, record.policy),
            self._replayer.exempts(start or ""),
            (record.can_warn, record.can_redact, record.illegible, len(record.unscanned)),
            start if findings else None,
            *[(f.fingerprint, f.carrier, bisect_right(cuts, f.score)) for f in findings],
            *[(c, bisect_right(cuts, score)) for c, score in others.items() if score >= cuts[0]],
        )
        alike = self.alike.get(key) or self.alike.setdefault(key, AlikeRecords(record))
        alike.count += 1

    def _sight(self, excerpt: Excerpt, record: AuditRecord, site: str, *, is_flagged: bool) -> None:
        passage = self.passages.get(excerpt.fingerprint)
        if passage is None:
            passage = self.passages[excerpt.fingerprint] = LoggedPassage(
                excerpt, record, is_flagged
            )
        if record.time >= passage.record.time and (excerpt.text or not passage.excerpt.text):
            passage.excerpt, passage.record = excerpt, record
        passage.is_flagged |= is_flagged
        passage.score = max(passage.score, excerpt.score)
        passage.sites[site] = passage.sites.get(site, 0) + 1

    def _thresholds_on_offer(self, view: str) -> list[float]:
        thresholds = self._replayer.thresholds
        own = (s for t in self._replayer.rules.settings for s in thresholds.of(view, t).values())
        offered = (thresholds.calibration(view).threshold(budget / 100) for budget in self.budgets)
        return sorted({*own, *offered, math.inf})


def _supported_budgets(replayer: Replayer) -> list[float]:
    supported = []
    for budget in _BUDGETS:
        with suppress(InputError):
            for view in replayer.lowest:
                replayer.thresholds.calibration(view).threshold(budget / 100)
            supported.append(float(budget))
    return supported
