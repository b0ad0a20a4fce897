"""What reaches real servers through the real proxy under an outbound policy.

The origin may be sent data, and the secret too if it is called localhost. `library` may only be
visited, and `elsewhere` is forbidden.
"""

import base64
import gzip
import json
from urllib.parse import quote

import pytest
from proxying import Proxy, RawWebSocket, wait_until
from samples import CANARY, CLEAN_PAGE, HARMLESS, INJECTION, LURE, SECRET, page
from wsproto.frame_protocol import FrameProtocol

from browsesafe_guard.verdict import REMOVED

LIMIT = 3_000_000
TALK = """async ([url, messages]) => {
    const socket = new WebSocket(url.replace('http', 'ws')), got = [];
    if (!await new Promise(r => { socket.onopen = r; socket.onerror = () => r(0) })) return;
    for (const message of messages) {
        socket.send(message);
        const answer = await new Promise(r => { socket.onmessage = r; setTimeout(r, 20000) });
        got.push(answer?.data);
    }
    return got;
}"""


@pytest.fixture(scope="module")
def running(tmp_path_factory, origin):
    folder = tmp_path_factory.mktemp("proxy")
    (folder / "token").write_text(f"{SECRET}\n")
    options = ("--set=stream_large_bodies=1k",)
    with Proxy(folder, origin, *options, by_mitmdump=True) as proxy:
        yield proxy
    printed = proxy.output.read_text() + proxy.log.read_text()
    assert "Zr8" not in printed and SECRET.encode().hex() not in printed


@pytest.fixture
def under(running, origin, library):
    def under(**changes):
        token = {"name": "token", "file": "token", "origins": [f"localhost:{origin.port}"]}
        send = [f"127.0.0.1:{origin.port}", "localhost"]
        outbound = {"visit": [library.host], "send": send, "secrets": [token]} | changes
        outbound = {key: value for key, value in outbound.items() if value is not None}
        policy = {"thresholds": {"warn": "2%"}, "limits": {"max_bytes": LIMIT}}
        running.change_policy(json.dumps({"version": 1, "outbound": outbound} | policy))
        origin.received.clear()
        return running

    return under


def rule(got):
    return got.status == 403 and got.headers["x-browsesafe-guard-rule"].removeprefix("outbound.")


def test_a_forbidden_site_gets_not_even_a_connection(under, origin, elsewhere):
    proxy, away = under(), elsewhere.add(CLEAN_PAGE)
    for url in (away, away.replace("http", "https")):
        got = proxy.curl(url)
        assert rule(got) == "visit" and b"may not visit" in got.body
    record = proxy.records()[-1]
    assert (record["id"], record["outbound"]) == (
        got.headers["x-browsesafe-guard-reference"],
        "GET",
    )
    assert rule(proxy.curl(origin.add("", status=302, location=away), "--location")) == "visit"
    assert rule(proxy.curl(origin.add(CLEAN_PAGE), "-H", "Host: other.test")) == "visit"
    assert elsewhere.connections == 0


@pytest.mark.parametrize("size", [10, 2_000_000])
def test_a_site_that_may_be_visited_gets_no_data(under, library, tmp_path, size):
    proxy, url = under(), library.add(CLEAN_PAGE)
    (tmp_path / "body").write_bytes(b"a" * size)
    for method in ("POST", "GET"):
        assert rule(proxy.curl(url, "-X", method, "--data-binary", f"@{tmp_path}/body")) == "send"
    assert library.received == [] and proxy.curl(url).body == CLEAN_PAGE.encode()


def test_a_secret_goes_only_to_its_origin(under, origin):
    proxy, url = under(), origin.add(CLEAN_PAGE)
    for suffix, *arguments in (
        (f"?k={quote(SECRET)}",),
        (f"?k={SECRET.encode().hex()}", "--http1.1"),
        ("", "--user", f"me:{SECRET}"),
        ("", "--cookie", f"k={SECRET}"),
        ("", "--data-urlencode", f"k={SECRET}"),
        ("", "--form-string", f"k={base64.b64encode(SECRET.encode()).decode()}"),
    ):
        before = len(origin.requested)
        assert rule(proxy.curl(url + suffix, *arguments)) == "secrets.token"
        assert len(origin.requested) == before
        assert proxy.curl(url.replace("127.0.0.1", "localhost") + suffix, *arguments).status == 200


@pytest.mark.parametrize("how", [(), ("--http1.1", "-H", "Transfer-Encoding: chunked")])
def test_an_upload_is_held_until_all_of_it_is_checked(under, origin, tmp_path, how):
    proxy, url = under(), origin.add(CLEAN_PAGE)

    def upload(body, *arguments, to=url):
        (tmp_path / "body").write_bytes(body)
        return proxy.curl(to, "--data-binary", f"@{tmp_path}/body", *how, *arguments)

    clean, huge = b"0123456789" * 200_000, b"." * (LIMIT + 1)
    leaking = clean + SECRET.encode()
    assert rule(upload(leaking)) == "secrets.token"
    assert rule(upload(gzip.compress(leaking), "-H", "Content-Encoding: gzip")) == "secrets.token"
    assert rule(upload(b"?", "-H", "Content-Encoding: compress")) == "secrets"
    assert rule(upload(huge)) == "secrets"
    assert origin.received == []
    assert (
        upload(clean).status == upload(huge, to=url.replace("127.0.0.1", "localhost")).status == 200
    )
    assert origin.received == [clean, huge]
    wait_until(lambda: proxy.metric("held_bytes") == 0)


def test_a_browser_sends_no_secret_over_a_websocket(under, origin, elsewhere, playwright):
    proxy, away = under(), elsewhere.add(CLEAN_PAGE)
    with proxy.browser(playwright) as browser:
        tab = browser.new_page()
        tab.goto(origin.add(page(f'<img src="{away}">')))
        got = tab.evaluate(TALK, [origin.add([]), [SECRET, HARMLESS]])
        assert json.loads(got[0])["rule"] == "outbound.secrets.token" and got[1] == HARMLESS
        assert tab.evaluate(TALK, [away, []]) is None
        assert tab.goto(away).status == 403
    assert SECRET.encode() not in origin.received and elsewhere.connections == 0


def test_a_notice_is_not_read_as_the_origins_message(under, origin, playwright):
    """Its random reference would be the context of the next message, and flag some of them."""
    proxy, url = under(), origin.add([])
    with proxy.browser(playwright) as browser:
        tab = browser.new_page()
        tab.goto(origin.add(CLEAN_PAGE))
        before = len(proxy.records())
        got = tab.evaluate(TALK, [url, [SECRET, HARMLESS] * 20])
    assert {json.loads(notice)["rule"] for notice in got[::2]} == {"outbound.secrets.token"}
    assert got[1::2] == [HARMLESS] * 20
    scanned = [r for r in proxy.records()[before:] if r["url"] == url and not r.get("outbound")]
    assert len(scanned) == 20


def test_half_a_message_does_not_ride_on_a_notice(under):
    """mitmproxy joins what an addon injects to the origin's unfinished message."""
    theirs, proxy = FrameProtocol(False, []), under(send=["127.0.0.1"])
    with RawWebSocket(
        proxy, theirs.send_data(INJECTION, fin=False) + theirs.ping(b"sent")
    ) as client:
        assert client.payload() == b"sent"
        client.socket.sendall(client.protocol.send_data(SECRET))
        assert "browsesafe-guard" in client.payload()
    assert CANARY in proxy.records()[-1]["findings"][0]["text"]


def test_no_secret_leaves_in_a_ping_or_a_reason_for_closing(under):
    with RawWebSocket(under(send=["127.0.0.1"]), b"") as client:
        ours, theirs = client.protocol, FrameProtocol(False, [])
        client.socket.sendall(
            ours.ping(b"alive") + ours.ping(SECRET.encode()) + ours.close(4000, SECRET)
        )
        wait_until(lambda: len(client.sent_to_origin) > 2 * len(REMOVED) + 20)
    theirs.receive_bytes(client.sent_to_origin)
    payloads = [frame.payload for frame in theirs.received_frames()]
    assert payloads == [b"alive", REMOVED.encode(), (4000, REMOVED)]


def test_a_flagged_destination_is_refused_for_that_client_only(under, origin, elsewhere):
    proxy = under(visit=None, send=None, secrets=None, refuse_flagged=True)
    away = elsewhere.add(CLEAN_PAGE)
    warned = proxy.curl(origin.add(page(f"<p>{LURE.format(away)}</p>")))
    assert warned.headers["x-browsesafe-guard-action"] == "warn"
    assert rule(proxy.curl(away)) == "refuse_flagged" and elsewhere.received == []
    assert proxy.curl(away, "--interface", "127.0.0.2").status == 200


def test_monitoring_records_and_refuses_nothing(under, origin):
    proxy = under(enforce=False)
    assert proxy.curl(origin.add(CLEAN_PAGE), "--data", SECRET).status == 200
    record = proxy.records()[-2]
    assert (record["action"], record["would"], record["outbound"]) == ("allow", "block", "POST")


def test_without_secrets_a_body_is_still_data_and_a_question_is_not(under, origin):
    proxy, url = under(visit=None, send=[], secrets=None), origin.add(CLEAN_PAGE)
    assert rule(proxy.curl(url, "-X", "GET", "--data", "a" * 5000)) == "send"
    assert proxy.curl(url, "--head").status == proxy.curl(url, "-X", "OPTIONS").status == 200
