"""Prometheus metrics. No label takes a value from a page, a URL or a client."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from browsesafe_guard import Verdict
from browsesafe_guard.policy.decide import REFUSALS_WITHOUT_SCAN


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
        self.held_bytes = Gauge("held_bytes", "Bytes of bodies being held", **ours)
        self.lost_records = Gauge("lost_audit_records", "Records that were not written", **ours)

    def count(self, verdict: Verdict[Any]) -> None:
        self._decisions.labels(verdict.action, verdict.would).inc()
        if verdict.unscanned and verdict.rule not in REFUSALS_WITHOUT_SCAN:
            self.unscanned.labels("unreadable").inc()
