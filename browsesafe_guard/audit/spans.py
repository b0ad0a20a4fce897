"""One OpenTelemetry span a decision, if the host program has set OpenTelemetry up."""

import sys
import time
from typing import Any

from browsesafe_guard.audit.evidence import Evidence
from browsesafe_guard.support.places import written_host
from browsesafe_guard.verdict import Verdict

_NAME = "browsesafe_guard"


def trace_decision(verdict: Verdict[Any], evidence: Evidence) -> None:
    """The span is made afterwards, so that no exception's message or event can get into it."""
    # A host that has set it up has imported it. All others are spared the import.
    get_tracer = getattr(sys.modules.get("opentelemetry.trace"), "get_tracer", None)
    if get_tracer is None:
        return
    origin, end = evidence.origin, time.time_ns()
    attributes = {
        "action": verdict.action,
        "would": verdict.would,
        "rule": verdict.rule,
        "reference": verdict.id,
        "score": verdict.score,
        "findings": len(verdict.findings),
        "unscanned": len(verdict.unscanned),
        "view": evidence.view,
        "host": written_host(origin.url),
        "client": origin.client,
        "tool": origin.tool,
        **{f"seconds.{stage}": seconds for stage, seconds in evidence.seconds.items()},
    }
    if opinion := verdict.second_opinion:
        for name in ("model", "failure", "tokens_in", "tokens_out"):
            attributes[f"second_opinion.{name}"] = getattr(opinion, name)
    get_tracer(_NAME).start_span(
        f"{_NAME}.{'request' if evidence.outbound else 'scan'}",
        attributes={f"{_NAME}.{k}": value for k, value in attributes.items() if value is not None},
        start_time=end - int(sum(evidence.seconds.values()) * 1e9),
    ).end(end)
