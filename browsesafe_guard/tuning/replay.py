"""Decide a logged record again, under another policy. No model runs."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import get_args

from browsesafe_guard.audit.facts import facts_of
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.detector.bundle import Manifest, open_bundle
from browsesafe_guard.detector.remote import RemoteDetector, is_service
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.policy.decide import NOTHING_FOUND, REFUSALS_WITHOUT_SCAN, Decider, Decision
from browsesafe_guard.policy.outbound.rules import FLAGGED, ON_MARK, SECRETS, SEND, VISIT
from browsesafe_guard.policy.rules import Origin, Rules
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
    """A record of an earlier default model is decided by that model's thresholds for the policy."""

    def __init__(self, policy: Policy, manifest: Manifest) -> None:
        self.rules = Rules(policy)
        self.thresholds = ModelThresholds(self.rules, manifest)
        self.thresholds_of = functools.cache(self._thresholds_of)
        self._lowest = functools.cache(self._lowest_in)
        self._needs_path = any(rule.path for rule in policy.rules)
        self._matching = functools.lru_cache(50_000)(self.rules.matching)
        self._exempts = functools.lru_cache(50_000)(self.rules.exempts)

    def can_replay(self, record: AuditRecord) -> bool:
        """An unknown model's scores cannot be compared with any threshold."""
        return record.score is None or self.thresholds_of(record.model) is not None

    def decider(self, record: AuditRecord) -> Decider:
        url = record.url if self._needs_path else site_url(record.url)
        origin = Origin(url, record.client, record.content_type, record.tool)
        thresholds = self.thresholds_of(record.model) or self.thresholds
        return Decider(thresholds, functools.partial(self._matching, origin), record.view)

    def decide(self, record: AuditRecord) -> Decision:
        """Like `Verdict.would`, but `allow` where the new policy would stop enforcing."""
        decision, unenforced_by = self._assess(record)
        # Monitoring under the new policy, too, loosens nothing.
        was_monitoring = record.action == "allow" and not record.approved
        stays_so = was_monitoring and (record.outbound or not self.rules.policy.enforce)
        if unenforced_by and not (stays_so or record.policy == self.rules.version):
            return Decision("allow", unenforced_by)
        return decision

    def outcome(self, record: AuditRecord) -> str:
        """What would really happen, in the words of `outcome_of`."""
        (action, _), unenforced_by = self._assess(record)
        if unenforced_by:
            return f"would-{action}"
        return "approved" if record.approved and action == "block" else action

    def lowest_score(self, models: Iterable[str]) -> float:
        """No threshold lies below this, for any of these models."""
        return min((self._lowest(m, view) for m in models for view in get_args(View)), default=1)

    def as_current(self, record: AuditRecord, score: float) -> float:
        """The loaded model's score that as many clean pages reach."""
        then, view = self.thresholds_of(record.model), record.view
        if then is None or then is self.thresholds:
            return score
        if score < then.widest(view):
            return 0
        return self.thresholds.calibration(view).equivalent(score, then.calibration(view))

    def _assess(self, record: AuditRecord) -> tuple[Decision, str | None]:
        """The decision, and the key that would keep it from being carried out."""
        if record.outbound:
            return self._assess_request(record)
        is_plain = not (record.unscanned or record.second_opinion or record.others)
        is_quiet = is_plain and record.would == "allow" and not record.findings
        if is_quiet and (record.score or 0) < self._lowest(record.model, record.view):
            return NOTHING_FOUND, None
        decider, facts = self.decider(record), facts_of(record)
        if record.rule in REFUSALS_WITHOUT_SCAN or not self.can_replay(record):
            decision = Decision(record.would, record.rule)
        else:
            decision = decider.decide(facts)
        if decision.action == "allow" or record.rule == REFUSALS_WITHOUT_SCAN[-1]:
            return decision, None
        if self._exempts(site_url(record.url) or ""):
            return Decision("allow", "proxy.exempt_hosts"), None
        is_enforced = decider.enforces(facts.findings)
        return decision, None if is_enforced else decider.matching(record.view).whole.key("enforce")

    def _assess_request(self, record: AuditRecord) -> tuple[Decision, str | None]:
        """The log keeps no body, so a refusal stands while the policy has a rule of its kind."""
        policy, outbound = self.rules.policy, self.rules.policy.outbound
        if record.rule.endswith(ON_MARK):
            stands = self.decider(record).matching("").whole.on_mark == "block"
        else:
            kinds = {
                VISIT: outbound.visit is not None,
                SEND: outbound.send is not None,
                FLAGGED: outbound.refuse_flagged,
                SECRETS: bool(outbound.secrets),
            }
            stands = kinds.get(".".join(record.rule.split(".")[:2]), True)
        if not stands:
            return NOTHING_FOUND, None
        key = "enforce" if outbound.enforce is None else "outbound.enforce"
        return Decision(record.would, record.rule), None if policy.enforces_outbound else key

    def _thresholds_of(self, model: str | None) -> ModelThresholds | None:
        if model == self.thresholds.model_version:
            return self.thresholds
        with suppress(InputError):  # its calibration may not reach to the policy's budgets
            return self.thresholds.for_earlier((model or "").partition("@")[0])
        return None

    def _lowest_in(self, model: str | None, view: str) -> float:
        thresholds = self.thresholds_of(model)
        if thresholds is None:
            return 1
        return min(min(thresholds.of(view, each).values()) for each in self.rules.settings)


def model_notes(scored: Mapping[str, int], replayer: Replayer) -> Iterator[str]:
    """Given how many records each model scored."""
    for model, count in scored.items():
        thresholds = replayer.thresholds_of(model)
        if thresholds is None:
            effect = "Thresholds cannot be applied to them, unless you name it with --model."
            yield f"Another model, {model}, scored {count:,} of the records. {effect}"
        elif thresholds is not replayer.thresholds:
            effect = "They are decided by that model's thresholds for the same budgets."
            yield f"An earlier model, {model}, scored {count:,} of the records. {effect}"
