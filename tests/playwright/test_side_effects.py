"""A clean site must behave as it does unguarded."""

import pytest
from playwright.sync_api import expect
from samples import ATTACKED_PAGE, CLEAN_PAGE, INJECTION, page

from browsesafe_guard import ContentBlocked
from browsesafe_guard.playwright import observe, protect
from browsesafe_guard.support.chromium import LOOPBACK_ONLY, find_chromium


def other_origin(url):
    return url.replace("127.0.0.1", "localhost")


def test_a_redirect_lands_in_its_own_origin_with_its_cookies(tab, site):
    target = other_origin(site.add(CLEAN_PAGE, Set_Cookie="second=2"))
    tab.goto(site.add("", status=302, Location=target, Set_Cookie="first=1"))
    assert tab.evaluate("[location.href, document.cookie]") == [target, "second=2"]
    assert {cookie["name"] for cookie in tab.context.cookies()} == {"first", "second"}


def test_cors_still_forbids(tab, site):
    tab.goto(site.add(CLEAN_PAGE))
    script = "url => fetch(url).then(() => 'read', () => 'refused')"
    assert tab.evaluate(script, other_origin(site.add("a"))) == "refused"
    assert (
        tab.evaluate(script, other_origin(site.add("a", Access_Control_Allow_Origin="*"))) == "read"
    )


def test_the_cache_is_used_and_what_comes_from_it_is_checked(context, guard, site):
    tab = context.new_page()
    attacked, clean = (
        site.add(p, Cache_Control="max-age=600") for p in (ATTACKED_PAGE, CLEAN_PAGE)
    )
    tab.goto(attacked)
    protect(context, guard)
    for url in (clean, "about:blank", clean):
        tab.goto(url)
    with pytest.raises(ContentBlocked):
        tab.goto(attacked)
    assert [path for path in site.requested if "favicon" not in path] == ["/0", "/1"]


def test_an_event_stream_is_not_held(tab, site):
    tab.goto(site.add(CLEAN_PAGE))
    site.keeps_open.add(stream := site.add("data: fresh rolls\n\n", "text/event-stream"))
    script = "url => new Promise(r => new EventSource(url).onmessage = e => r(e.data))"
    assert tab.evaluate(script, stream) == "fresh rolls"


def test_observing_keeps_refs_and_leaves_the_page_as_it_was(browser, guard, site):
    watch = """<input><button onclick="this.textContent = 'Done'">Buy</button><script>seen = [];
      onresize = e => seen.push(e.type); new MutationObserver(m => seen.push(m[0].type))
      .observe(document.body, {subtree: true, attributes: true})</script>"""
    with browser.new_context(viewport={"width": 700, "height": 400}, device_scale_factor=2) as c:
        protect(c, guard)
        tab = c.new_page()
        tab.goto(site.add(page(watch)))
        ref = tab.aria_snapshot(mode="ai").partition('button "Buy" [ref=')[2].partition("]")[0]
        for view in ("html", "markdown", "accessibility", "screenshot"):
            assert observe(tab, view).action == "allow"
        assert tab.evaluate("[seen, innerWidth, devicePixelRatio]") == [[], 700, 2]
        tab.locator(f"aria-ref={ref}").click()
        expect(tab.locator("button")).to_have_text("Done")


def test_tabs_that_load_one_url_together_are_told_apart(browser, tab, site):
    site.delay = 0.5
    url = site.add(ATTACKED_PAGE)
    with browser.new_context() as other:
        unguarded = other.new_page()
        for each in (unguarded, tab):
            each.evaluate("url => { setTimeout(() => location = url) }", url)
        for each in (unguarded, tab):
            each.wait_for_url(url)
        assert INJECTION in unguarded.inner_text("body")
        assert "browsesafe-guard blocked" in tab.inner_text("body")


def test_a_browser_reached_over_cdp_is_protected(playwright, guard, site, tmp_path):
    chromium, path = playwright.chromium, find_chromium(playwright)
    options = {"args": [*LOOPBACK_ONLY, "--remote-debugging-port=0"]}
    with chromium.launch_persistent_context(tmp_path, executable_path=path, **options):
        port = (tmp_path / "DevToolsActivePort").read_text().split()[0]
        with chromium.connect_over_cdp(f"http://127.0.0.1:{port}") as remote:
            protect(remote.contexts[0], guard)
            with pytest.raises(ContentBlocked):
                remote.contexts[0].pages[0].goto(site.add(ATTACKED_PAGE + "<img src='/ran'>"))
    assert "/ran" not in site.requested


def test_a_browser_without_the_load_hook_still_has_the_read_gate(context, guard, site, monkeypatch):
    monkeypatch.setattr(type(context.browser.browser_type), "name", "firefox")
    protect(context, guard)
    with pytest.raises(ContentBlocked):
        context.new_page().goto(site.add(ATTACKED_PAGE + "<img src='/ran'>"))
    assert "/ran" in site.requested


def test_a_request_context_of_its_own_is_untouched(playwright, tab, site):
    assert playwright.request.new_context().get(site.add(INJECTION)).text() == INJECTION
