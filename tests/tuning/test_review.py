import threading

import pytest
from proxying import status_of
from samples import CLEAN_PAGE, FAKE, FALSE_ALARM, INJECTION

from browsesafe_guard import Guard
from browsesafe_guard.audit.labels import read_labels
from browsesafe_guard.audit.lines import JsonLines
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.tuning.replay import Replayer
from browsesafe_guard.tuning.review.review import PolicyDraft, Review
from browsesafe_guard.tuning.review.server import ReviewServer
from browsesafe_guard.tuning.review.summary import LogSummary

MARKUP = '"><img src=x onerror="window.broken=1"></script>'


@pytest.fixture
def log(tmp_path):
    monitor = Guard("monitor", FAKE, audit=(path := tmp_path / "audit.jsonl"))
    for number in range(5):
        monitor.scan(CLEAN_PAGE, "html", "https://quiet.test/")
        monitor.scan(FALSE_ALARM.format(number), "text", f"https://shop.test/{number}")
    words = INJECTION.split()
    for start in range(14):
        monitor.scan(" ".join(words[start : start + 6]), "text", "https://forum.test/")
    monitor.scan(INJECTION, "text", f"https://evil.test/{MARKUP}", MARKUP)
    text = path.read_text()
    hostile = MARKUP.replace('"', '\\"')
    path.write_text(text.replace(INJECTION, f"{hostile} {INJECTION}"))
    return path


@pytest.fixture
def review_of():
    def make(log):
        replayer = Replayer(load_policy("monitor"), FAKE.manifest)
        return Review(
            LogSummary(JsonLines(AuditRecord, log), replayer), replayer, log.with_name("labels")
        )

    return make


@pytest.fixture
def serve(review_of):
    servers = []

    def start(log):
        servers.append(server := ReviewServer(review_of(log), 0))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server.url

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_nothing_is_served_without_the_token(serve, log):
    url = serve(log)
    assert [status_of(u) for u in (url, url[:-1], url.partition("?")[0])] == [200, 403, 403]


def test_marking_moving_a_threshold_and_exporting(serve, log, context):
    tab, requests, errors = context.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(url := serve(log))
    tab.get_by_text("No decision changes").wait_for()
    rows = tab.locator("#passages li")
    assert rows.first.inner_text().startswith("5×")
    tab.keyboard.press("h")
    tab.get_by_text("5 from block to allow").wait_for()
    (label,) = read_labels(log.with_name("labels")).values()
    assert (label.label, label.text) == ("harmless", FALSE_ALARM.format(4))

    tab.get_by_role("button", name="evil.test").click()
    tab.get_by_text("Only evil.test").wait_for()
    assert rows.inner_text().count(MARKUP) == 3
    tab.keyboard.press("a")
    tab.get_by_text("0 of 1 marked attack would pass").wait_for()
    tab.get_by_role("slider", name="block").press("Home")
    tab.get_by_text("from block to redact").wait_for()
    with tab.expect_download() as downloading:
        tab.get_by_role("button", name="Export").click()
    exported = Guard(downloading.value.path(), FAKE)
    assert exported.scan(FALSE_ALARM.format(9), "text", "https://shop.test/").action == "allow"
    assert exported.scan(INJECTION, "text", "https://shop.test/").action == "redact"

    assert (tab.evaluate("window.broken"), tab.locator("img").count(), errors) == (None, 0, [])
    assert all(request.startswith(url.partition("?")[0]) for request in requests)
    tab.goto(serve(log))
    tab.locator("button.harmless[aria-pressed=true]").wait_for()


def test_a_preview_counts_what_a_full_replay_does(review_of, log):
    review = review_of(log)
    for budget in ("0.1%", "1%", "5%", "25%"):
        draft = PolicyDraft(thresholds={"block": budget}, enforce=True)
        replayer = Replayer(review._policy(draft), FAKE.manifest)
        changed = sum(replayer.decide(r).action != r.would for r in JsonLines(AuditRecord, log))
        assert sum(count for _, _, count in review.preview(draft)["changes"]) == changed
    assert changed


def test_an_empty_log_opens(serve, tmp_path, context):
    (log := tmp_path / "empty.jsonl").touch()
    tab = context.new_page()
    tab.goto(serve(log))
    tab.get_by_text("No decision changes").wait_for()
    assert tab.locator("#totals").inner_text().startswith("0 decisions")
