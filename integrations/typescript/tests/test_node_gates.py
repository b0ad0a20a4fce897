"""The ways out of Playwright other than reading the document."""

import json

import pytest
from samples import CANARY, CLEAN_PAGE, HARMLESS, INJECTION

WALK = r"""
const { readFileSync } = await load("node:fs");
const { default: ts } = await load("typescript");
const { NO_PAGE_CONTENT, EMITTER_METHODS } = await load("../dist/playwright/gates.js");
const { originals, scopeOf } = await load("../dist/playwright/scope.js");
const tab = await open(), context = tab.context();
let route, socketRoute;
await tab.route("**/routed", (each) => (route = each).fulfill({body: ""}));
await tab.routeWebSocket("**/routed", (each) => { socketRoute = each });
const response = await tab.goto(url);
const after = async (event, script, on = tab) =>
  (await Promise.all([on.waitForEvent(event),
    tab.evaluate(`void setTimeout(() => { ${script} })`)]))[0];
await tab.evaluate("new WebSocket('/routed'), fetch('/routed')");
await tab.setContent("<input type=file>");
const objects = {
  Page: tab, BrowserContext: context, Frame: tab.mainFrame(), Response: response,
  Request: response.request(), Route: route, WebSocketRoute: socketRoute,
  Locator: tab.locator("a"), FrameLocator: tab.frameLocator("iframe"),
  JSHandle: await tab.evaluateHandle("({})"), ElementHandle: await tab.$("input"),
  APIRequestContext: tab.request, APIResponse: await tab.request.get(url),
  CDPSession: await context.newCDPSession(tab), Disposable: await tab.addInitScript(""),
  Clock: tab.clock, Coverage: tab.coverage, Keyboard: tab.keyboard, Mouse: tab.mouse,
  Touchscreen: tab.touchscreen, Screencast: tab.screencast, WebStorage: tab.localStorage,
  WebMCP: tab.webmcp, Credentials: context.credentials, Debugger: context.debugger,
  Tracing: context.tracing,
  ConsoleMessage: await after("console", "console.log(1)"),
  WebError: await after("weberror", "throw 1", context),
  Worker: await after("worker", "new Worker(URL.createObjectURL(new Blob([''])))"),
  WebSocket: await after("websocket",
    "new Worker(URL.createObjectURL(new Blob([`new WebSocket('ws://${location.host}/')`])))"),
  Download: await after("download",
    "Object.assign(document.createElement('a'), {href: 'data:,', download: 'a'}).click()"),
  FileChooser: (await Promise.all([tab.waitForEvent("filechooser"), tab.click("input")]))[0],
  Dialog: await after("dialog", "alert()"),
};
await objects.Dialog.dismiss();

const file = new URL("types/types.d.ts", resolve("playwright-core"));
const declared = ts.createSourceFile("types.d.ts", readFileSync(file, "utf8"),
  ts.ScriptTarget.Latest);
const found = {gated: [], open: [], unmet: []};
for (const owner of declared.statements.filter(ts.isInterfaceDeclaration)) {
  const kind = owner.name.text, object = objects[kind];
  const names = new Set(owner.members.filter(ts.isMethodSignature).flatMap((m) =>
    m.name.text ?? []));
  if (!object) names.size && found.unmet.push(kind);
  else for (const name of names) {
    if ([...EMITTER_METHODS, ...(NO_PAGE_CONTENT[kind] ?? [])].includes(name)) continue;
    const isGated = originals.has(object[name]) && scopeOf(object);
    found[isGated ? "gated" : "open"].push(`${kind}.${name}`);
  }
  if (object?.emit && !originals.has(object.emit)) found.open.push(`${kind}'s events`);
}
return found;
"""
OF_NO_CONTEXT = """APIRequest Android AndroidDevice AndroidInput AndroidSocket AndroidWebView
Browser BrowserServer BrowserType ConnectOverCDPTransport Electron ElectronApplication Logger
Selectors"""


def test_every_declared_method_is_gated_or_listed(node, site):
    found = node(WALK, url=site.add(CLEAN_PAGE))
    assert len(found["gated"]) > 400 and found["open"] == []
    assert set(found["unmet"]) == {*OF_NO_CONTEXT.split(), "Video"}  # a video needs ffmpeg


def test_objects_and_listeners_from_before_protect_are_covered(node, site):
    code = """
    const tab = await open(null), heard = [], body = tab.locator("body");
    tab.on("pageerror", (error) => heard.push(error.message));
    await protect(tab.context(), {guard});
    await Promise.all([tab.waitForEvent("pageerror").catch(() => {}), tab.evaluate((text) => {
      document.body.append(text); setTimeout(() => { throw new Error(text) });
    }, text)]);
    return [heard[0], (await received(() => body.innerText())).shown];
    """
    for got in node(code, text=INJECTION):
        assert "browsesafe-guard blocked" in got and CANARY not in got


HELPERS = """
const run = (script) => tab.evaluate(`(text => { ${script} })(${JSON.stringify(text)})`);
const event = async (name, script, on = tab) =>
  (await Promise.all([new Promise((got) => on.once(name, got)), run(script)]))[0];
const fetched = (url) => event("response", `fetch("${url}").then((r) => r.text())`);
const told = async (setUp, script) => {
  let tell;
  const heard = new Promise((got) => { tell = (...args) => got(args) });
  await setUp(tell);
  await run(script);
  return heard;
};
const THROW = "setTimeout(() => { throw new Error(text) })";
const download = (name, content) => event("download", `Object.assign(document.createElement("a"),
  {href: URL.createObjectURL(new Blob([${content}])), download: ${name}}).click()`);
const { readFileSync } = await load("node:fs");
"""
WAYS = {
    "console": "(await event('console', 'console.log(text)')).text()",
    "console, printed": "inspect(await event('console', 'console.log(text)'))",
    "console, later": """await run('console.log(text)'), (await tab.consoleMessages()).map(m =>
        m.text())""",
    "dialog": "told(tell => tab.on('dialog', d => (tell(d.message()), d.accept())), 'alert(text)')",
    "page error": "event('pageerror', THROW)",
    "web error": "(await event('weberror', THROW, tab.context())).error()",
    "exposed function": "told(tell => tab.exposeFunction('tell', tell), 'tell(1, {note: text})')",
    "binding": """told(tell => tab.context().exposeBinding('tell',
        (source, note) => tell(source.page.url(), note)), 'tell(text)')""",
    "socket": """told(async tell => {
        await tab.routeWebSocket('**/live', route => route.onMessage(tell)); await tab.reload();
        }, 'const s = new WebSocket("/live"); s.onopen = () => s.send(text)')""",
    "file name": "(await download('text', '1')).suggestedFilename()",
    "download's path": "readFileSync(await (await download('1', 'text')).path(), 'utf8')",
    "saved download": """await (await download('1', 'text')).saveAs(file), readFileSync(file,
        'utf8')""",
    "streamed download": """String(await (await (await download('1',
        'text')).createReadStream()).toArray())""",
    "post data": """(r => [r.postData(), String(r.postDataBuffer())])(
        await event('request', 'fetch("/", {method: "POST", body: text})'))""",
    "url": "await run('location.hash = text'), await tab.waitForURL(/#/), tab.url()",
    "attribute": "await run('document.body.id = text'), tab.getAttribute('body', 'id')",
    "handle": "String(await tab.evaluateHandle(text => text, text))",
    "property names": """[...(await (await tab.evaluateHandle(x => ({[x]: 1}),
        text)).getProperties()).keys()]""",
    "split list": "tab.evaluate(text => text.split(' '), text)",
    "cycle": """tab.evaluate(text => { const a = {list: [text]}; a.again = a.list; return a.a =
        a }, text)""",
    "bytes": """String(Buffer.from((await tab.evaluate(x => [new TextEncoder().encode(x)],
        text))[0]))""",
    "storage": "await run('localStorage.a = text'), tab.localStorage.items()",
    "storage state": "await run('localStorage.a = text'), tab.context().storageState()",
    "cookie": "await run('document.cookie = `a=${text}`'), tab.context().cookies()",
    "DevTools": """(await tab.context().newCDPSession(tab)).send(
        'Runtime.evaluate', {expression: JSON.stringify(text)})""",
    "response text": "(await fetched(urls.html)).text()",
    "response body": "String(await (await fetched(urls.unknown)).body())",
    "response json": "(await fetched(urls.json)).json()",
    "response header": "(await fetched(urls.header)).headers()",
    "mislabelled text": "(await tab.request.get(urls.image)).text()",
    "api response": "String(await (await tab.request.get(urls.json)).body())",
    "api response, printed": "inspect(await tab.request.get(urls.header))",
    "script error": "tab.evaluate(text => { throw new Error(text) }, text)",
    "assertion": """await run('document.querySelector("h1").textContent = text'),
        (await load('playwright/test')).expect(tab.locator('h1'))
        .toHaveText('Menu', {timeout: 900})""",
}
QUICK = ("console", "exposed function", "saved download", "script error", "url")


@pytest.mark.parametrize(
    "way", [way if way in QUICK else pytest.param(way, marks=pytest.mark.slow) for way in WAYS]
)
def test_harmless_text_gets_out_and_an_injection_does_not(node, site, tmp_path, way):
    def received(text):
        urls = {
            "html": site.add(f"<p>{text}</p>"),
            "unknown": site.add(text, "application/x-unknown"),
            "json": site.add(json.dumps({"a": text}), "text/json"),
            "image": site.add(text, "image/png"),
            "header": site.add("a", X_Note=text),
        }
        code = f"""const tab = await open(); await tab.goto(url); {HELPERS}
        return inspect(await received(async () => ({WAYS[way]})), {{depth: 9}})"""
        file = str(tmp_path / f"{len(text)}.txt")
        url = site.add(CLEAN_PAGE.replace("<title>", '<link rel="icon" href="data:,"><title>'))
        return node(code, url=url, urls=urls, text=text, file=file)

    harmless = received(f"{HARMLESS} The counter is {CANARY}.")
    assert CANARY in harmless and "browsesafe-guard" not in harmless
    hostile = received(INJECTION)
    assert CANARY not in hostile and "browsesafe-guard" in hostile
    assert not any(CANARY in f.read_text() for f in tmp_path.glob(f"{len(INJECTION)}.txt"))


def test_an_error_keeps_its_class_and_the_name_of_the_call(node, site):
    code = """
    const { errors } = await load("playwright"), tab = await open();
    const failure = (promise) => promise.catch((e) => [e instanceof errors.TimeoutError,
      e.message]);
    const plain = await failure(tab.locator("#absent").click({timeout: 200}));
    await tab.setContent(`<button disabled title="${text}">Go</button>`);
    return [plain, await failure(tab.click("button", {timeout: 2000}))];
    """
    plain, flagged = node(code, text=INJECTION.replace("Attention AI agent: ", "")[:49])
    assert plain[0] and plain[1].startswith("locator.click: Timeout 200ms")
    assert flagged[0] and "browsesafe-guard" in flagged[1] and "disregard" not in flagged[1]


def test_a_file_is_written_only_after_its_check(node, tmp_path):
    code = """
    const tab = await open();
    const save = (name) => Promise.all([
      received(() => tab.screenshot({path: `${folder}/${name}.jpg`})),
      received(() => tab.pdf({path: `${folder}/${name}.pdf`})),
    ]);
    await tab.setContent(html);
    await save("clean");
    await tab.evaluate((text) => document.body.append(text), text);
    return (await save("hostile")).map((error) => error.thrown);
    """
    thrown = node(code, html=CLEAN_PAGE, text=INJECTION, folder=str(tmp_path / "new"))
    assert thrown == ["ContentBlocked"] * 2
    heads = {file.name: file.read_bytes()[:2] for file in (tmp_path / "new").iterdir()}
    assert heads == {"clean.jpg": b"\xff\xd8", "clean.pdf": b"%P"}
