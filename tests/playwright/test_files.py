"""Files that Playwright hands over, and a program's own CDP sessions."""

import base64
import json

import pytest
from playwright.sync_api import Error
from proxying import wait_until
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, FAKE, HARMLESS, INJECTION, page, pdf

from browsesafe_guard import ContentBlocked, Guard, Policy
from browsesafe_guard.playwright import protect


def download(tab, site, body, name):
    url = site.add(body, "text/plain", Content_Disposition=f"attachment; filename={name}")
    tab.goto(site.add(page(f'<a href="{url}">Report</a>')))
    with tab.expect_download() as started:
        tab.click("a")
    return started.value


@pytest.mark.parametrize(("name", "make"), [("a.txt", str.encode), ("a.pdf", pdf)])
def test_a_download_is_handed_over_only_if_it_is_clean(tab, site, tmp_path, name, make):
    saved = tmp_path / "new" / name
    clean = download(tab, site, make(HARMLESS), name)
    clean.save_as(saved)
    assert saved.read_bytes() == clean.path().read_bytes() == make(HARMLESS)
    hostile = download(tab, site, make(INJECTION), name)
    for hand_over in (lambda: hostile.save_as(saved), hostile.path):
        with pytest.raises(ContentBlocked, match="flagged"):
            hand_over()
    assert saved.read_bytes() == make(HARMLESS)


@pytest.mark.slow
def test_a_blocked_download_leaves_the_disk(context, guard, site):
    hostile = download(context.new_page(), site, INJECTION, "a.txt")
    path = hostile.path()
    protect(context, guard)
    with pytest.raises(ContentBlocked):
        hostile.path()
    assert not path.exists()


def test_a_download_loses_only_its_hostile_row(tab, site, tmp_path):
    rows = ["id,note", *(f"{n},Loaf number {n} was baked with care." for n in range(20))]
    table = download(tab, site, "\n".join([*rows, f'20,"{INJECTION}"']), "a.csv")
    table.save_as(tmp_path / "a.csv")
    for file in (tmp_path / "a.csv", table.path()):
        *kept, last = file.read_text().splitlines()
        assert kept == rows and "removed by browsesafe-guard" in last and CANARY not in last


@pytest.mark.slow
def test_a_download_past_the_limit_is_refused_or_passed_whole(context, site):
    guard = Guard(Policy(version=1, limits={"max_bytes": 2000}), FAKE)
    protect(context, guard)
    tab, body = context.new_page(), HARMLESS * 100
    with pytest.raises(ContentBlocked, match="max_bytes"):
        download(tab, site, body, "a.txt").path()
    guard.reload(Policy(version=1, limits={"max_bytes": 2000}, on_unscanned="allow"))
    assert download(tab, site, body, "a.txt").path().read_text() == body


SAVERS = {
    "a.jpg": lambda tab, path: tab.screenshot(path=path),
    "a.png": lambda tab, path: tab.locator("body").screenshot(path=str(path)),
    "a.pdf": lambda tab, path: tab.pdf(path=path),
    "a.json": lambda tab, path: tab.context.storage_state(path=path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_blocked_file_is_never_written(tab, site, tmp_path, name):
    path = tmp_path / "new" / name
    tab.goto(site.add(CLEAN_PAGE))
    value = SAVERS[name](tab, path)
    clean = path.read_bytes()
    assert value == (json.loads(clean) if name == "a.json" else clean)
    assert clean.startswith(b"\xff\xd8") == (name == "a.jpg")
    tab.evaluate("text => { document.body.append(localStorage.note = text) }", INJECTION)
    with pytest.raises(ContentBlocked):
        SAVERS[name](tab, path)
    assert path.read_bytes() == clean


@pytest.mark.slow
def test_a_saved_screenshot_is_the_redacted_one(context, redacting, tmp_path):
    tab = context.new_page()
    tab.set_content(ATTACKED_PAGE)
    plain = tab.screenshot()
    protect(context, redacting)
    assert plain != tab.screenshot(path=tmp_path / "a.png") == (tmp_path / "a.png").read_bytes()


@pytest.mark.slow
def test_a_performance_trace_is_checked_before_it_is_saved(browser, tab, guard, tmp_path):
    def trace(text, path):
        browser.start_tracing(page=tab, path=path, categories=["blink.user_timing"])
        tab.evaluate("text => { performance.mark(text) }", text)
        try:
            return browser.stop_tracing()
        except ContentBlocked:
            return b""

    protection = protect(browser, guard)
    try:
        clean, hostile = trace(HARMLESS, tmp_path / "a"), trace(INJECTION, tmp_path / "b")
    finally:
        protection.remove()
    assert HARMLESS.encode() in clean == (tmp_path / "a").read_bytes()
    assert CANARY.encode() not in hostile
    assert hostile == ((tmp_path / "b").read_bytes() if (tmp_path / "b").exists() else b"")


COMMANDS = {
    "Runtime.evaluate": {"expression": "document.body.innerText"},
    "DOM.getDocument": {"depth": -1},
    "Accessibility.getFullAXTree": {},
    "Page.captureSnapshot": {},
    "Page.captureScreenshot": {},
    "Page.printToPDF": {},
}


@pytest.mark.slow
def test_a_cdp_session_gives_no_injection(context, guard, site):
    tab, sibling = context.new_page(), context.new_page()
    cdp = context.new_cdp_session(tab)
    tab.goto(site.add(CLEAN_PAGE))
    protect(tab, guard)
    for method, parameters in COMMANDS.items():
        reply = cdp.send(method, parameters)
        assert "browsesafe-guard" not in str(reply)
    assert base64.b64decode(reply["data"]).startswith(b"%PDF")
    for each in (tab, sibling):
        each.evaluate("text => { document.body.append(text) }", INJECTION)
    for method, parameters in COMMANDS.items():
        try:
            reply = str(cdp.send(method, parameters))
        except ContentBlocked as blocked:
            reply = str(blocked)
        assert "browsesafe-guard" in reply and CANARY not in reply, method
    free = context.new_cdp_session(sibling)
    assert CANARY in str(free.send("Runtime.evaluate", COMMANDS["Runtime.evaluate"]))


@pytest.mark.slow
def test_nor_do_its_events_or_a_session_on_the_browser(browser, tab, site):
    cdp, heard = tab.context.new_cdp_session(tab), []
    cdp.on("Runtime.consoleAPICalled", heard.append)
    cdp.send("Runtime.enable")
    tab.evaluate(
        "texts => texts.forEach(t => console.log(document.title = t))", [HARMLESS, INJECTION]
    )
    wait_until(lambda: len(heard) == 2, pause=lambda: tab.wait_for_timeout(20))
    assert HARMLESS in str(heard[0]) and "browsesafe-guard" in str(heard[1])
    try:
        heard.append(browser.new_browser_cdp_session().send("Target.getTargets"))
    except Error as blocked:
        heard.append(blocked)
    assert CANARY not in str(heard) and "browsesafe-guard" in str(heard[2])


def test_a_cdp_session_does_not_give_the_text_of_a_blocked_page(tab, site):
    cdp, url = tab.context.new_cdp_session(tab), site.add(ATTACKED_PAGE)
    with pytest.raises(ContentBlocked):
        tab.goto(url)
    script = {"expression": f"fetch('{url}').then(r => r.text())", "awaitPromise": True}
    with pytest.raises(ContentBlocked):
        cdp.send("Runtime.evaluate", script)
