"""Answer the page's questions about one log."""

import threading
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from browsesafe_guard.audit.labels import Mark, read_labels, save_label
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.support.settings import Settings
from browsesafe_guard.tuning.replay import Replayer
from browsesafe_guard.tuning.review.summary import LoggedPassage, LogSummary
from browsesafe_guard.tuning.writing import as_yaml, revised

_ROWS = 50
_SITES = 8
_MOST_BARS = 100
_BAR_MINUTES = (1, 5, 15, 60, 360, 1440, 10_080)


class ListRequest(Settings):
    show: Literal["flagged", "near", "unmarked", "attack", "harmless"] = "flagged"
    order: Literal["count", "score"] = "count"
    site: str | None = None
    offset: int = 0


class LabelRequest(Settings):
    fingerprint: str
    label: Mark | None


class PolicyDraft(Settings):
    thresholds: dict[str, Any]
    enforce: bool


class Review:
    def __init__(self, summary: LogSummary, replayer: Replayer, labels_path: Path) -> None:
        self.labels_path = labels_path
        self._summary, self._base = summary, replayer
        labels = read_labels(labels_path) if labels_path.exists() else {}
        self._marks = {fingerprint: label.label for fingerprint, label in labels.items()}
        self._saving = threading.Lock()

    def overview(self) -> dict[str, Any]:
        summary, thresholds = self._summary, self._base.thresholds
        totals: Counter[str] = Counter()
        for (_, action), count in summary.by_minute.items():
            totals[action] += count
        noisiest = summary.flagged_by_site.most_common(_SITES)
        html = thresholds.calibration("html")
        return {
            "totals": totals,
            "timeline": self._timeline(),
            "sites": [(site, flagged, summary.by_site[site]) for site, flagged in noisiest],
            "scores": summary.scores,
            "unscanned": summary.unscanned.most_common(_SITES),
            "budgets": [(f"{b:g}%", html.threshold(b / 100)) for b in summary.budgets],
            "thresholds": self._base.rules.policy.thresholds.model_dump(),
            "own_scores": thresholds.of("html", self._base.rules.own),
            "model": thresholds.model_version,
        }

    def _timeline(self) -> dict[str, Any]:
        minutes = [minute for minute, _ in self._summary.by_minute] or [0]
        span = max(minutes) - min(minutes)
        step = next((s for s in _BAR_MINUTES if span // s < _MOST_BARS), span // _MOST_BARS + 1)
        first = min(minutes) // step
        bars: list[Counter[str]] = [Counter() for _ in range(max(minutes) // step - first + 1)]
        for (minute, action), count in self._summary.by_minute.items():
            bars[minute // step - first][action] += count
        return {"start": first * step * 60, "step": step * 60, "bars": bars}

    def passages(self, listing: ListRequest) -> dict[str, Any]:
        def is_shown(passage: LoggedPassage) -> bool:
            mark = self._marks.get(passage.excerpt.fingerprint)
            if listing.site is not None and listing.site not in passage.sites:
                return False
            if listing.show in ("flagged", "near"):
                return passage.is_flagged == (listing.show == "flagged")
            return mark == (None if listing.show == "unmarked" else listing.show)

        def rank(passage: LoggedPassage) -> tuple[float, float]:
            return sum(passage.sites.values()) if listing.order == "count" else 0, passage.score

        shown = sorted(filter(is_shown, self._summary.passages.values()), key=rank, reverse=True)
        rows = shown[listing.offset :][:_ROWS]
        return {"total": len(shown), "rows": [self._row(passage) for passage in rows]}

    def _row(self, passage: LoggedPassage) -> dict[str, Any]:
        excerpt, record = passage.excerpt, passage.record
        return {
            "fingerprint": excerpt.fingerprint,
            "text": excerpt.text,
            "carrier": excerpt.carrier,
            "score": passage.score,
            "is_flagged": passage.is_flagged,
            "label": self._marks.get(excerpt.fingerprint),
            "count": sum(passage.sites.values()),
            "sites": Counter(passage.sites).most_common(3),
            "site_count": len(passage.sites),
            "beside": [f.text for f in record.findings[:4] if f is not excerpt and f.text],
            "time": record.time.timestamp(),
            **{key: getattr(record, key) for key in ("id", "url", "client", "view", "would")},
        }

    def mark(self, marking: LabelRequest) -> dict[str, Any]:
        if (passage := self._summary.passages.get(marking.fingerprint)) is None:
            raise InputError("this log has no such passage")
        with self._saving:
            save_label(self.labels_path, marking.fingerprint, marking.label, passage.excerpt.text)
            self._marks[marking.fingerprint] = marking.label
        return {}

    def preview(self, draft: PolicyDraft) -> dict[str, Any]:
        policy = self._policy(draft)
        replayer = Replayer(policy, self._base.thresholds.manifest)
        changes: Counter[tuple[str, str]] = Counter()
        attacks: set[str] = set()
        passing: set[str] = set()
        for alike in self._summary.alike.values():
            record = alike.record
            action = replayer.decide(record).action
            if action != record.would:
                changes[record.would, action] += alike.count
            for excerpt in record.findings:
                if self._marks.get(excerpt.fingerprint) == "attack":
                    attacks.add(excerpt.fingerprint)
                    if action == "allow":
                        passing.add(excerpt.fingerprint)
        return {
            "changes": [(was, would, count) for (was, would), count in changes.most_common()],
            "attacks": len(attacks),
            "attacks_passing": len(passing),
            "exceptions": len(policy.exceptions) - len(self._base.rules.policy.exceptions),
        }

    def export(self, draft: PolicyDraft) -> dict[str, Any]:
        return {"yaml": as_yaml(self._policy(draft))}

    def _policy(self, draft: PolicyDraft) -> Policy:
        marked = (name for name, mark in list(self._marks.items()) if mark == "harmless")
        passages = filter(None, map(self._summary.passages.get, marked))
        harmless = [(p.excerpt.fingerprint, s) for p in passages if p.is_flagged for s in p.sites]
        return revised(self._base.rules.policy, draft.model_dump(), harmless)
