import datetime
import gzip
import json
from urllib.parse import quote

import pytest
from playwright.sync_api import Error, Page, expect
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, FAKE, HARMLESS, INJECTION, page

from browsesafe_guard import ContentBlocked, Guard
from browsesafe_guard.playwright import protect, scope

# The script fetches the text, so that the load hook cannot see it.
LATE = """<div id="late"></div><script>fetch("{}").then(r => r.text()).then(text => {{
  document.title = late.textContent = text; late.className = "done" }})</script>"""

READS = {
    "content": lambda tab: tab.content(),
    "inner_html": lambda tab: tab.inner_html("body"),
    "inner_text": lambda tab: tab.inner_text("body"),
    "text_content": lambda tab: tab.text_content("#late"),
    "title": lambda tab: tab.title(),
    "aria_snapshot": lambda tab: tab.aria_snapshot(),
    "evaluate": lambda tab: tab.evaluate("document.body.innerText"),
    "evaluate markup": lambda tab: tab.evaluate("document.body.outerHTML"),
    "evaluate nested": lambda tab: tab.evaluate("({a: [1, {b: late.textContent}]})"),
    "evaluate key": lambda tab: tab.evaluate("({[late.textContent]: 1})"),
    "evaluate error": lambda tab: str(tab.evaluate("[new Error(late.textContent)]")[0]),
    "frame content": lambda tab: tab.main_frame.content(),
    "locator inner_text": lambda tab: tab.locator("#late").inner_text(),
    "locator aria_snapshot": lambda tab: tab.locator("body").aria_snapshot(),
    "locator evaluate": lambda tab: tab.locator("#late").evaluate("e => e.textContent"),
    "locator all_inner_texts": lambda tab: tab.locator("div").all_inner_texts(),
    "element text_content": lambda tab: tab.query_selector("#late").text_content(),
    "handle json_value": lambda tab: tab.evaluate_handle("[late.textContent]").json_value(),
}


def add_late(tab, site, text):
    tab.goto(site.add(page(LATE.format(site.add(text, "text/plain")))))
    tab.wait_for_selector(".done")


def test_two_lines_protect_a_context(context, site):
    protect(context)
    tab = context.new_page()
    with pytest.raises(ContentBlocked) as blocked:
        tab.goto(site.add(ATTACKED_PAGE))
    assert isinstance(blocked.value, Error)
    assert blocked.value.verdict.findings[0].text == INJECTION
    assert CANARY not in f"{blocked.value} {blocked.value!r} {tab.content()}"
    assert blocked.value.verdict.id in tab.inner_text("body")
    assert tab.goto(site.add(CLEAN_PAGE)).text() == CLEAN_PAGE


def test_a_clean_page_reads_as_it_does_unguarded(context, guard, site):
    tab = context.new_page()
    url = site.add(page(LATE.format(site.add("Fresh rolls at noon.", "text/plain"))))

    def read_all():
        tab.goto(url)
        tab.wait_for_selector(".done")
        return {name: read(tab) for name, read in READS.items()}

    unguarded = read_all()
    verdicts = []
    protect(context, guard, verdicts.append)
    assert read_all() == unguarded
    assert [verdict.action for verdict in verdicts] == ["allow"] * (len(READS) + 1)
    assert isinstance(tab, Page)
    expect(tab.locator("h1")).to_have_text("Corner bakery")


@pytest.mark.parametrize("name", READS)
def test_text_that_a_script_adds_never_reaches_the_agent(context, guard, redacting, site, name):
    tab = context.new_page()
    add_late(tab, site, INJECTION)
    assert CANARY in str(READS[name](tab))
    protection = protect(context, guard)
    try:
        told = str(READS[name](tab))  # an element of a list is a record, and goes by itself
    except ContentBlocked as blocked:
        told = str(blocked)
    assert CANARY not in told
    assert "browsesafe-guard blocked" in told or ("[" in told and "removed by" in told)
    protection.remove()
    protect(context, redacting)
    redacted = str(READS[name](tab))
    assert CANARY not in redacted
    assert "removed by browsesafe-guard" in redacted


def test_a_blocked_page_runs_no_script(tab, site):
    with pytest.raises(ContentBlocked):
        tab.goto(site.add(page(f"<p>{INJECTION}</p><script src='/ran'></script>")))
    assert "/ran" not in site.requested


@pytest.mark.parametrize(
    "serve",
    [
        lambda site: site.add("", status=302, Location=site.add(ATTACKED_PAGE)),
        lambda site: site.add(ATTACKED_PAGE) + "#top",
        lambda site: site.add(ATTACKED_PAGE, status=404),
        lambda site: site.add(gzip.compress(ATTACKED_PAGE.encode()), Content_Encoding="gzip"),
        lambda site: site.add(ATTACKED_PAGE.encode("utf-16"), "text/html"),
        lambda site: site.add(INJECTION, "text/plain"),
        lambda site: site.add(json.dumps([INJECTION]), "application/json"),
        lambda site: site.add(ATTACKED_PAGE, ""),
        lambda site: f"data:text/html,{quote(ATTACKED_PAGE)}",
    ],
    ids=["redirect", "fragment", "404", "gzip", "utf-16", "text", "json", "no type", "data"],
)
def test_goto_raises_however_the_page_is_served(tab, site, serve):
    with pytest.raises(ContentBlocked):
        tab.goto(serve(site))
    assert "browsesafe-guard blocked" in tab.inner_text("body")


def test_files_and_routed_pages_are_checked(tab, site, tmp_path):
    (tmp_path / "a.html").write_text(ATTACKED_PAGE)
    routed = site.add(CLEAN_PAGE)
    tab.route(routed, lambda route: route.fulfill(body=ATTACKED_PAGE, content_type="text/html"))
    for url in ((tmp_path / "a.html").as_uri(), routed):
        with pytest.raises(ContentBlocked):
            tab.goto(url)
        assert "browsesafe-guard blocked" in tab.inner_text("body")


def test_a_click_to_a_blocked_page_shows_the_notice(tab, site):
    attacked = site.add(ATTACKED_PAGE)
    tab.goto(site.add(page(f'<a href="{attacked}">Next</a>')))
    tab.click("a")
    tab.wait_for_url(attacked)
    assert "browsesafe-guard blocked" in tab.inner_text("body")
    tab.go_back()
    assert HARMLESS in tab.inner_text("body")


def test_a_blocked_popup_or_frame_shows_the_notice_and_spares_the_page(tab, site):
    attacked = site.add(ATTACKED_PAGE)
    other_site = attacked.replace("127.0.0.1", "localhost")
    frames = f'<iframe src="{attacked}"></iframe><iframe src="{other_site}"></iframe>'
    tab.goto(site.add(page(f'{frames}<a href="{attacked}" target="_blank">Open</a>')))
    with tab.expect_popup() as popup:
        tab.click("a")
    assert HARMLESS in tab.inner_text("body")
    assert len(tab.frames) == 3
    for blocked in (popup.value, *tab.frames[1:]):
        assert "browsesafe-guard blocked" in blocked.inner_text("body")


def test_downloads_and_images_still_load(tab, site):
    report = site.add("a,b", "text/plain", Content_Disposition="attachment; filename=a.csv")
    tab.goto(site.add(page(f'<a href="{report}">Report</a>')))
    with tab.expect_download() as download:
        tab.click("a")
    assert download.value.path().read_text() == "a,b"
    assert tab.goto(site.add(tab.screenshot(), "image/png")).ok


def test_a_warning_stands_around_text_and_beside_a_value(context, warning, site):
    verdicts = []
    protect(context, warning, verdicts.append)
    tab = context.new_page()
    assert tab.goto(site.add(ATTACKED_PAGE)).ok
    assert tab.inner_text("body").startswith("[browsesafe-guard warning")
    value = tab.evaluate("document.body.innerText")
    assert HARMLESS in value and INJECTION in value and "browsesafe-guard" not in value
    assert verdicts[-1].warning.startswith("browsesafe-guard warning")


def test_a_redacted_value_keeps_its_types_and_cycles(context, redacting):
    protect(context, redacting)
    build = "text => { const v = {n: 1.5, when: new Date(0), list: [null, text]}; return v.me = v }"
    value = context.new_page().evaluate(build, INJECTION)
    assert value["me"] is value
    assert (value["n"], value["list"]) == (1.5, [None, "(removed by browsesafe-guard)"])
    assert isinstance(value["when"], datetime.datetime)


def test_monitor_lets_all_through_and_reports(context, site):
    verdicts = []
    protect(context, Guard("monitor", FAKE), verdicts.append)
    tab = context.new_page()
    tab.goto(site.add(ATTACKED_PAGE))
    assert INJECTION in tab.inner_text("body")
    assert [(verdict.action, verdict.would) for verdict in verdicts] == [("allow", "block")] * 2


def test_a_failing_callback_does_not_open_the_gate(context, guard, site):
    protect(context, guard, lambda verdict: 1 / 0)
    with pytest.raises(ContentBlocked):
        context.new_page().goto(site.add(ATTACKED_PAGE))


def test_protection_covers_its_target_and_no_more(browser, context, guard, site):
    attacked = site.add(ATTACKED_PAGE)
    guarded, sibling = context.new_page(), context.new_page()
    protection = protect(guarded, guard)
    with pytest.raises(ContentBlocked):
        guarded.goto(attacked)
    with browser.new_context() as other:
        for unguarded in (sibling, other.new_page()):
            unguarded.goto(attacked)
            assert INJECTION in unguarded.content()
    protection.remove()
    protection.remove()
    guarded.goto(attacked)
    assert INJECTION in guarded.content()


def test_a_protected_browser_covers_later_contexts(browser, guard, site):
    protection = protect(browser, guard)
    try:
        with browser.new_context() as later, pytest.raises(ContentBlocked):
            later.new_page().goto(site.add(page(f"<p>{INJECTION}</p><img src='/ran'>")))
    finally:
        protection.remove()
    assert "/ran" not in site.requested


def test_a_closed_context_is_forgotten(browser, guard):
    with browser.new_context() as context:
        protect(context, guard)
    assert context._impl_obj not in scope._checkers


def test_a_playwright_whose_internals_moved_is_refused(tab, monkeypatch):
    locator = tab.locator("body")
    monkeypatch.delattr(locator._impl_obj, "_frame")
    with pytest.raises(Error, match="does not support this version"):
        locator.inner_text()
