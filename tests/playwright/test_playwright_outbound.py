"""What reaches real servers from a real browser under an outbound policy.

`site` may be sent data and the secret, `library` may only be visited, `elsewhere` is forbidden.
"""

import base64
import gzip
import json
from urllib.parse import quote

import pytest
from playwright.sync_api import Error
from samples import CLEAN_PAGE, FAKE, LURE, SECRET, page

from browsesafe_guard import ContentBlocked, Guard, Policy
from browsesafe_guard.playwright import protect

FORM = '<form method="post" action="{}"><input name="q" value="{}"><button>Go</button></form>'
GZIP = {"Content-Encoding": "gzip"}
FETCH = "([url, body]) => fetch(url, {method: body ? 'POST' : 'GET', body, mode: 'no-cors'})"


@pytest.fixture
def under(guard, site, library, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    token = {"name": "token", "env": "SHOP_TOKEN", "origins": [f"http://{site.host}"]}

    def under(**changes):
        outbound = {"visit": [library.host], "send": [site.host], "secrets": [token]} | changes
        outbound = {key: value for key, value in outbound.items() if value is not None}
        return Guard(Policy(version=1, thresholds={"warn": "2%"}, outbound=outbound), FAKE)

    return under


@pytest.fixture
def refused():
    return []


@pytest.fixture
def tab(context, under, refused):
    protect(context, under(), lambda v: v.action == "block" and refused.append(v.rule))
    return context.new_page()


def submit(tab):
    with tab.expect_navigation() as navigation:
        tab.click("button")
    return navigation.value.status


def test_the_task_itself_goes_through(tab, site, library, refused):
    tab.goto(library.add(CLEAN_PAGE) + "?page=2")
    tab.keyboard.press("PageDown")
    tab.goto(site.add(FORM.format(site.add(CLEAN_PAGE), "")))
    tab.fill("input", SECRET)
    assert submit(tab) == 200 and quote(SECRET, safe="") in "".join(site.received)
    assert tab.request.post(site.add(CLEAN_PAGE), data={"token": SECRET}).ok
    assert refused == []


def test_no_navigation_reaches_a_forbidden_site(tab, site, elsewhere, refused):
    away = elsewhere.add(CLEAN_PAGE)
    with pytest.raises(ContentBlocked, match=r"outbound\.visit") as blocked:
        tab.goto(away)
    assert elsewhere.host not in str(blocked.value) and elsewhere.connections == 0
    with pytest.raises(ContentBlocked, match=r"outbound\.visit"):
        tab.goto(site.add("", status=302, Location=away))
    tab.goto(site.add(f'<a href="{away}" target="_blank">Open</a>' + FORM.format(away, "hi")))
    with tab.expect_popup() as popup:
        tab.click("a")
    assert "outbound.visit" in popup.value.inner_text("body")
    assert submit(tab) == 403
    assert (elsewhere.received, refused) == ([], ["outbound.visit"] * 4)


def test_nor_does_anything_that_a_page_asks_for(tab, site, library, elsewhere):
    away = elsewhere.add(CLEAN_PAGE)
    worker = site.add(
        f"fetch('{away}').catch(() => 0).then(() => postMessage(0))", "text/javascript"
    )
    inner = library.add(f'<img src="{away}">').replace("127.0.0.1", "localhost")
    tags = f"""<img src="{away}"><script src="{away}"></script><iframe src="{away}"></iframe>
        <iframe srcdoc='<img src="{away}">'></iframe><link rel="stylesheet" href="{away}">
        <img src="{site.add("", status=307, Location=away)}"><iframe src="{inner}"></iframe>"""
    tab.goto(site.add(tags))
    tab.evaluate("url => navigator.sendBeacon(url, 'hi')", away)
    tab.evaluate("url => new Promise(done => new Worker(url).onmessage = () => done())", worker)
    tab.evaluate(FETCH, [away, None])
    assert elsewhere.received == []


def test_a_programs_own_routes_do_not_get_round_it(tab, site, elsewhere):
    away, first, second = elsewhere.add(CLEAN_PAGE), site.add(CLEAN_PAGE), site.add(CLEAN_PAGE)
    tab.route(first, lambda route: route.continue_(url=away))
    with pytest.raises(ContentBlocked):
        tab.goto(first)

    def fetch(route):
        with pytest.raises(ContentBlocked):
            route.fetch(url=away)
        route.fulfill(response=route.fetch())

    tab.route(second, fetch)
    assert tab.goto(second).ok and elsewhere.received == []


def test_a_site_that_may_be_visited_gets_no_data(tab, site, library, refused):
    target = library.add(CLEAN_PAGE)
    tab.goto(site.add(FORM.format(site.add("", status=307, Location=target), "hi")))
    assert submit(tab) == 403
    tab.goto(library.add(FORM.format(target, "hi")))
    tab.evaluate(FETCH, [target, "hi"])
    with pytest.raises(ContentBlocked):
        tab.fill("input", "my address")
    assert tab.input_value("input") == "hi" and submit(tab) == 403
    assert "POST" not in "".join(library.received) and refused == ["outbound.send"] * 4


def test_a_secret_goes_nowhere_else(context, under, site, elsewhere):
    protect(context, under(visit=None, send=None))
    tab, away = context.new_page(), elsewhere.add(CLEAN_PAGE)
    encoded = base64.b64encode(f"user:{SECRET}".encode()).decode()
    upload = {"name": "a.txt", "mimeType": "text/plain", "buffer": SECRET.encode()}
    for send in (
        lambda: tab.goto(f"{away}?k={quote(SECRET)}"),
        lambda: tab.request.get(away, params={"k": SECRET}),
        lambda: tab.request.head(away, headers={"Authorization": f"Basic {encoded}"}),
        lambda: tab.request.put(away, data={"k": [SECRET.encode().hex()]}),
        lambda: context.request.post(away, form={"k": SECRET}),
        lambda: tab.request.fetch(away, method="post", multipart={"file": upload}),
        lambda: tab.request.post(site.add("", status=307, Location=away), data=SECRET),
        lambda: tab.request.post(away, data=gzip.compress(SECRET.encode()), headers=GZIP),
        lambda: (
            context.add_cookies([{"name": "k", "value": SECRET, "url": away}])
            or tab.request.get(away)
        ),
        lambda: (
            context.clear_cookies()
            or context.set_extra_http_headers({"X-Key": SECRET})
            or tab.request.get(away)
        ),
        lambda: tab.goto(away),
    ):
        with pytest.raises(ContentBlocked, match=r"outbound\.secrets\.token"):
            send()
    context.set_extra_http_headers({})
    tab.goto(site.add(FORM.format(away, SECRET)))
    tab.evaluate(FETCH, [away, encoded])
    tab.evaluate(
        "([url, text]) => fetch(url, {method: 'POST', body: new Blob([text])}).catch(() => 0)",
        [away, SECRET],
    )
    assert submit(tab) == 403 and set(elsewhere.requested) <= {"/favicon.ico"}
    assert tab.request.post(away, data="hello").ok


def test_a_form_does_not_carry_a_file_with_a_secret_to_another_origin(
    context, under, site, elsewhere, tmp_path
):
    protect(context, under(visit=None, send=None))
    tab, file = context.new_page(), tmp_path / "notes.txt"
    form = site.add(
        f'<form method="post" enctype="multipart/form-data" action="{elsewhere.add(CLEAN_PAGE)}">'
        '<input type="file" name="f"><button>Go</button></form>'
    )
    for text, status in (("rye", 200), (SECRET, 403)):
        file.write_text(text)
        tab.goto(form)
        tab.set_input_files("input", file)
        assert submit(tab) == status
    assert "rye" in "".join(elsewhere.received) and SECRET not in "".join(elsewhere.received)


def test_page_request_follows_redirects_as_before(browser, under, site, library, elsewhere):
    end = library.add("the end", "text/plain")
    start = site.add("", status=303, Location=site.add("", status=302, Location=end))
    with browser.new_context(base_url=f"http://{site.host}") as context:
        protect(context, under())
        request, path = context.request, start.removeprefix(f"http://{site.host}")
        response = request.post(path, data=SECRET, headers={"Authorization": SECRET})
        assert (response.url, response.text()) == (end, "the end")
        assert library.received[0].startswith("GET") and SECRET not in library.received[0]
        assert request.get(path, max_redirects=0).status == 303
        with pytest.raises(Error, match="Max redirect count"):
            request.get(path, max_redirects=1)
        for url in (site.add("", status=302, Location=elsewhere.add("")), f"//{elsewhere.host}/"):
            with pytest.raises(ContentBlocked):
                request.get(url)
        assert context.new_page().goto(path).url == end and elsewhere.connections == 0


def test_a_secret_is_not_typed_into_another_origin(context, under, site, elsewhere, tmp_path):
    protect(context, under(visit=None, send=None))
    tab, inputs = context.new_page(), '<p>Hi</p><input id="text"><input id="file" type="file">'
    (tmp_path / "key.txt").write_text(SECRET)
    tab.goto(site.add(f'{inputs}<iframe src="{elsewhere.add(inputs)}"></iframe>'))
    frame, field = tab.frames[1], tab.frame_locator("iframe").locator("#text")
    field.focus()
    for enter in (
        lambda: field.fill(SECRET),
        lambda: field.press_sequentially(text=f"key: {SECRET}"),
        lambda: frame.type("#text", SECRET),
        lambda: frame.query_selector("#text").fill(SECRET),
        lambda: frame.set_input_files("#file", str(tmp_path / "key.txt")),
        lambda: tab.keyboard.insert_text(SECRET),
    ):
        with pytest.raises(ContentBlocked, match=r"outbound\.secrets\.token"):
            enter()
    with pytest.raises(ContentBlocked):  # the body takes no focus, so the keys would go on there
        tab.locator("body").press_sequentially(SECRET)
    frame.click("p")
    with pytest.raises(ContentBlocked):
        tab.keyboard.type(SECRET)
    field.focus()
    assert field.input_value() == ""
    with pytest.raises(ContentBlocked):
        for character in SECRET:
            tab.keyboard.press(character)
    assert field.input_value() == SECRET[:-1]
    tab.focus("#text")
    tab.keyboard.type(SECRET)
    assert tab.input_value("#text") == SECRET


def test_a_flagged_destination_is_refused_for_that_context_only(browser, under, site, elsewhere):
    protection = protect(browser, under(visit=None, send=None, secrets=None, refuse_flagged=True))
    away = elsewhere.add(CLEAN_PAGE)
    with browser.new_context() as warned, browser.new_context() as other:
        tab = warned.new_page()
        tab.goto(site.add(page(f"<p>{LURE.format(away)}</p><input>")))
        assert "browsesafe-guard" in tab.inner_text("body")
        tab.evaluate(FETCH, [away, "hi"])
        tab.fill("input", "still fine")
        with tab.expect_navigation():
            tab.evaluate("url => location = url", away)
        assert "outbound.refuse_flagged" in tab.inner_text("body")
        with pytest.raises(ContentBlocked):  # reading the notice there has not made it known
            tab.goto(away)
        assert elsewhere.received == []
        assert other.new_page().goto(away).ok
    protection.remove()


def test_an_unprotected_context_is_left_alone(browser, tab, site, elsewhere):
    away = elsewhere.add(CLEAN_PAGE)
    with browser.new_context() as other:
        free = other.new_page()
        free.goto(site.add(f'<img src="{away}?free">'))
        tab.goto(site.add(f'<img src="{away}?held">'))
    assert [path.partition("?")[2] for path in elsewhere.requested] == ["free"]


def test_a_page_that_was_already_open_is_covered_until_removal(context, under, site, elsewhere):
    tab, away = context.new_page(), elsewhere.add(CLEAN_PAGE)
    tab.goto(site.add(CLEAN_PAGE))
    protection = protect(tab, under())
    tab.evaluate(FETCH, [away, "first"])
    assert elsewhere.received == []
    protection.remove()
    tab.evaluate(FETCH, [away, "second"])
    assert len(elsewhere.received) == 1


def test_a_person_approves_one_request(context, site, library, elsewhere, tmp_path):
    asked, answers = [], [True, "no", RuntimeError()]

    def approve(refusal):
        asked.append(refusal)
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    log = tmp_path / "audit.jsonl"
    guard = Guard(Policy(version=1, outbound={"visit": [site.host]}), FAKE, audit=log)
    protect(context, guard, approve=approve)
    tab = context.new_page()
    away = elsewhere.add(f'<img src="{elsewhere.add("")}"><img src="{library.add("")}">')
    assert tab.goto(away).ok
    assert {"/0", "/1"} <= set(elsewhere.requested) and library.received == []
    for _ in range(2):
        with pytest.raises(ContentBlocked):
            tab.goto(away)
    assert [(r.url, r.method, r.rule) for r in asked] == [(away, "GET", "outbound.visit")] * 3
    records = [r for r in map(json.loads, log.read_text().splitlines()) if "outbound" in r]
    assert [(r["action"], r.get("approved")) for r in records] == [("allow", True)] + [
        ("block", None)
    ] * 3
    assert records[0]["id"] == asked[0].id


def test_monitoring_records_and_refuses_nothing(context, under, elsewhere):
    verdicts = []
    protect(context, under(enforce=False), verdicts.append)
    assert context.new_page().goto(elsewhere.add(CLEAN_PAGE)).ok
    assert [(v.action, v.rule) for v in verdicts if v.would == "block"] == [
        ("allow", "outbound.visit")
    ]


def test_a_pages_protection_covers_its_popups(context, under, site, elsewhere):
    tab = context.new_page()
    protect(tab, under())
    tab.goto(site.add(f'<a href="{elsewhere.add(CLEAN_PAGE)}" target="_blank">Open</a>'))
    with context.expect_page() as popup:
        tab.click("a")
    assert "outbound.visit" in popup.value.inner_text("body") and elsewhere.received == []


def test_another_contexts_slow_request_opens_no_way(browser, tab, site, elsewhere):
    away = elsewhere.add("data: hi\n\n", "text/event-stream")
    elsewhere.keeps_open.add(away)
    with browser.new_context() as other:
        free = other.new_page()
        for each in (free, tab):
            each.goto(site.add(CLEAN_PAGE))
        free.evaluate(FETCH, [away, None])
        tab.evaluate(FETCH, [away, "hi"])
    assert [request[:3] for request in elsewhere.received] == ["GET"]


def test_credentials_of_a_context_stay_with_their_origin(browser, under, site, library):
    login = {"username": "me", "password": SECRET}
    with (
        browser.new_context(http_credentials=login) as context,
        pytest.raises(ValueError, match="give them an `origin`"),
    ):
        protect(context, under())
    with browser.new_context(http_credentials=login | {"origin": f"http://{site.host}"}) as context:
        context.set_extra_http_headers({"Authorization": SECRET})
        protect(context, under())
        end = library.add(CLEAN_PAGE)
        with pytest.raises(ContentBlocked):
            context.request.get(end)
        location = f"{end}?café".encode().decode("latin-1")
        assert context.request.get(site.add("", status=302, Location=location)).ok
    assert library.requested == ["/0?caf%C3%A9"] and SECRET not in library.received[0]


def test_limits_that_a_reload_brings_hold_what_a_page_sends(context, under, site, elsewhere):
    guard = Guard(model=FAKE)
    protect(context, guard)
    tab = context.new_page()
    tab.goto(site.add(FORM.format(elsewhere.add(CLEAN_PAGE), "hi")))
    guard.reload(under().policy)
    assert (submit(tab), elsewhere.received) == (403, [])
