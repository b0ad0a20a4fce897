import pytest
from samples import CANARY, INJECTION

trace = pytest.importorskip("opentelemetry.trace")
sdk = pytest.importorskip("opentelemetry.sdk.trace")
export = pytest.importorskip("opentelemetry.sdk.trace.export")
memory = pytest.importorskip("opentelemetry.sdk.trace.export.in_memory_span_exporter")


def test_a_scan_is_a_span_in_the_hosts_trace_without_page_text(guard, monkeypatch):
    provider, exporter = sdk.TracerProvider(), memory.InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)  # it can be set only once
    with provider.get_tracer("agent").start_as_current_span("step"):
        verdict = guard.scan(INJECTION, "text", f"https://a.test/{CANARY}", task=CANARY)
    scan, step = exporter.get_finished_spans()
    assert (scan.name, scan.parent.span_id) == ("browsesafe_guard.scan", step.context.span_id)
    given = {key.removeprefix("browsesafe_guard."): v for key, v in scan.attributes.items()}
    expected = {"action": "block", "rule": verdict.rule, "reference": verdict.id, "host": "a.test"}
    assert expected.items() <= given.items()
    assert all(given[f"seconds.{stage}"] > 0 for stage in ("load", "score", "decide", "enforce"))
    assert scan.start_time < scan.end_time and CANARY not in scan.to_json()
