"""Decide a logged record again, under another policy. No model runs."""

import functools
from typing import get_args

from browsesafe_guard.audit.records import AuditRecord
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
from browsesafe_guard.policy.rules import MatchedRules, Origin, Rules
from browsesafe_guard.policy.schema import Policy, View
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.support.places import site_url


def load_manifest(model: str | None) -> Manifest:
    if not is_service(model):
        return open_bundle(model)[1]
    try:
        return RemoteDetector(str(model)).manifest
    except Unreadable as error:
        raise InputError(f"{model}: {error}") from None


class Replayer:
    def __init__(self, policy: Policy, manifest: Manifest) -> None:
        self.rules = Rules(policy)
        self.thresholds = ModelThresholds(self.rules, manifest)
        self.lowest = {
            view: min(min(self.thresholds.of(view, t).values()) for t in self.rules.settings)
            for view in get_args(View)
        }
        self._needs_path = any(rule.path for rule in policy.rules)
        self._matching = functools.lru_cache(50_000)(self.rules.matching)
        self.exempts = functools.lru_cache(50_000)(self.rules.exempts)

    def can_replay(self, record: AuditRecord) -> bool:
        """Another model's scores mean something else."""
        return record.score is None or record.model == self.thresholds.model_version

    def matching(self, record: AuditRecord) -> MatchedRules:
        url = record.url if self._needs_path else site_url(record.url)
        return self._matching(Origin(url, record.client, record.content_type), record.view)

    def decide(self, record: AuditRecord) -> Decision:
        """What an enforcing policy would do, like `Verdict.would`."""
        view = record.view
        if record.outbound or record.rule in REFUSALS_WITHOUT_SCAN:
            return Decision(record.would, record.rule)
        if not record.unscanned and (record.score or 0) < self.lowest[view]:
            return NOTHING_FOUND
        matched = self.matching(record)
        action, rule = decide(
            matched,
            functools.partial(self.thresholds.of, view),
            record.findings,
            record.other_scores,
            unscanned=len(record.unscanned) > record.illegible,
            illegible=record.illegible,
        )
        if action != "allow" and self.exempts(site_url(record.url) or ""):
            return Decision("allow", "proxy.exempt_hosts")
        # Monitoring under the new policy, too, loosens nothing.
        was_monitoring = record.action == "allow" and not self.rules.policy.enforce
        if not (matched.whole.enforce or was_monitoring or record.policy == self.rules.version):
            return Decision("allow", matched.whole.key("enforce"))
        # Under another policy, the key `on_finding` may have said `redact` itself.
        had_blocked = rule.endswith(".block") or record.policy == self.rules.version
        was_spared = had_blocked and record.would == "redact" and rule == record.rule
        if action == "block" and was_spared and self.rules.policy.on_blocked_record == "redact":
            action = "redact"  # only a frame was blocked, and the page was spared
        can_warn, can_redact = record.can_warn, record.can_redact
        return Decision(feasible(action, can_warn=can_warn, can_redact=can_redact), rule)
