"""The steps of a scan, in order: load, score, ask, decide, enforce, record."""

import dataclasses
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from browsesafe_guard.audit.events import log_decision
from browsesafe_guard.audit.evidence import Evidence, audit_record, withholding_secrets
from browsesafe_guard.audit.log import AuditLog
from browsesafe_guard.audit.spans import trace_decision
from browsesafe_guard.detector.opinion.asking import SecondOpinion
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import PDF, choose_view, is_pdf
from browsesafe_guard.documents.load import load
from browsesafe_guard.documents.screenshot import ScreenshotReader
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.deciding import decide
from browsesafe_guard.engine.enforce import enforce
from browsesafe_guard.engine.notices import unscanned_reason
from browsesafe_guard.engine.opinion import consult
from browsesafe_guard.engine.outcome import Outcome, evidence_of, unscored_verdict, verdict_of
from browsesafe_guard.engine.readings import read
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.engine.scoring import DocumentScorer, why_unread
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.decide import Decision
from browsesafe_guard.policy.outbound.rules import OutboundRules
from browsesafe_guard.policy.rules import Origin, Rules
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.support.pacing import time_limit
from browsesafe_guard.verdict import Verdict
from browsesafe_guard.views import SCREENSHOT


@dataclasses.dataclass
class Pipeline:
    """One policy with one model. A reload makes a new one, so a scan never sees two policies."""

    policy: Policy
    scorer: DocumentScorer
    screenshots: ScreenshotReader
    second_opinion: SecondOpinion | None
    audit: AuditLog | None

    def __post_init__(self) -> None:
        self.rules, self.outbound = Rules(self.policy), OutboundRules(self.policy)
        self.thresholds: ModelThresholds | None = None
        with suppress(Unreadable):  # a service that is down; the first scan asks it again
            self._follow_model()

    def assess(
        self,
        content: Content,
        origin: Origin,
        channel: Channel,
        second_opinion: SecondOpinion | None = None,
        *,
        is_explained: bool = False,
    ) -> Outcome:
        """Every step but the record."""
        data, view, content_type = content[:3]
        if view is None and isinstance(data, bytes) and is_pdf(data, content_type):
            origin = origin._replace(content_type=PDF)  # for the policy's rules
        with time_limit(deadline := time.monotonic() + self.policy.limits.max_seconds):
            try:
                scan = self._start(content, origin, channel, deadline, second_opinion, is_explained)
                readings = read(scan, data)  # loads and scores each reading and part
            except Exception as error:  # whatever broke, the content was not read
                if not channel.shows_media and choose_view(view, content_type) == SCREENSHOT:
                    content = Content(data, view)  # a label that is not believed chooses no view
                return self.unread(content, origin, why_unread(error))
            with scan.stage("second_opinion"):
                opinion = consult(scan, readings, self.outbound)
            with scan.stage("decide"):
                decided = decide(scan, readings)
            with scan.stage("enforce"):
                enforced = enforce(scan, readings, decided.action)
            verdict = verdict_of(scan, data, readings, opinion, decided.rule, enforced)
            return Outcome(verdict, evidence_of(scan, readings, decided, enforced, verdict))

    def unread(self, content: Content, origin: Origin, why: str) -> Outcome:
        """The outcome for content of which nothing could be read."""
        view = choose_view(content.view, content.content_type)
        settings = self.rules.matching(origin, view).whole
        verdict = unscored_verdict(
            Decision(settings.on_unscanned, settings.key("on_unscanned")),
            unscanned_reason([why]),
            is_enforced=settings.enforce,
            unscanned=(why,),
            went_through=origin.went_through,
        )
        if verdict.action != "block":
            verdict = dataclasses.replace(verdict, content=content.data)
        model = self.thresholds.model_version if self.thresholds else None
        return Outcome(verdict, Evidence(view, origin, model))

    def record(self, outcome: Outcome, client: Client) -> Verdict[Any]:
        """Tell the logs, the client's memory and its observer."""
        verdict, evidence = withholding_secrets(*outcome, self.outbound)
        log_decision(verdict, evidence.view, evidence.origin)
        trace_decision(verdict, evidence)
        if self.audit is not None:
            self.audit.write(audit_record(verdict, evidence, self.rules))
        client.remember(*outcome, self.policy)
        if client.on_verdict is not None:
            client.on_verdict(outcome.verdict)
        return outcome.verdict

    def _start(
        self,
        content: Content,
        origin: Origin,
        channel: Channel,
        deadline: float,
        second_opinion: SecondOpinion | None,
        is_explained: bool,
    ) -> Scan:
        def documents(data: str | bytes) -> Iterable[Document]:
            given = content if data is content.data else content._replace(data=data, frames=())
            return load(given, channel.shows_media, self.screenshots, self.policy.limits, deadline)

        asked = (second_opinion or self.second_opinion) if channel.asks else None
        thresholds, is_logged = self._follow_model(), is_explained or bool(self.audit)
        return Scan(self.scorer, thresholds, origin, channel, documents, deadline, asked, is_logged)

    def _follow_model(self) -> ModelThresholds:
        """A detector service can change its model at any time."""
        detector, known = self.scorer.detector, self.thresholds
        manifest = detector.manifest
        if known is None or known.manifest is not manifest:
            known = ModelThresholds(self.rules, manifest, uses_ocr=not detector.image)
            self.thresholds = known
        return known
