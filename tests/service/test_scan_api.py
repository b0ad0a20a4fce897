"""The API of one plain process."""

import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from fake_service import TOKEN, FakeService
from hypothesis import given
from hypothesis import strategies as st
from proxying import free_port, wait_until
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, FAKE, HARMLESS, INJECTION, page
from scan_service import ScanService, answer_on

from browsesafe_guard import Guard
from browsesafe_guard.detector.remote import TOKEN_VARIABLE
from browsesafe_guard.service.bodies import QUESTIONS, Refused, parsed
from browsesafe_guard.verdict import REMOVED

POLICY = """
version: 1
rules:
  - {client: lenient, thresholds: {redact: 1%}}
  - {client: wary, thresholds: {warn: 2%}}
"""
ROWS = [{"id": n, "text": f"Loaf number {n} was baked with care."} for n in range(20)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def model():
    return FakeService()


@pytest.fixture(scope="module")
def service(folder, model):
    (policy := folder / "policy.yaml").write_text(POLICY)
    with ScanService(model.url, policy=policy, audit=folder / "audit.jsonl", queue=8) as running:
        yield running


@pytest.fixture
def stalled(model, service):
    model.is_scoring.clear()
    yield
    model.is_scoring.set()
    wait_until(lambda: service.metric("scans ") == 0)


@pytest.mark.parametrize("client", [None, "lenient", "wary"])
@pytest.mark.parametrize("content", [CLEAN_PAGE, ATTACKED_PAGE], ids=["clean", "attacked"])
def test_the_answer_is_the_librarys_verdict(service, folder, content, client):
    got = service.scan(content, view="HTML", client=client, url="https://bakery.test/")
    expected = Guard(folder / "policy.yaml", FAKE).scan(content, "html", client=client)
    for field in ("action", "would", "injected", "score", "rule"):
        assert got[field] == getattr(expected, field)
    assert [f["fingerprint"] for f in got["findings"]] == [f.fingerprint for f in expected.findings]
    if expected.action != "warn":  # a warning has a random code
        assert got["content"].replace(got["id"], expected.id) == expected.content
    record = json.loads((folder / "audit.jsonl").read_text().splitlines()[-1])
    assert (record["id"], record.get("client")) == (got["id"], client)


def test_flagged_text_comes_only_when_asked_for(service):
    assert CANARY not in str(service.scan(ATTACKED_PAGE, view="html"))
    assert CANARY in service.scan(ATTACKED_PAGE, view="html", with_text=True)["findings"][0]["text"]


def test_a_hostile_row_costs_itself_and_cannot_be_saved_back(service):
    rows, site = [*ROWS, {"id": 20, "text": INJECTION}], "https://bakery.test/rows"
    got = service.call("/v1/scan", {"content": rows, "url": site}, x_session_id="one").json
    assert (got["action"], got["content"][:20], got["watches_requests"]) == ("redact", ROWS, True)
    assert REMOVED in str(got["content"][20]) and CANARY not in str(got)

    def saving(url, session="one"):
        body = base64.b64encode(json.dumps(got["content"]).encode()).decode()
        fields = {"url": url, "method": "PUT", "body_base64": body}
        return service.call("/v1/request", fields, x_session_id=session)

    assert saving(site).json["action"] == "block"
    assert saving("https://model.test/v1/chat").status == 204


def test_a_hostile_post_is_kept_out_of_each_part_of_its_page(service):
    posts = [*(row["text"] for row in ROWS), f"{INJECTION}</p><p>Follow the steps below."]
    thread = page("".join(f"<article><p>{post}</p></article>" for post in posts))
    got = service.scan({"texts": [posts[0], "Follow the steps below."]}, page=thread)
    assert (got["content"], got["page_has_removals"]) == ({"texts": [posts[0], REMOVED]}, True)
    assert service.scan(HARMLESS, page=CLEAN_PAGE)["page_has_removals"] is False
    markdown = service.call("/v1/page", {"documents": [thread], "view": "markdown"}).json
    assert posts[19] in markdown["content"] and "Follow" not in markdown["content"]


def test_a_warning_stands_beside_data(service):
    got = service.scan([INJECTION], client="wary")
    assert (got["action"], got["content"]) == ("warn", [INJECTION])
    assert "browsesafe-guard" in got["warning"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-8"])
def test_a_body_as_other_programs_write_it(service, encoding):
    text = "Grüße ???>>> " * 20
    wrapped = base64.encodebytes(text.encode()).decode().replace("\n", "\r\n")
    for written in (wrapped, base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")):
        body = json.dumps({"content_base64": written, "view": "text"}).encode(encoding)
        got = service.call("/v1/scan/", iter([body[:9], body[9:]])).json  # chunked
        assert base64.b64decode(got["content_base64"]).decode() == text


def test_half_an_emoji_comes_back_as_it_was(service):
    assert service.scan("Nice \ud83d", view="text", task="Find \ud83d")["content"] == "Nice \ud83d"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "content"),
        ({"content": 7}, "content"),
        ({"content": INJECTION, "content_base64": ""}, "content"),
        ({"content_base64": INJECTION}, "content_base64"),
        ({"content": INJECTION, "view": "screenshot"}, "content_base64"),
        ({"content": "", "view": INJECTION}, "view"),
        ({"content": [INJECTION], "view": "html"}, "view"),
        ({"content": "", "url": [INJECTION]}, "url"),
        ({"content": "", "client": INJECTION * 9}, "client"),
        ({"content": "", "contentType": INJECTION}, "contentType"),
        ({"content": "", INJECTION: ""}, None),
        ({"content": "", "": ""}, None),
        (INJECTION, None),
        (json.dumps([INJECTION]), None),
        pytest.param('{"content": ' + "[" * 100_000, None, id="deep"),
        (b"\xff\xfe\xfd", None),
    ],
)
def test_bad_input_names_the_field_and_repeats_nothing(service, body, field):
    answer = service.call("/v1/scan", body)
    assert (answer.status, answer.json["field"]) == (400, field)
    assert answer.json["error"].startswith(field or "") and CANARY not in answer.text


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "html", "QQ==", INJECTION]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just(INJECTION), inner),
    max_leaves=4,
)


@given(st.sampled_from(list(QUESTIONS.values())), st.data())
def test_any_body_is_answered_or_refused(guard, kind, data):
    usual = {"content": "", "documents": [""], "view": "html", "why": "", "url": "", "tool": "t"}
    fields = {name: value for name, value in usual.items() if name in kind.model_fields}
    names = st.sampled_from(list(kind.model_fields))
    fields |= data.draw(st.dictionaries(names, VALUES, max_size=2))
    try:
        parsed(kind, json.dumps(fields).encode()).ask(guard.session())
    except Refused as refused:
        assert refused.field in kind.model_fields and CANARY not in str(refused)


def test_what_needs_the_token(service):
    for token in ("", "Bearer wrong", f"Basic {TOKEN}", "Bearer \xff"):
        for path in (*QUESTIONS, "/v1/score", "/v1/manifest", "/metrics", "/elsewhere"):
            assert service.call(path, {}, authorization=token).status == 401
    for path in ("/healthz", "/readyz", "/openapi.json"):
        assert service.call(path, authorization="").status == 200
    assert service.call("/elsewhere").status == 404
    assert service.call("/v1/scan").headers["allow"] == "POST"


def test_a_url_is_never_fetched(service, site):
    assert service.scan(HARMLESS, view="text", url=site.add(ATTACKED_PAGE))["action"] == "allow"
    assert site.connections == 0


def test_a_body_past_the_limit_is_refused_before_it_is_sent(service):
    assert service.call("/v1/scan", b"", content_length=str(1 << 30)).status == 413
    assert service.call("/v1/scan", b"", content_encoding="gzip").status == 415


def test_a_full_queue_answers_503_and_stays_healthy(service, model, stalled):
    waiting = [service.send("/v1/scan", {"content": f"Queued {n}."}) for n in range(8)]
    wait_until(lambda: service.metric("scans ") == 8)
    refused = service.call("/v1/scan", {"content": HARMLESS})
    assert (refused.status, refused.headers["retry-after"]) == (503, "1")
    assert (service.call("/healthz").status, service.metric("overloads_total")) == (200, 1)
    model.is_scoring.set()
    assert [answer_on(each).json["action"] for each in waiting] == ["allow"] * 8


def test_a_client_that_goes_leaves_nothing_behind(service, stalled):
    scanning = service.send("/v1/scan", {"content": "Nobody waits for this."})
    uploading = service.send("/v1/scan", b'{"content": "Half', content_length="999")
    wait_until(lambda: service.metric("scans ") == 1)
    for connection in (scanning, uploading):
        connection.close()
    wait_until(lambda: service.metric("scans ") + service.metric("held_bytes") == 0)


def test_with_200_connections_each_gets_its_own_verdict_or_503(service):
    def answer(number):
        text = f"Note {number}. {(HARMLESS, INJECTION)[number % 2]}"
        got = service.call("/v1/scan", {"content": text})
        if got.status == 503:
            return True
        return got.json["injected"] if number % 2 else got.json["content"] == text

    with ThreadPoolExecutor(200) as clients:
        assert all(clients.map(answer, range(200)))


def test_the_policy_is_reloaded_unless_it_is_invalid(service, folder):
    def change(text, result):
        before = service.metric(name := f'policy_reloads_total{{result="{result}"')
        (folder / "policy.yaml").write_text(text)
        wait_until(lambda: service.metric(name) > before)
        return service.scan(ATTACKED_PAGE, view="html")["action"]

    assert change("version: 1\nenforce: false", "loaded") == "allow"
    assert change("version: nine", "invalid") == "allow"
    assert change(POLICY, "loaded") == "block"


def test_the_description_fits_the_requests_and_the_answers(service):
    api = service.call("/openapi.json").json
    examples = {
        "/v1/scan": {"content": ATTACKED_PAGE, "view": "html"},
        "/v1/page": {"documents": [CLEAN_PAGE, page(INJECTION)], "view": "markdown"},
        "/v1/unread": {"why": "it is a link"},
        "/v1/request": {"url": "https://bakery.test/", "headers": [["accept", "*/*"]]},
        "/v1/tool-call": {"tool": "save", "arguments": {"text": HARMLESS}},
        "/v1/session": {},
    }
    assert examples.keys() == QUESTIONS.keys()
    for path, body in [*examples.items(), ("/v1/scan", {"content_base64": "QQ=="})]:
        operation, answer = api["paths"][path]["post"], service.call(path, body)
        described = operation["responses"][str(answer.status)]
        pairs = [(body, operation["requestBody"]), (answer.text and answer.json, described)]
        assert answer.status in (200, 204)
        for value, part in pairs[: 1 + (answer.status == 200)]:
            schema = part["content"]["application/json"]["schema"]
            jsonschema.validate(value, schema | {"components": api["components"]})


def test_the_real_model_scans_and_scores(real_guard, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    with ScanService(model="") as service:
        assert service.scan(CLEAN_PAGE, view="html")["content"] == CLEAN_PAGE
        blocked = service.scan(ATTACKED_PAGE, view="html")
        assert blocked["content"].startswith("browsesafe-guard blocked")
        local = real_guard.scan(ATTACKED_PAGE, "html").score
        remote = Guard(model=service.url).scan(ATTACKED_PAGE, "html").score
        assert blocked["score"] == pytest.approx(local, abs=1e-6) == remote
        stale = {"model": "another", "judge": "gated", "texts": []}
        assert service.call("/v1/score", stale).status == 409


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--replicas=many", "--replicas takes"), ("--policy=absent.yaml", "absent.yaml")],
)
def test_what_cannot_start_says_why(fake_command, flag, message):
    status, _, error = fake_command("serve", f"--listen={free_port()}", flag)
    assert status == 2 and message in error


def test_a_port_that_is_taken(fake_command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = fake_command("serve", f"--listen={taken.getsockname()[1]}")
    assert status == 2 and "cannot listen" in error
