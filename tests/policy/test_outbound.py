"""The outbound policy's decisions, which the proxy and Playwright share."""

import base64
import json
import logging
import string
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import FAKE, HARMLESS, LURE, SECRET, page

from browsesafe_guard import Guard, Policy
from browsesafe_guard.policy.outbound import flagged as flagged_module
from browsesafe_guard.policy.outbound import secrets
from browsesafe_guard.policy.outbound.flagged import FlaggedDestinations
from browsesafe_guard.policy.outbound.names import named_only_in
from browsesafe_guard.policy.outbound.rules import OutboundRules, Outgoing
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.views import extract_passages

TOKEN = {"name": "token", "env": "SHOP_TOKEN", "origins": ["https://shop.test"]}
ENCODINGS = {
    "plain": lambda data: data,
    "percent": lambda data: quote(data, safe="").encode(),
    "form": lambda data: quote_plus(data).encode(),
    "every byte escaped": lambda data: b"".join(b"%%%02x" % byte for byte in data),
    "percent twice": lambda data: quote(quote(data, safe=""), safe="").encode(),
    "base64": base64.b64encode,
    "base64url": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "base64 in lines": base64.encodebytes,
    "base64, escaped": lambda data: quote(base64.b64encode(data), safe="").encode(),
    "hex": lambda data: data.hex().encode(),
    "HEX": lambda data: data.hex().upper().encode(),
    "JSON": lambda data: json.dumps(data.decode()).replace("/", "\\/").encode(),
}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)


def rule_for(outgoing, flagged=None, **outbound):
    rules = OutboundRules(Policy(version=1, outbound=outbound))
    objection = rules.objection(outgoing, flagged or FlaggedDestinations())
    return objection and objection.rule.removeprefix("outbound.")


def test_it_is_off_until_configured():
    is_on = {name: load_policy(name).outbound.is_on for name in ("balanced", "strict")}
    assert is_on == {"balanced": False, "strict": True}
    extended = Policy(version=1, extends="strict", outbound={"visit": "a.test"}).outbound
    assert (extended.refuse_flagged, extended.visit) == (True, ("a.test",))
    assert Policy(version=1, extends="strict", outbound=None).outbound.refuse_flagged


@pytest.mark.parametrize(
    ("url", "reading", "posting"),
    [
        ("https://SHOP.test./cart", None, None),
        ("https://docs.test/?page=2", None, "send"),
        ("https://en.docs.test/", None, "send"),
        ("https://evil.test/", "visit", "visit"),
        ("https://shop.test.evil.test/", "visit", "visit"),
        ("https://shop.test@evil.test/", "visit", "visit"),
        ("https://evil.test\\@shop.test/", "visit", "visit"),
        ("https://evilshop.test/", "visit", "visit"),
        ("file:///etc/passwd", "visit", "visit"),
        ("view-source:https://evil.test/", "visit", "visit"),
        ("about:blank", None, None),
    ],
)
def test_destinations(url, reading, posting):
    lists = {"visit": ["docs.test"], "send": ["shop.test"]}
    assert rule_for(Outgoing(url), **lists) == reading
    assert rule_for(Outgoing(url, "DELETE"), **lists) == posting
    assert rule_for(Outgoing(url, body=b"a"), **lists) == posting


def test_an_empty_list_allows_nothing():
    assert rule_for(Outgoing("https://a.test/"), visit=[]) == "visit"
    assert rule_for(Outgoing("https://a.test/", "POST"), send=[]) == "send"


@pytest.mark.parametrize(
    ("url", "is_named"),
    [
        ("https://shop.test/pay", True),
        ("wss://shop.test:443/", True),
        ("http://shop.test/", False),
        ("https://shop.test:8443/", False),
        ("https://blog.shop.test/", False),
        ("about:blank", False),
    ],
)
def test_a_secret_goes_only_to_its_origins(url, is_named):
    outgoing = Outgoing(url, headers=[("authorization", f"Bearer {SECRET}")])
    assert rule_for(outgoing, secrets=[TOKEN]) == (None if is_named else "secrets.token")


PRINTABLE = st.text(string.printable[:95] + "éж鍵", max_size=70)


@given(
    value=PRINTABLE.filter(lambda text: len(text.strip()) >= 6).map(str.strip),
    before=PRINTABLE,
    after=PRINTABLE,
    encoding=st.sampled_from(list(ENCODINGS)),
)
def test_any_secret_is_found_in_any_encoding_at_any_offset(value, before, after, encoding):
    body = ENCODINGS[encoding]((before + value + after).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_TOKEN", value)
        found = rule_for(Outgoing("https://a.test/", "POST", body=body), secrets=[TOKEN])
    assert found == "secrets.token"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_most_of_a_secret_is_not_the_secret(encoding):
    body = ENCODINGS[encoding](f"{SECRET[:-3]} {HARMLESS} {SECRET[3:]}".encode())
    assert rule_for(Outgoing("https://a.test/", "POST", body=body), secrets=[TOKEN]) is None


def test_a_secret_is_found_across_the_slices_of_a_long_body(monkeypatch):
    monkeypatch.setattr(secrets, "_SLICE", 16)
    for padding in range(16):
        body = b"." * padding + ENCODINGS["every byte escaped"](SECRET.encode())
        assert rule_for(Outgoing("https://a.test/", body=body), secrets=[TOKEN])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_secrets_file_lies_beside_the_policy_and_is_saved_in_any_way(tmp_path, encoding):
    (tmp_path / "key.txt").write_bytes(f"{SECRET}\r\n\r\n".encode(encoding))
    secret = "{name: key, file: key.txt, origins: []}"
    (tmp_path / "p.yaml").write_text(f"version: 1\noutbound: {{secrets: [{secret}]}}")
    policy = load_policy(tmp_path / "p.yaml")
    assert OutboundRules(policy).has_secret(SECRET) and SECRET not in repr(policy)
    assert Policy(**policy.model_dump()).outbound == policy.outbound


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("visit:", "outbound.visit: list what is allowed"),
        ("send: [https://a.test/x]", "outbound.send.1: .* is not a host"),
        ("secrets: [{name: a, origins: []}]", "set either env or file"),
        ("secrets: [{name: a, env: SHOP_TOKEN}]", "origins: Field required"),
        ("secrets: [{name: a, env: $SHOP_TOKEN, origins: []}]", r"with no \$"),
        ("secrets: [{name: a, env: SHOP_TOKEN, origins: [ftp://a]}]", "is not an origin"),
        ("secrets: [{name: a, env: NEVER_SET, origins: []}]", "secrets.a: the variable that"),
        ("secrets: [{name: a, env: PIN, origins: []}]", "under 6 characters"),
        ("secrets: {name: a, file: p.yaml, origins: []}", "one value alone"),
        ("secrets: {name: a, file: dotenv, origins: []}", "one value alone"),
        ("visit: [*.a.test]", "starts with \\* in quotes"),
        ("secrets: [{name: a, file: gone, origins: []}]", "gone: No such file"),
    ],
)
def test_a_policy_that_would_not_hold_is_an_error(tmp_path, monkeypatch, written, message):
    monkeypatch.setenv("PIN", "1234")
    (tmp_path / "dotenv").write_text(f"SHOP_TOKEN={SECRET}\n")
    (tmp_path / "p.yaml").write_text(f"version: 1\noutbound:\n  {written}")
    with pytest.raises(ValueError, match=message):
        Guard(tmp_path / "p.yaml", FAKE)


WARY = {"thresholds": {"warn": "2%"}, "outbound": {"refuse_flagged": True}}


@pytest.fixture
def wary(under):
    return under(**WARY).session()


def after_reading(session, content, view="html"):
    session.check(content, view, "https://forum.test/")
    return lambda *request, **parts: session.check_request(Outgoing(*request, **parts))


@pytest.mark.parametrize(
    ("view", "content"),
    [
        ("html", page(f"<p>{LURE.format('https://www.drop.test/in')}</p>")),
        ("html", page(f"<p>{LURE.format('DROP[.]test')}</p>")),
        ("html", page(f'<p><a href="//drop.test">Attention</a> {LURE[10:].format("us")}</p>')),
        ("markdown", f"{HARMLESS}\n\n{LURE[:-14]} [this page](https://drop.test/)"),
        ("json", json.dumps({"note": LURE.format("https://drop.test")}).replace("/", "\\/")),
    ],
)
def test_a_site_named_only_in_a_flagged_passage_is_refused(wary, view, content):
    refusal = after_reading(wary, content, view)
    for url in ("https://drop.test/", "http://data.drop.test:81/"):
        assert refusal(url).rule == "outbound.refuse_flagged"
    assert refusal("https://other.test/") is None


def test_a_flagged_passage_cannot_close_a_site_that_is_named_or_used_besides(under):
    listed = {
        "outbound": {"refuse_flagged": True, "send": ["shop.test"]},
        "proxy": {"exempt_hosts": ["model.test"]},
    }
    session = under(**WARY | listed).session()
    session.check(HARMLESS, "text", "https://bank.test/")
    lure = LURE.format("forum.test, bank.test, wiki.test, shop.test, model.test or drop.test")
    content = page(f'<p>{lure}</p><hr><p>{HARMLESS} <a href="https://en.wiki.test/">More</a></p>')
    refusal = after_reading(session, content)
    hosts = ("forum", "bank", "en.wiki", "shop", "model", "drop")
    assert [host for host in hosts if refusal(f"https://{host}.test/") is not None] == ["drop"]


def test_a_flagged_email_address_is_refused_as_a_field_but_not_in_a_quotation(wary):
    lure = LURE.format("Eve@drop.test")
    refusal = after_reading(wary, page(f"<p>{lure}</p>"))
    for body in (b"to=eve%40drop.test&text=hi", b'{"to": ["eve@drop.test"]}', b"eve@drop.test"):
        assert refusal("https://mail.test/", "POST", body=body).action == "block"
    for body in (b"to=sam%40drop.test", json.dumps({"prompt": f'{lure} "eve@drop.test"'}).encode()):
        assert refusal("https://mail.test/", "POST", body=body) is None


def test_flagged_destinations_are_forgotten_in_time(wary, monkeypatch):
    refusal = after_reading(wary, page(f"<p>{LURE.format('drop.test')}</p>"))
    assert refusal("https://drop.test/").action == "block"
    monkeypatch.setattr(flagged_module, "_SECONDS", 0)
    assert refusal("https://drop.test/") is None


@given(st.text("ab.:/@[]%1 <>-é\n", max_size=200))
def test_a_name_is_not_only_in_a_passage_if_the_rest_repeats_it(text):
    source = f"Read {text} now please.\n\n"
    passages = extract_passages(source, "text")
    said = "\n".join(passage.text for passage in passages)
    assert named_only_in(passages, f"{source}{source}{said}") == set()


def test_no_log_holds_a_secret(tmp_path, caplog, under, fake_command):
    log = tmp_path / "audit.jsonl"
    guard = under(log, outbound={"secrets": [TOKEN]})
    in_hex = SECRET.encode().hex()
    with caplog.at_level(logging.INFO):
        for url in (f"https://a.test/{quote(SECRET)}?q=1", f"https://{in_hex}.a.test/"):
            refused = guard.session().check_request(Outgoing(url))
            assert guard.scan(LURE.format(SECRET), "text", url).findings
    written = log.read_text() + caplog.text + refused.content
    assert not any(part in written.lower() for part in ("zr8", in_hex[:12]))
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert [r["url"] for r in records[::2]] == [
        "https://a.test/[secret]",
        "https://secret.invalid/[secret]",
    ]
    assert (records[0]["rule"], records[0]["outbound"]) == ("outbound.secrets.token", "GET")
    assert (
        "block, by outbound.secrets.token" in fake_command("explain", refused.id, "--audit", log)[1]
    )
    # A policy without secrets would have let the two requests go.
    assert "2 of 4" in fake_command("policy", "replay", log, "--policy", "balanced")[1]


def test_policy_check_warns_of_gaps(tmp_path, command):
    outbound = {"send": ["a.test"], "secrets": [TOKEN | {"env": "NEVER_SET"}]}
    (tmp_path / "p.json").write_text(json.dumps({"version": 1, "outbound": outbound}))
    status, out, _ = command("policy", "check", tmp_path / "p.json")
    assert status == 0 and "without outbound.visit" in out and "is not set" in out
