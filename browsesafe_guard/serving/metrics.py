"""Prometheus metrics. No label takes a value from a page, a URL or a client."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from browsesafe_guard import Verdict
from browsesafe_guard.policy.decide import REFUSALS_WITHOUT_SCAN
from browsesafe_guard.verdict import NOTICE, Opinion


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "browsesafe_guard", "registry": self.registry}
        self._decisions = Counter("decisions", "Verdicts", ("action", "would"), **ours)
        self.unscanned = Counter("unscanned", "Content not read in full", ("kind",), **ours)
        self.overloads = Counter("overloads", "Responses that found no room", **ours)
        self.reloads = Counter("policy_reloads", "Changes of the policy file", ("result",), **ours)
        self.seconds = Histogram("scan_seconds", "Time of a scan, with its wait", **ours)
        self.scans = Gauge("scans", "Scans that are waiting or running", **ours)
        self.workers = Gauge("workers", "Scanning processes that are ready", **ours)
        self.held_bytes = Gauge("held_bytes", "Bytes of bodies being held", **ours)
        self.lost_records = Gauge("lost_audit_records", "Records that were not written", **ours)
        self._opinions = Counter("second_opinions", "Questions, by result", ("result",), **ours)
        self._opinion_seconds = Histogram("second_opinion_seconds", "Time of a call", **ours)
        self._tokens = Counter("second_opinion_tokens", "Tokens", ("direction",), **ours)

    def count(self, verdict: Verdict[Any]) -> None:
        self._decisions.labels(verdict.action, verdict.would).inc()
        if verdict.unscanned and verdict.rule not in (*REFUSALS_WITHOUT_SCAN, NOTICE):
            # What the policy passes as binary, such as a logo in a file, is no cause for alarm.
            is_passed = verdict.would == "allow" and not verdict.rule.endswith("on_unscanned")
            self.unscanned.labels("binary" if is_passed else "unreadable").inc()
        if verdict.second_opinion:
            self._count_opinion(verdict.second_opinion)

    def _count_opinion(self, opinion: Opinion) -> None:
        result = "failed" if opinion.failure else "cached" if opinion.is_cached else "answered"
        self._opinions.labels(result).inc()
        if opinion.seconds:  # else no call was made
            self._opinion_seconds.observe(opinion.seconds)
        self._tokens.labels("in").inc(opinion.tokens_in or 0)
        self._tokens.labels("out").inc(opinion.tokens_out or 0)
