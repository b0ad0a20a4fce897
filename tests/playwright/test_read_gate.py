"""The ways out of Playwright other than reading the document."""

import inspect
import json
import traceback

import pytest
from playwright.sync_api import Error, Locator, TimeoutError, expect
from proxying import wait_until
from samples import CANARY, CLEAN_PAGE, HARMLESS, INJECTION

from browsesafe_guard import ContentBlocked
from browsesafe_guard.playwright import protect, read_gate


@pytest.mark.parametrize("api", ["sync", "async"])
def test_every_public_member_is_gated_or_listed(api):
    members = {
        (owner, name): inspect.getattr_static(owner, name)
        for owner in read_gate.api_classes(api)
        for name in dir(owner)
        if not name.startswith("_")
    }
    assert len(members) > 500
    for (owner, name), member in members.items():
        is_gated = hasattr(getattr(member, "fget", member), "ungated")
        assert is_gated != read_gate.is_listed(owner, name), (owner, name)


def test_a_method_that_a_later_playwright_adds_is_gated(context, guard, monkeypatch):
    monkeypatch.setattr(Locator, "summary", lambda self: {"text": INJECTION}, raising=False)
    protect(context, guard)
    with pytest.raises(ContentBlocked):
        context.new_page().locator("body").summary()


def heard(tab, event, script, text, read=str):
    got = []
    tab.on(event, lambda value: got.append(read(value)))
    tab.evaluate(f"text => {{ {script} }}", text)
    return wait_until(lambda: got, pause=lambda: tab.wait_for_timeout(20))


def after(tab, script, text):
    tab.evaluate(f"text => {{ {script} }}", text)
    return tab


def exposed(tab, site, text):
    got = []
    tab.expose_function("tell", lambda *arguments: got.append(arguments))
    tab.evaluate("text => tell(1, {note: text})", text)
    return got


def bound(tab, site, text):
    got = []
    tab.context.expose_binding("tell", lambda source, note: got.append((source["page"].url, note)))
    tab.evaluate("text => tell(text)", text)
    return got


def fetched(tab, url):
    with tab.expect_response(url) as response:
        tab.evaluate("url => { fetch(url).then(r => r.text()) }", url)
    return response.value


def posted(tab, site, text):
    site.answer_post = lambda body: {}
    with tab.expect_request("**/form") as request:
        after(tab, "fetch('/form', {method: 'POST', body: text})", text)
    return request.value.post_data, request.value.post_data_buffer


def socket_frame(tab, site, text):
    got = []
    tab.route_web_socket("**/live", lambda route: route.on_message(got.append))
    tab.reload()
    after(tab, "const s = new WebSocket('/live'); s.onopen = () => s.send(text)", text)
    return wait_until(lambda: got, pause=lambda: tab.wait_for_timeout(20))


def awaited_error(tab, site, text):
    with tab.expect_event("pageerror") as error:
        after(tab, THROW, text)
    return error.value.message


def downloaded(tab, site, text):
    link = "Object.assign(document.createElement('a'), {href: 'data:,a', download: text}).click()"
    with tab.expect_download() as download:
        after(tab, link, text)
    return download.value.suggested_filename, repr(download.value)


def failure(action):
    with pytest.raises((Error, AssertionError)) as caught:
        action()
    error = caught.value
    chain = traceback.format_exception(error.with_traceback(None))
    return chain, {name: value for name, value in vars(error).items() if name != "verdict"}


THROW = "setTimeout(() => { throw new Error(text) })"
HEADING = "document.querySelector('h1').textContent = text"
WAYS = {
    "console": lambda t, s, x: heard(t, "console", "console.log(text)", x, lambda m: (m, m.text)),
    "console, later": lambda t, s, x: [
        message.text for message in after(t, "console.log(text)", x).console_messages()
    ],
    "dialog": lambda t, s, x: heard(
        t, "dialog", "alert(text)", x, lambda d: (d.message, d.accept())
    ),
    "page error": lambda t, s, x: heard(t, "pageerror", THROW, x, lambda e: (e.message, e.stack)),
    "page error, awaited": awaited_error,
    "exposed function": exposed,
    "binding": bound,
    "socket": socket_frame,
    "download": downloaded,
    "post data": posted,
    "url": lambda t, s, x: (after(t, "location.hash = text", x).url, repr(t), str(t.main_frame)),
    "attribute": lambda t, s, x: after(t, "document.body.id = text", x).get_attribute("body", "id"),
    "handle": lambda t, s, x: (str(h := t.evaluate_handle("text => text", x)), repr(h)),
    "property names": lambda t, s, x: t.evaluate_handle("x => ({[x]: 1})", x).get_properties(),
    "split list": lambda t, s, x: t.evaluate("text => text.split(' ')", x),
    "base64": lambda t, s, x: t.evaluate("text => [text, btoa(text)]", x),
    "storage": lambda t, s, x: after(t, "localStorage.a = text", x).local_storage.items(),
    "storage state": lambda t, s, x: after(t, "localStorage.a = text", x).context.storage_state(),
    "cookie": lambda t, s, x: after(t, "document.cookie = 'a=' + text", x).context.cookies(),
    "response text": lambda t, s, x: fetched(t, s.add(f"<p>{x}</p>")).text(),
    "response body": lambda t, s, x: fetched(t, s.add(x, "application/x-unknown")).body(),
    "response json": lambda t, s, x: fetched(t, s.add(json.dumps([x]), "text/json")).json(),
    "response header": lambda t, s, x: fetched(t, s.add("a", X_Note=x)).headers,
    "mislabelled text": lambda t, s, x: t.request.get(s.add(x, "image/png")).text(),
    "api response": lambda t, s, x: t.request.get(s.add(json.dumps({"a": x}), "text/json")).body(),
    "api header": lambda t, s, x: t.request.get(s.add("a", X_Note=x)).headers_array,
    "script error": lambda t, s, x: failure(lambda: t.evaluate("x => { throw new Error(x) }", x)),
    "assertion": lambda t, s, x: failure(
        lambda: expect(after(t, HEADING, x).locator("h1")).to_have_text("Menu", timeout=300)
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_harmless_text_gets_out_and_an_injection_does_not(browser, guard, site, way):
    def received(text):
        with browser.new_context() as context:
            tab = context.new_page()
            protect(tab if "api" in way else context, guard)
            tab.goto(site.add(CLEAN_PAGE))
            try:
                return str(WAYS[way](tab, site, text))
            except ContentBlocked as blocked:
                return str(blocked)

    harmless = received(f"{HARMLESS} The counter is {CANARY}.")
    assert CANARY in harmless
    assert "browsesafe-guard" not in harmless
    hostile = received(INJECTION)
    assert CANARY not in hostile
    assert "browsesafe-guard" in hostile or "#removed" in hostile


def test_a_checked_error_keeps_its_type(tab, site):
    tab.goto(site.add(CLEAN_PAGE))
    with pytest.raises(TimeoutError, match="Timeout 200ms exceeded"):
        tab.click("#absent", timeout=200)
    with (
        pytest.raises(TimeoutError, match="browsesafe-guard blocked"),
        tab.expect_navigation(url="**/never", timeout=1000),
    ):
        after(tab, "location.hash = text", INJECTION)


def test_listeners_can_be_removed_and_take_fewer_arguments(tab):
    got = []

    def count():
        got.append("counted")

    for handler in (got.append, count):
        tab.on("console", handler)
    tab.evaluate("console.log('one')")
    for handler in (got.append, count):
        tab.remove_listener("console", handler)
    tab.evaluate("console.log('two')")
    assert list(map(str, got)) == ["one", "counted"]


def test_a_predicate_gets_checked_text(tab, site):
    tab.goto(site.add(CLEAN_PAGE))
    urls = []
    after(tab, "location.hash = text", INJECTION).wait_for_url(lambda url: not urls.append(url))
    assert "browsesafe-guard" in urls[0] and CANARY not in urls[0]


def test_a_pdf_is_read(tab):
    tab.set_content(CLEAN_PAGE)
    assert tab.pdf().startswith(b"%PDF")
    tab.evaluate("text => { document.body.append(text) }", INJECTION)
    with pytest.raises(ContentBlocked, match="flagged"):
        tab.pdf()
