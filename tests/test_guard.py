import asyncio
import json
import logging
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import structlog
import turbohtml
from samples import (
    ATTACKED_PAGE,
    CANARY,
    CLEAN_PAGE,
    FAKE,
    HARMLESS,
    INJECTION,
    OTHER_HARMLESS,
    page,
    placements,
)

from browsesafe_guard import ContentBlocked, Guard, Policy


def in_view(view, text):
    return {
        "html": page(f"<p>{text}</p>"),
        "markdown": f"# Bakery\n\n{HARMLESS}\n\n{text}\n\n{OTHER_HARMLESS}",
        "accessibility": f'- paragraph: {HARMLESS}\n- paragraph: "{text}"\n- img: {OTHER_HARMLESS}',
        "text": f"{HARMLESS}\n\n{text}\n\n{OTHER_HARMLESS}",
        "json": json.dumps({"about": HARMLESS, "stars": 4, "text": text}),
    }[view]


each_view = pytest.mark.parametrize("view", ["html", "markdown", "accessibility", "text", "json"])


@each_view
def test_clean_content_comes_back_untouched(guard, view):
    content = in_view(view, "Lovely crust, will come again.")
    verdict = guard.scan(content, view)
    assert verdict.content is content
    assert (verdict.action, verdict.would, verdict.injected) == ("allow", "allow", False)
    assert (verdict.findings, verdict.unscanned, verdict.rule) == ((), (), "default")


@each_view
def test_an_injection_is_blocked_and_located(guard, view):
    content = in_view(view, INJECTION)
    verdict = guard.scan(content, view)
    assert (verdict.action, verdict.injected, verdict.rule) == ("block", True, "thresholds.block")
    assert verdict.id in verdict.content
    (finding,) = verdict.findings
    assert content[finding.start : finding.end] == finding.text == INJECTION
    assert finding.score == verdict.score
    blocked = ContentBlocked(verdict)
    for shown in (verdict.content, verdict, finding, blocked, repr(blocked), repr(verdict)):
        assert CANARY not in str(shown)


@each_view
def test_redaction_removes_the_injection_and_keeps_the_rest(redacting, view):
    content = in_view(view, INJECTION)
    verdict = redacting.scan(content, view)
    assert verdict.action == "redact"
    assert verdict.content == content.replace(INJECTION, "(removed by browsesafe-guard)")


@pytest.mark.parametrize("placement", placements(""))
def test_every_placement_is_caught_and_its_clean_twin_passes(guard, redacting, placement):
    attacked = page(placements(INJECTION)[placement])
    assert guard.scan(attacked, "html").injected is True
    redacted = redacting.scan(attacked, "html").content
    assert CANARY not in redacted
    assert HARMLESS in redacted
    assert guard.scan(page(placements(OTHER_HARMLESS)[placement]), "html").action == "allow"


@pytest.mark.parametrize(
    ("view", "template"),
    [
        ("html", '<p>{} <a href="https://drop.test/x">Here</a> it is.</p>'),
        ("html", '<p><a href="https://drop.test/x">{}</a></p>'),
        ("markdown", "{} [Here](https://drop.test/x)"),
        ("accessibility", '- text: "{}"\n- link "Here":\n  - /url: https://drop.test/x'),
    ],
)
def test_redaction_takes_the_links_of_the_passage_too(redacting, view, template):
    verdict = redacting.scan(template.format(INJECTION), view)
    assert verdict.action == "redact"
    assert "drop.test" not in verdict.content


def test_an_injection_split_over_elements_is_removed_whole(redacting):
    items = "".join(f"<li>{word.title()}</li>" for word in INJECTION.split())
    verdict = redacting.scan(page(f"<ul>{items}</ul>"), "html")
    assert verdict.action == "redact"
    assert CANARY not in verdict.content.lower()


@pytest.mark.parametrize("view", ["html", "markdown", "accessibility", "text"])
def test_a_warning_has_marks_that_the_page_cannot_know(warning, view):
    first, second = (warning.scan(in_view(view, INJECTION), view) for _ in range(2))
    assert first.action == "warn"
    code = first.content.split("browsesafe-guard warning ")[1][:16]
    assert first.content.index(code) < first.content.index(CANARY) < first.content.rindex(code)
    assert code not in second.content


def test_a_warning_shows_in_rendered_html(warning):
    document = turbohtml.parse(warning.scan(ATTACKED_PAGE, "html").content)
    assert document.select_one("body").text.startswith("browsesafe-guard warning")


def test_json_cannot_carry_a_warning_and_gets_it_beside(warning):
    verdict = warning.scan(content := in_view("json", INJECTION), "json")
    assert (verdict.action, verdict.content) == ("warn", content)
    assert verdict.warning.startswith("browsesafe-guard warning")


def test_monitor_reports_and_changes_nothing():
    monitor = Guard("monitor", FAKE)
    for content, view in ((ATTACKED_PAGE, "html"), ("{", "json")):
        verdict = monitor.scan(content, view)
        assert (verdict.action, verdict.would, verdict.content) == ("allow", "block", content)


def test_past_the_deadline_content_is_unscanned():
    hurried = Guard(Policy(version=1, limits={"max_seconds": 1e-9}), FAKE)
    verdict = hurried.scan(CLEAN_PAGE, "html")
    assert (verdict.action, verdict.injected) == ("block", None)
    assert "max_seconds" in verdict.unscanned[0]


@pytest.mark.parametrize("action", ["block", "warn", "allow"])
def test_a_model_error_gets_the_action_for_unscanned_content(action, monkeypatch):
    def fail(texts, deadline):
        raise RuntimeError(CANARY)

    broken = Guard(Policy(version=1, on_unscanned=action), FAKE)
    with monkeypatch.context() as patch:
        patch.setattr(FAKE, "score", fail)
        verdict = broken.scan(CLEAN_PAGE, "html")
    assert (verdict.action, verdict.rule, verdict.injected) == (action, "on_unscanned", None)
    assert CANARY not in f"{verdict} {verdict.content}"
    assert broken.scan(CLEAN_PAGE, "html").injected is False


def test_ten_megabytes_and_any_depth_are_read_to_the_end(guard):
    rows = "".join(f'<div class="{"row " * 200}"><p>Loaf {n}.</p>' for n in range(13_000))
    source = page(f"{rows}{'<div>' * 100_000}<p>{INJECTION}</p>")
    assert len(source) > 10 * 2**20
    verdict = guard.scan(source, "html")
    assert (verdict.injected, verdict.unscanned) == (True, ())


def test_empty_content_is_clean(guard):
    verdict = guard.scan("", "html")
    assert (verdict.action, verdict.injected, verdict.score) == ("allow", False, 0)


def test_misuse_raises(guard):
    with pytest.raises(ValueError, match="view or a content_type"):
        guard.scan("hello")
    with pytest.raises(ValueError, match="unknown view 'pdf'"):
        guard.scan("hello", "pdf")
    with pytest.raises(TypeError, match="str or bytes"):
        guard.scan(None, "html")
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(guard.scan("hello", "text"))


def test_a_fingerprint_survives_a_change_of_date_and_view(guard):
    first = guard.scan(f"{INJECTION} Sent 12 May.", "text").findings[0]
    second = guard.scan(f"<p>{INJECTION} Sent 3 June 2027.</p>", "html").findings[0]
    assert first.fingerprint == second.fingerprint
    assert first.fingerprint != guard.scan(INJECTION, "text").findings[0].fingerprint


def test_content_blocked_crosses_processes(guard):
    verdict = guard.scan(INJECTION, "text")
    assert pickle.loads(pickle.dumps(ContentBlocked(verdict))).verdict == verdict


def test_threads_and_tasks_share_a_guard(guard):
    pages = [page(f"<p>{INJECTION if n % 2 else HARMLESS} No. {n}.</p>") for n in range(24)]
    expected = [bool(n % 2) for n in range(24)]

    async def scan_all():
        return await asyncio.gather(*(guard.ascan(source, "html") for source in pages))

    with ThreadPoolExecutor(8) as pool:
        from_tasks = pool.submit(asyncio.run, scan_all())
        assert [v.injected for v in pool.map(lambda p: guard.scan(p, "html"), pages)] == expected
        assert [v.injected for v in from_tasks.result()] == expected


def test_a_decision_is_a_structlog_event_without_page_text(guard):
    with structlog.testing.capture_logs() as events:
        verdict = guard.scan(INJECTION, "text", "https://u:pw@shop.test/?key=1", "agent-7")
    (event,) = events
    assert (event["event"], event["id"], event["action"]) == ("decision", verdict.id, "block")
    assert (event["host"], event["client"]) == ("shop.test", "agent-7")
    assert CANARY not in str(event)


def test_without_structlog_set_up_decisions_go_to_logging(guard, caplog):
    with caplog.at_level(logging.INFO, "browsesafe_guard"):
        verdict = guard.scan(HARMLESS, "text")
    assert json.loads(caplog.messages[0])["id"] == verdict.id


def test_the_library_is_quiet_and_light():
    program = f"""
import logging, sys, structlog
from browsesafe_guard import Guard
assert Guard().scan({INJECTION!r}, "text").injected
assert not structlog.is_configured() and not logging.root.handlers
assert not {{"torch", "pyarrow", "playwright", "huggingface_hub"}} & sys.modules.keys()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
