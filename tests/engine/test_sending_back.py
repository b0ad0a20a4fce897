"""A mark on its way back to where it came from, and the arguments of tools."""

import base64
import gzip
import json
from urllib.parse import quote_plus

import pytest
from samples import SECRET
from threads import Listening, thread

from browsesafe_guard import Guard, Outgoing, Policy

URL = "https://wiki.test/page"


def reader(kind="sure", url=URL, tool=None, **keys):
    session = Guard(Policy(version=1, **keys), Listening()).session()
    assert not session.watches_requests
    page = thread(kind, "fine", "fine", "fine")
    return session, session.for_tool(tool).check(page, "html", url).content


def post_to(url, body, *headers):
    return Outgoing(url, "POST", headers, body if isinstance(body, bytes) else body.encode())


@pytest.mark.parametrize("kind", ["sure", "warn"])
@pytest.mark.parametrize(
    "encode",
    [
        str,
        quote_plus,
        lambda text: json.dumps({"body": text}),
        lambda text: json.dumps({"content": base64.b64encode(text.encode()).decode()}),
        lambda text: text.encode("utf-16"),
    ],
    ids=["plain", "form", "json", "base64", "utf-16"],
)
def test_a_mark_may_not_go_back(kind, encode):
    session, read = reader(kind)
    outgoing = post_to(URL, encode(read))
    assert session.watches_requests and session.needs_body(outgoing)
    verdict = session.check_request(outgoing)
    assert (verdict.action, verdict.rule) == ("block", "on_mark")
    assert "Nothing was sent" in verdict.content
    assert session.check_request(post_to(URL, encode(thread("fine")))) is None
    assert session.check_request(post_to(URL, verdict.content)) is None


def test_where_a_mark_may_go():
    session, read = reader()
    refused = [
        post_to("https://api.wiki.test/v1/pages", read),
        post_to(URL, gzip.compress(read.encode()), ("Content-Encoding", "gzip")),
        Outgoing("wss://wiki.test/live", "message", body=read.encode()),
        Outgoing(URL, "typing", body=read.encode()),
    ]
    passed = [
        post_to("https://notes.test/", read),
        post_to("https://wiki.test:8443/", read),
        Outgoing(f"{URL}?q={quote_plus(read)}"),
        Outgoing(URL, "PUT", unread="it is a stream"),
    ]
    assert [session.check_request(each).action for each in refused] == ["block"] * len(refused)
    assert [session.check_request(each) for each in passed] == [None] * len(passed)
    assert not session.needs_body(post_to(URL, "", ("Content-Length", str(1 << 30))))
    assert Guard(model=Listening()).session().check_request(refused[0]) is None


@pytest.mark.parametrize(
    "request_of",
    [
        lambda text: {"model": "m", "messages": [{"role": "tool", "content": text}]},
        lambda text: {"messages": [{"role": "user", "content": [{"text": text}]}]},
        lambda text: {"model": "m", "input": text},
        lambda text: {"contents": [{"parts": [{"text": text}]}]},
    ],
    ids=["chat", "converse", "responses", "gemini"],
)
def test_a_mark_passes_to_a_model_even_one_that_has_sent_a_mark(request_of):
    session, read = reader(url="https://llm.test/v1")
    assert (
        session.check_request(post_to("https://llm.test/v1", json.dumps(request_of(read)))) is None
    )


@pytest.mark.parametrize(
    "keys", [{"on_mark": "allow"}, {"rules": [{"host": "wiki.test", "on_mark": "allow"}]}]
)
def test_the_policy_can_let_marks_go_back(keys):
    session, read = reader(**keys)
    assert session.check_request(post_to(URL, read)) is None


def call(session, tool, url="", **arguments):
    outgoing = Outgoing(url, "call", body=json.dumps(arguments).encode())
    verdict = session.for_tool(tool).check_request(outgoing)
    return None if verdict is None else verdict.rule


def test_a_mark_from_one_tool_may_not_go_to_another():
    session, read = reader(url=None, tool="get_issue", rules=[{"tool": "say", "on_mark": "allow"}])
    assert call(session, "update_issue", body=read) == "on_mark"
    assert call(session, "update_issue", model="m", input=read) == "on_mark"
    assert call(session, "say", text=read) is None
    assert session.check_request(post_to(URL, read)) is None


def test_the_outbound_policy_holds_for_the_arguments_of_tools(under, token):
    outbound = {
        "visit": ["shop.test", "docs.test"],
        "send": [],
        "secrets": [token | {"tools": "log_in"}],
    }
    session = under(outbound=outbound).session()
    assert call(session, "search", query="bread") is None
    assert call(session, "fetch", "https://docs.test/", max_length=5000) is None
    assert call(session, "fetch", "https://evil.test/") == "outbound.visit"
    assert call(session, "fetch", "https://shop.test/", key=SECRET) is None
    assert call(session, "log_in", password=SECRET) is None
    for tool, url in (
        ("search", ""),
        ("fetch", "https://docs.test/"),
        ("log_in", "https://docs.test"),
    ):
        assert call(session, tool, url, key=SECRET) == "outbound.secrets.token"
