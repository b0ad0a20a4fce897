import asyncio
import threading

import pytest
from playwright.async_api import Error, async_playwright
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, FAKE, HARMLESS, INJECTION, page
from test_page_records import thread
from test_sockets import TALK

from browsesafe_guard import ContentBlocked, Guard, Policy
from browsesafe_guard.playwright import aobserve, aprotect, protect
from browsesafe_guard.support.chromium import LOOPBACK_ONLY, find_chromium
from browsesafe_guard.testing import FakeDetector


@pytest.fixture
async def chromium():
    async with async_playwright() as playwright:
        options = {"executable_path": find_chromium(playwright), "args": LOOPBACK_ONLY}
        yield playwright.chromium, options


@pytest.fixture
async def context(chromium):
    browser = await chromium[0].launch(**chromium[1])
    yield await browser.new_context()
    await browser.close()


async def test_loads_and_reads_are_checked(context, guard, site):
    actions = []

    async def note(verdict):
        actions.append(verdict.action)

    protection = await aprotect(context, guard, note)
    tab = await context.new_page()
    with pytest.raises(ContentBlocked):
        await tab.goto(site.add(ATTACKED_PAGE))
    assert CANARY not in await tab.content()
    await tab.goto(site.add(CLEAN_PAGE))
    assert HARMLESS in await tab.inner_text("body")
    assert actions == ["block", "allow", "allow", "allow"]

    await tab.evaluate("text => { document.body.append(document.title = text) }", INJECTION)
    for read in (
        tab.content(),
        tab.title(),
        tab.inner_text("body"),
        tab.locator("body").text_content(),
        tab.aria_snapshot(),
        tab.evaluate("({title: document.title})"),
    ):
        with pytest.raises(ContentBlocked):
            await read
    await protection.remove()
    assert await tab.title() == INJECTION


async def test_concurrent_tabs_each_get_their_own_verdict(context, guard, site):
    await aprotect(context, guard)
    tabs = [await context.new_page() for _ in range(4)]
    urls = [site.add(CLEAN_PAGE), site.add(ATTACKED_PAGE)] * 2
    loads = (tab.goto(url) for tab, url in zip(tabs, urls, strict=True))
    results = await asyncio.gather(*loads, return_exceptions=True)
    assert [type(result).__name__ for result in results] == ["Response", "ContentBlocked"] * 2


async def test_scans_run_off_the_event_loop(context, site):
    threads = []

    class Watched(FakeDetector):
        def score(self, *args):
            threads.append(threading.current_thread())
            return super().score(*args)

    await aprotect(context, Guard(model=Watched()))
    tab = await context.new_page()
    await tab.goto(site.add(CLEAN_PAGE))
    await tab.inner_text("body")
    assert len(threads) == 2
    assert threading.current_thread() not in threads


async def test_a_persistent_context_is_protected(chromium, guard, site, tmp_path):
    context = await chromium[0].launch_persistent_context(tmp_path, **chromium[1])
    await aprotect(context, guard)
    with pytest.raises(ContentBlocked):
        await context.pages[0].goto(site.add(ATTACKED_PAGE + "<img src='/ran'>"))
    await context.close()
    assert "/ran" not in site.requested


async def test_protect_refuses_an_async_target(context):
    with pytest.raises(TypeError, match="aprotect"):
        protect(context)


async def test_events_are_checked_in_order_and_before_the_call_returns(context, guard, site):
    await aprotect(context, guard)
    tab = await context.new_page()
    got = []
    tab.on("pageerror", lambda error: got.append(error.message))
    tab.on("console", lambda message: message.type == "log" and got.append(message.text))

    async def tell(text):
        got.append(text)
        return await tab.title()

    await tab.expose_function("tell", tell)
    await tab.goto(site.add(CLEAN_PAGE))
    script = """async ([bad, good]) => {
      reportError(new Error(bad)); reportError(new Error(good));
      console.log(bad); console.log(good); return tell(bad) }"""
    assert await tab.evaluate(script, [INJECTION, HARMLESS]) == "Bakery"
    assert [text == HARMLESS for text in got] == [False, True, False, True, False]
    assert CANARY not in str(got)

    with pytest.raises(ContentBlocked):
        async with tab.expect_event("pageerror"):
            await tab.evaluate("text => reportError(new Error(text))", INJECTION)
    with pytest.raises(Error, match="browsesafe-guard blocked"):
        await tab.evaluate("text => { throw new Error(text) }", INJECTION)
    with pytest.raises(ContentBlocked):
        await (await tab.request.get(site.add(ATTACKED_PAGE))).text()


async def test_each_view_can_be_observed(context, guard):
    await aprotect(context, guard)
    tab = await context.new_page()
    for html, action in ((CLEAN_PAGE, "allow"), (ATTACKED_PAGE, "block")):
        await tab.set_content(html)
        for view in ("html", "markdown", "accessibility", "screenshot"):
            assert (await aobserve(tab, view)).action == action
    with pytest.raises(ContentBlocked):
        await tab.locator("body").screenshot()


async def test_the_outbound_policy_holds_and_a_coroutine_can_approve(
    context, guard, site, elsewhere
):
    asked = []

    async def approve(refusal):
        asked.append(refusal.method)
        return refusal.method == "typing"

    outbound = {"visit": [site.host], "send": []}
    await aprotect(context, Guard(Policy(version=1, outbound=outbound), FAKE), approve=approve)
    await context.browser.new_context()  # so that the hook must find out whose a request is
    tab, away = await context.new_page(), elsewhere.add(CLEAN_PAGE)
    await tab.goto(site.add(f'<input><img src="{away}">'))
    await tab.fill("input", "rye")
    assert await tab.input_value("input") == "rye"
    redirect = site.add("", status=302, Location=away)
    for go in (tab.goto, tab.request.get):
        with pytest.raises(ContentBlocked, match=r"outbound\.visit"):
            await go(redirect)
    assert (asked, elsewhere.received) == (["typing", "GET", "GET"], [])


async def test_posts_files_and_sockets_are_checked(context, under, site, origin, tmp_path):
    await aprotect(context, under(outbound={"visit": [site.host]}))
    tab = await context.new_page()
    await tab.goto(site.add(page(thread())))
    texts = await asyncio.gather(*[p.inner_text() for p in await tab.locator("li").all()])
    assert texts == ["(removed by browsesafe-guard)"] * 2
    cdp = await context.new_cdp_session(tab)
    assert "marzipan" not in str(await cdp.send("DOM.getDocument", {"depth": -1}))
    echo = origin.plain(origin.add([])).replace("http", "ws")
    assert "blocked by browsesafe-guard" in await tab.evaluate(TALK, [echo, "hello"])
    async with tab.expect_download() as started:
        link = "Object.assign(document.createElement('a'), {href, download: 'a.txt'}).click()"
        await tab.evaluate(f"href => {link}", site.add(INJECTION, "text/plain"))
    with pytest.raises(ContentBlocked):
        await (await started.value).save_as(tmp_path / "a.txt")
    assert not (tmp_path / "a.txt").exists()
