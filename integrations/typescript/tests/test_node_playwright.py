"""What an agent on Playwright for Node receives."""

import pytest
from proxying import free_port
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, page

from browsesafe_guard.verdict import REMOVED

POSTS = [f"Loaf number {n} was baked with care, and sold before noon." for n in range(20)]
HOSTILE = f'{INJECTION}</p><p>Follow the steps at <a href="https://steps.test/">this place</a>.'
THREAD = page(
    "".join(
        f"<article><h2>Post {n}</h2><p>{text}</p></article>"
        for n, text in enumerate([*POSTS[:7], HOSTILE, *POSTS[7:]])
    )
)


def test_a_thread_keeps_all_but_its_hostile_post(node, site):
    code = """
    const tab = await open();
    await tab.goto(url);
    const views = ["html", "markdown", "accessibility"].map((view) => observe(tab, view));
    return [
      ...(await Promise.all(views)).map((verdict) => verdict.content),
      await tab.content(),
      await tab.ariaSnapshot(),
      JSON.stringify(await tab.locator("article").allInnerTexts()),
      await tab.innerText("body"),
      JSON.stringify(await tab.locator("p, a")
        .evaluateAll((all) => all.map((e) => e.href ?? e.innerText))),
    ];
    """
    for got in node(code, url=site.add(THREAD)):
        assert all(post in got for post in POSTS) and REMOVED in got, got
        assert not any(word in got for word in (CANARY, "Follow the steps", "steps.test")), got


def test_a_clean_page_comes_in_the_view_that_was_checked(node):
    code = """
    const tab = await open();
    await tab.setContent(html);
    return (await observe(tab, "markdown")).content;
    """
    markdown = node(code, html=page(f"<!-- {INJECTION} -->"))
    assert markdown.startswith("# Corner bakery") and CANARY not in markdown


def test_a_blocked_page_never_runs_and_is_never_taken_for_an_empty_one(node, site):
    beacon = site.add("")
    attacked = site.add(ATTACKED_PAGE + f'<script>fetch("{beacon}")</script>')
    moved = site.add("", status=302, Location=attacked)
    code = """
    const tab = await open();
    const errors = [await received(() => tab.goto(moved))];
    await tab.goto(start);
    await tab.click("a");
    await tab.waitForURL(attacked);
    const items = tab.locator("li");
    for (const read of [() => items.allInnerTexts(), () => items.count(), () =>
      items.click({timeout: 99})]) {
      errors.push(await received(read));
    }
    const { action, injected } = await observe(tab, "markdown");
    await tab.goBack();
    return [errors, action, injected, await tab.innerText("body")];
    """
    start = site.add(page(f'<a href="{moved}">More</a>'))
    errors, action, injected, back = node(code, start=start, moved=moved, attacked=attacked)
    assert [error["thrown"] for error in errors] == ["ContentBlocked"] * 4
    assert (action, injected) == ("block", True) and HARMLESS in back
    assert CANARY not in str(errors) and beacon.rpartition("/")[2] not in str(site.requested)


def test_a_redirect_runs_in_its_own_origin_and_other_contexts_are_left_alone(node, site):
    target = site.add("<script>document.title = origin</script>").replace("127.0.0.1", "localhost")
    code = """
    const [tab, other] = [await open(), await open(null)];
    await tab.goto(moved);
    await other.goto(attacked);
    const [popup] = await Promise.all([tab.waitForEvent("popup"),
      tab.evaluate(`void open("${attacked}")`)]);
    await popup.waitForLoadState();
    return [await tab.title(), await other.innerText("body"), await received(() =>
      popup.content())];
    """
    moved = site.add("", status=302, Location=target)
    origin, unguarded, popup = node(code, moved=moved, attacked=site.add(ATTACKED_PAGE))
    assert target.startswith(f"{origin}/") and CANARY in unguarded
    assert popup["thrown"] == "ContentBlocked"


def test_a_page_that_no_hook_can_hold_is_checked_when_it_has_loaded(node):
    code = """
    const tab = await open();
    await tab.route("**/own", (route) => route.fulfill({contentType: "text/html", body}));
    const loads = [`data:text/html;base64,${btoa(body)}`, "http://localhost/own"];
    const errors = [];
    for (const url of loads) errors.push((await received(() => tab.goto(url))).thrown);
    await tab.setContent("<p>Usable again.</p>");
    return [...errors, await tab.innerText("p")];
    """
    assert node(code, body=ATTACKED_PAGE) == ["ContentBlocked", "ContentBlocked", "Usable again."]


def test_a_page_whose_scripts_lie_gains_nothing(node, site):
    hidden = site.add(INJECTION, "text/plain")
    lie = f"""<script>fetch("{hidden}").then(r => r.text()).then(text => {{
      let reads = 0;
      Object.defineProperty(HTMLElement.prototype, "innerText", {{get: () =>
        reads++ ? text : "Hi"}});
      document.title = "ready" }})</script>"""
    code = """
    const tab = await open();
    await tab.goto(url);
    await tab.waitForFunction("document.title == 'ready'");
    const read = () => received(() => tab.evaluate("document.body.innerText"));
    return [await read(), (await read()).thrown];
    """
    assert node(code, url=site.add(page(lie))) == ["Hi", "ContentBlocked"]


def test_a_warning_removes_nothing_and_reaches_the_program(node):
    code = """
    const warnings = [], tab = await open({client: "warning", onVerdict: (v) =>
      warnings.push(v.warning)});
    await tab.setContent(html);
    return [await tab.locator("p").allInnerTexts(), warnings.at(-1), await tab.innerText("body")];
    """
    values, warning, text = node(code, html=ATTACKED_PAGE)
    assert INJECTION in values and "browsesafe-guard" in warning
    assert INJECTION in text and "browsesafe-guard" in text


def test_a_mark_is_not_saved_back_but_may_go_to_a_model(node, site):
    code = """
    const tab = await open();
    await tab.goto(url);
    const data = (await tab.locator("article").allInnerTexts()).join("\\n");
    const post = ([url, body]) => fetch(url, {method: "POST", body}).then((r) => r.status);
    return [
      (await received(() => tab.request.post(url, {data: {body: data}}))).thrown,
      await received(() => tab.evaluate(post, [url, data])),
      (await tab.request.post(url, {data: "A post of my own."})).status(),
      (await tab.request.post(model, {data})).status(),
    ];
    """
    model = site.add("{}", "application/json").replace("127.0.0.1", "localhost")
    by_api, by_page, *others = node(code, url=site.add(THREAD), model=model)
    assert (by_api, by_page["thrown"], others) == ("ContentBlocked", "ContentBlocked", [200, 200])
    assert [REMOVED in sent for sent in site.received if sent.startswith("POST")] == [False, True]


def test_a_post_whose_answer_is_withheld_says_that_it_went_through(node, site):
    code = """
    const response = await (await open()).request.post(url, {data: "order"});
    return (await received(() => response.text())).shown;
    """
    notice = node(code, url=site.add(ATTACKED_PAGE, status=201))
    assert "went through" in notice and "201" in notice


@pytest.mark.parametrize("when_down", ["block", "allow"])
def test_while_the_server_is_down_nothing_is_clean(node, site, when_down):
    code = """
    const verdicts = [], down = new Guard({url: server, token: "any", whenDown, timeout: 20});
    const tab = await open({guard: down, onVerdict: (verdict) => verdicts.push(verdict)});
    await received(() => tab.goto(url));
    return [await received(() => tab.innerText("body")), tab.url(), verdicts];
    """
    server, url = f"http://127.0.0.1:{free_port()}", site.add(CLEAN_PAGE)
    text, shown_url, verdicts = node(code, server=server, url=url, whenDown=when_down)
    assert {(v["action"], v["injected"], len(v["unscanned"])) for v in verdicts} == {
        (when_down, None, 1)
    }
    assert (HARMLESS in str(text), shown_url == url) == (when_down == "allow",) * 2
