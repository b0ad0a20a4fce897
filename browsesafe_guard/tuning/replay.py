"""Decide a logged record again, under another policy. No model runs."""

import functools
from typing import get_args

from browsesafe_guard.audit.records import Record
from browsesafe_guard.detector.bundle import Manifest, open_bundle
from browsesafe_guard.detector.remote import RemoteDetector, is_service
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.policy.decide import (
    NOTHING_FOUND,
    REFUSALS_WITHOUT_SCAN,
    Decision,
    decide,
    feasible,
)
from browsesafe_guard.policy.rules import Applicable, Origin, Rules
from browsesafe_guard.policy.schema import Policy, View
from browsesafe_guard.policy.thresholds import Rulebook


def load_manifest(model: str | None) -> Manifest:
    if not is_service(model):
        return open_bundle(model)[1]
    try:
        return RemoteDetector(str(model)).manifest
    except Unreadable as error:
        raise InputError(f"{model}: {error}") from None


def site_url(url: str | None) -> str | None:
    """Of a logged URL, the part before its path. Far quicker than parsing it."""
    return url and "/".join(url.partition("?")[0].split("/", 3)[:3])


class Replayer:
    def __init__(self, policy: Policy, manifest: Manifest) -> None:
        self.rules = Rules(policy)
        self.book = Rulebook(self.rules, manifest)
        self.lowest = {
            view: min(min(self.book.thresholds(view, t).values()) for t in self.rules.terms)
            for view in get_args(View)
        }
        self._needs_path = any(rule.path for rule in policy.rules)
        self._applicable = functools.lru_cache(50_000)(self._look_up)
        self.exempts = functools.lru_cache(50_000)(self.rules.exempts)

    def can_replay(self, record: Record) -> bool:
        """Another model's scores mean something else."""
        return record.score is None or record.model == self.book.model_version

    def applicable(self, record: Record) -> Applicable:
        url = record.url if self._needs_path else site_url(record.url)
        return self._applicable(url, record.client, record.content_type, record.view)

    def decide(self, record: Record) -> Decision:
        """What an enforcing policy would do, like `Verdict.would`."""
        view = record.view
        if record.outbound or record.rule in REFUSALS_WITHOUT_SCAN:
            return Decision(record.would, record.rule)
        if not record.unscanned and (record.score or 0) < self.lowest[view]:
            return NOTHING_FOUND
        applicable = self.applicable(record)
        action, rule = decide(
            applicable,
            functools.partial(self.book.thresholds, view),
            record.findings,
            record.other_scores,
            unscanned=len(record.unscanned) > record.illegible,
            illegible=record.illegible,
        )
        if action != "allow" and self.exempts(site_url(record.url) or ""):
            return Decision("allow", "proxy.exempt_hosts")
        # Monitoring under the new policy, too, loosens nothing.
        was_monitoring = record.action == "allow" and not self.rules.policy.enforce
        if not (applicable.whole.enforce or was_monitoring or record.policy == self.rules.version):
            return Decision("allow", applicable.whole.key("enforce"))
        if action == "block" and record.would == "redact" and rule == record.rule:
            action = "redact"  # only a frame was blocked, and the page was spared
        can_warn, can_redact = record.can_warn, record.can_redact
        return Decision(feasible(action, can_warn=can_warn, can_redact=can_redact), rule)

    def _look_up(
        self, url: str | None, client: str | None, content_type: str | None, view: str
    ) -> Applicable:
        return self.rules.applicable(Origin(url, client, content_type), view)
