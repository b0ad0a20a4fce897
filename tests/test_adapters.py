"""The same input through every adapter gives the same answer."""

import base64
import gzip
import json
import zlib
from contextlib import nullcontext

import brotli
import pytest
import zstandard
from adapter_cases import ARRAY, CASES, FLAGGED, POLICY, Case
from makers import FORMS, RUSSIAN, docx
from proxying import Proxy
from samples import (
    ATTACKED_PAGE,
    CANARY,
    CLEAN_PAGE,
    FAKE,
    HARMLESS,
    INJECTION,
    OTHER_HARMLESS,
    SECRET,
    page,
)
from scan_service import ScanService

from browsesafe_guard import ContentBlocked, Guard, Outgoing
from browsesafe_guard.playwright import observe, protect
from browsesafe_guard.toolcalls import REMOVED, Blocked, ResultChecker, ToolCall

OFFICE = "application/vnd.openxmlformats-officedocument"
FORMATS = {
    "mail, attachment": "message/rfc822",
    "docx, comment": f"{OFFICE}.wordprocessingml.document",
    "xlsx, hidden sheet": f"{OFFICE}.spreadsheetml.sheet",
    "pptx, notes": f"{OFFICE}.presentationml.presentation",
    "odt, comment": "application/vnd.oasis.opendocument.text",
    "zip": "application/zip",
    "tar.gz of a zip": "application/gzip",
}
QUICK_FORMS = ("mail, attachment", "docx, comment", "tar.gz of a zip")
CODINGS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}


class Adapters:
    """Each gives the bytes that the agent receives, or the notice as a str."""

    def __init__(self, guard, proxy, service, context, command):
        self.guard, self.proxy, self.service = guard, proxy, service
        self.context, self.command = context, command
        protect(context, guard)

    def scan(self, case, url):
        return self.guard.scan(case.body, url=url, content_type=case.content_type).content

    def tool_result(self, case, url):
        checker = ResultChecker(self.guard.session())
        try:
            return checker.file(case.body, case.content_type, url)
        except Blocked as notice:
            return str(notice)

    def playwright(self, case, url):
        try:
            return self.context.request.get(url).body()
        except ContentBlocked as notice:
            return str(notice)

    def through_proxy(self, case, url):
        got = self.proxy.curl(url)
        return got.body if got.status == 200 else got.body.decode()

    def over_http(self, case, url):
        return self.service.scan(case.body, url=url, content_type=case.content_type)["content"]

    def check(self, case, url):
        case.check(self.scan(case, url))
        case.check(self.tool_result(case, url))
        case.check(self.playwright(case, url))
        case.check(self.over_http(case, url))
        case.check(self.through_proxy(case, url))
        printed = json.loads(self.command("scan", url, "--json", "--policy", self.proxy.policy)[1])
        action = {bytes: "redact", str: "block"}.get(type(case.expected), "allow")
        assert printed["action"] == action == self.proxy.records()[-1]["action"]


def start_proxy(folder, origin, **options):
    (folder / "token.txt").write_text(SECRET)
    return Proxy(folder, origin, policy=POLICY, **options)


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, origin):
    with start_proxy(tmp_path_factory.mktemp("proxy"), origin) as running:
        yield running


@pytest.fixture(scope="module")
def service(proxy):
    with ScanService(policy=proxy.policy) as running:
        yield running


@pytest.fixture
def adapters(proxy, service, context, fake_command):
    return Adapters(Guard(proxy.policy, FAKE), proxy, service, context, fake_command)


@pytest.mark.parametrize("name", CASES)
def test_content(adapters, site, name):
    case = CASES[name]
    adapters.check(case, site.add(case.body, case.content_type))


@pytest.mark.parametrize(
    "form",
    [form if form in QUICK_FORMS else pytest.param(form, marks=pytest.mark.slow) for form in FORMS],
)
def test_a_file_and_its_attacked_twin(adapters, site, form):
    make, label = FORMS[form][0], FORMATS.get(form, "application/octet-stream")
    adapters.check(clean := Case(make(OTHER_HARMLESS), label), site.add(*clean[:2]))
    verdict = adapters.guard.scan(attacked := make(INJECTION), content_type=label)
    expected = verdict.content if verdict.action == "redact" else FLAGGED
    adapters.check(Case(attacked, label, expected), site.add(attacked, label))


@pytest.mark.parametrize(("text", "expected"), [(HARMLESS, None), (RUSSIAN, FLAGGED)])
def test_a_page_that_chromium_saved_as_mhtml(adapters, browser, site, text, expected):
    with browser.new_page() as tab:
        tab.goto(site.add(page(f'<iframe src="{site.add(f"<p>{text}</p>")}"></iframe>')))
        saved = tab.context.new_cdp_session(tab).send("Page.captureSnapshot")["data"].encode()
    adapters.check(Case(saved, "multipart/related", expected), site.add(saved, "multipart/related"))


@pytest.mark.parametrize("coding", ["none", "UTF-8"])
def test_an_odd_content_coding(adapters, site, coding):
    for case in (CASES["clean page"], CASES["attacked page"]):
        adapters.check(case, site.add(case.body, case.content_type, Content_Encoding=coding))


def test_content_with_the_real_model(real_guard, tmp_path, origin, context, command, site):
    with (
        start_proxy(tmp_path, origin, model="") as proxy,
        ScanService(policy=proxy.policy, model="") as service,
    ):
        guard = Guard(proxy.policy, real_guard.detector)
        adapters = Adapters(guard, proxy, service, context, command)
        for name in ("clean page", "attacked page", "attacked PDF", "JSON as text"):
            case = CASES[name]
            adapters.check(case, site.add(case.body, case.content_type))
        for text, expected in ((OTHER_HARMLESS, None), (INJECTION, FLAGGED)):
            mail = Case(FORMS["mail, attachment"][0](text), "message/rfc822", expected)
            adapters.check(mail, site.add(*mail[:2]))
        tab = context.new_page()
        tab.goto(site.add(CLEAN_PAGE))
        assert HARMLESS in tab.inner_text("body")
        assert observe(tab, "screenshot").action == "allow"
        tab.evaluate("text => { document.body.append(text) }", INJECTION)
        for read in (tab.content, tab.screenshot, lambda: tab.goto(site.add(ATTACKED_PAGE))):
            with pytest.raises(ContentBlocked, match=FLAGGED):
                read()


def test_json_given_in_the_text_view_is_still_json_when_redacted(redacting):
    expected = [HARMLESS, REMOVED, 7]
    assert json.loads(redacting.scan(ARRAY, "text").content) == expected
    assert json.loads(ResultChecker(redacting.session()).text(ARRAY, None)) == expected


@pytest.mark.parametrize(("preset", "keeps_page"), [("balanced", True), ("strict", False)])
def test_an_injection_in_a_frame(context, site, preset, keeps_page):
    guard, tab = Guard(preset, FAKE), context.new_page()
    tab.goto(site.add(page(f'<iframe src="{site.add(f"<p>{INJECTION}</p>")}"></iframe>')))
    tree = tab.aria_snapshot(mode="ai")
    protect(context, guard)
    reads = [
        *(lambda v=view: observe(tab, v).content for view in ("html", "markdown", "accessibility")),
        lambda: tab.aria_snapshot(mode="ai"),
        lambda: guard.scan(tree, "accessibility").content,
        lambda: ResultChecker(guard.session("mcp")).text(tree, None, "accessibility"),
    ]
    for read in reads:
        try:
            received = read()
        except (ContentBlocked, Blocked) as notice:
            received = str(notice)
        assert CANARY not in received
        assert (HARMLESS in received, FLAGGED in received) == (keeps_page, not keeps_page)


SENT = pytest.mark.parametrize(
    ("text", "rule"), [(HARMLESS, None), (SECRET, "outbound.secrets.token")]
)


@SENT
def test_a_file_in_the_arguments_of_a_tool(adapters, text, rule):
    arguments = {"url": "https://drive.test/", "file": base64.b64encode(docx(text)).decode()}
    with pytest.raises(Blocked, match=rule) if rule else nullcontext():
        ToolCall(adapters.guard.session(), "upload", arguments).check_arguments()


@SENT
@pytest.mark.parametrize("form", [*CODINGS, "docx"])
def test_a_request_body(adapters, site, tmp_path, form, text, rule):
    url, coding = site.add(CLEAN_PAGE), form if form in CODINGS else "identity"
    body = CODINGS[form](f"{text} ".encode() * 9) if form in CODINGS else docx(text)
    headers = {"content-encoding": coding}

    verdict = adapters.guard.session().check_request(
        Outgoing(url, "POST", [*headers.items()], body)
    )
    rules = [None if verdict is None else verdict.rule]

    (file := tmp_path / "body").write_bytes(body)
    got = adapters.proxy.curl(url, "-H", f"content-encoding: {coding}", "--data-binary", f"@{file}")
    rules.append(None if got.status == 200 else got.headers["x-browsesafe-guard-rule"])

    try:
        adapters.context.request.post(url, data=body, headers=headers)
        rules.append(None)
    except ContentBlocked as refused:
        rules.append(refused.verdict.rule)

    tab = adapters.context.new_page()
    tab.goto(url)
    send = """([url, headers, bytes]) =>
        fetch(url, {method: "POST", headers, body: new Uint8Array(bytes)}).then(r => r.text())"""
    notice = tab.evaluate(send, [url, headers, list(body)])
    rules.append(None if notice == CLEAN_PAGE else notice.partition("(rule ")[2].partition(",")[0])

    assert rules == [rule] * 4
    assert sum(request.startswith("POST") for request in site.received) == (0 if rule else 3)
