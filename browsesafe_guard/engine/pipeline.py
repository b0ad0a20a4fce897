"""The steps of a scan, in order: load, score, decide, enforce, record."""

import dataclasses
import time
from contextlib import suppress
from typing import Any

from browsesafe_guard.audit.events import log_decision
from browsesafe_guard.audit.log import AuditLog, Evidence, audit_record, withholding_secrets
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import PDF, choose_view, is_pdf
from browsesafe_guard.documents.load import load
from browsesafe_guard.documents.screenshot import ScreenshotReader
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.enforce import enforce
from browsesafe_guard.engine.notices import unscanned_reason
from browsesafe_guard.engine.outcome import (
    Outcome,
    evidence_of,
    strictest,
    unscored_verdict,
    verdict_of,
)
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.engine.scoring import DocumentScorer, why_unread
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.decide import Decision, feasible
from browsesafe_guard.policy.outbound.rules import OutboundRules
from browsesafe_guard.policy.rules import Origin, Rules
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.verdict import Verdict
from browsesafe_guard.views import SCREENSHOT


class Pipeline:
    """One policy with one model. A reload makes a new one, so a scan never sees two policies."""

    def __init__(
        self,
        policy: Policy,
        scorer: DocumentScorer,
        screenshots: ScreenshotReader,
        audit: AuditLog | None,
    ) -> None:
        self.policy, self.scorer, self.screenshots, self.audit = policy, scorer, screenshots, audit
        self.rules, self.outbound = Rules(policy), OutboundRules(policy)
        self.thresholds: ModelThresholds | None = None
        with suppress(Unreadable):  # a service that is down; the first scan asks it again
            self._follow_model()

    def check(
        self, content: Content, url: str | None, client: Client, channel: Channel
    ) -> Verdict[Any]:
        outcome = self.assess(content, Origin(url, client.name, content.content_type), channel)
        if channel.records_clean or not outcome.verdict.is_clean:
            self.record(outcome, client)
        return outcome.verdict

    def assess(self, content: Content, origin: Origin, channel: Channel) -> Outcome:
        """Every step but the record."""
        limits = self.policy.limits
        deadline = time.monotonic() + limits.max_seconds
        data, view, content_type = content[:3]
        if view is None and isinstance(data, bytes) and is_pdf(data, content_type):
            origin = origin._replace(content_type=PDF)  # for the policy's rules
        try:
            thresholds = self._follow_model()
            documents = load(content, channel.shows_media, self.screenshots, limits, deadline)
        except Exception as error:  # whatever broke, the content was not read
            if not channel.shows_media and choose_view(view, content_type) == SCREENSHOT:
                content = Content(data, view)  # a label that is not believed chooses no view
            return self.unread(content, origin, why_unread(error))

        def assess_one(document: Document) -> Outcome:
            matched = self.rules.matching(origin, document.view)
            scan = Scan(self.scorer, thresholds, matched, origin, channel, deadline)
            scores = scan.score(document)
            action, rule = scan.decide(document, scores)
            enforced = enforce(scan, document, scores, action)
            verdict = verdict_of(scan, data, document, scores, rule, enforced)
            return Outcome(verdict, evidence_of(scan, document, scores, enforced))

        return strictest((document, assess_one(document)) for document in documents)

    def unread(self, content: Content, origin: Origin, why: str) -> Outcome:
        """The outcome for content of which nothing could be read."""
        view = choose_view(content.view, content.content_type)
        settings = self.rules.matching(origin, view).whole
        action = feasible(settings.on_unscanned, can_warn=False, can_redact=False)
        decision, reason = Decision(action, settings.key("on_unscanned")), unscanned_reason([why])
        verdict = unscored_verdict(decision, reason, is_enforced=settings.enforce, unscanned=(why,))
        if verdict.action == "allow":
            verdict = dataclasses.replace(verdict, content=content.data)
        model = self.thresholds.model_version if self.thresholds else None
        return Outcome(verdict, Evidence(view, origin, model, can_warn=False, can_redact=False))

    def record(self, outcome: Outcome, client: Client) -> Verdict[Any]:
        """Tell the logs, the client's memory and its observer."""
        verdict, evidence = withholding_secrets(*outcome, self.outbound)
        log_decision(verdict, evidence.view, evidence.origin.url, evidence.origin.client)
        if self.audit is not None:
            self.audit.write(audit_record(verdict, evidence, self.rules))
        was_read = verdict.action != "block" and not evidence.outbound
        if was_read and self.policy.outbound.refuse_flagged:
            client.flagged.note_site(outcome.evidence.origin.url)
            client.flagged.note_names(evidence.destinations)
        if client.on_verdict is not None:
            client.on_verdict(outcome.verdict)
        return outcome.verdict

    def _follow_model(self) -> ModelThresholds:
        """A detector service can change its model at any time."""
        detector, known = self.scorer.detector, self.thresholds
        manifest = detector.manifest
        if known is not None and known.manifest is manifest:
            return known
        if known is not None:
            self.scorer.pages.clear()
        self.thresholds = ModelThresholds(self.rules, manifest, uses_ocr=not detector.image)
        return self.thresholds
