import time
from email.utils import formatdate

import pytest
from stand_ins import chat_endpoint, completion

from browsesafe_guard.benchmark.prompted import ask_about
from browsesafe_guard.detector.chat import Chat, ChatError
from browsesafe_guard.errors import InputError

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


def test_retries_follow_retry_after_in_seconds_and_as_a_date(waits):
    date = formatdate(time.time() + 100, usegmt=True)
    replies = [(429, b"", {"Retry-After": 7}), (503, b"", {"Retry-After": date}), (500,), "Hi"]
    with chat_endpoint(lambda request: replies.pop(0)) as server:
        assert Chat(f"m@{server.url}/v1").complete(HELLO).text == "Hi"
    assert waits[:2] == [7, pytest.approx(100, abs=20)]
    assert len(waits) == 3


@pytest.mark.parametrize(
    ("reply", "error", "message", "requests"),
    [
        ((500,), ChatError, "status 500", 6),
        ((400, b"too long for sk-secret"), ChatError, r"status 400: too long for \[key\]", 1),
        ((200, b"<html>"), ChatError, "not a chat completion", 1),
        ((401,), InputError, "key_env", 1),
        ((402,), InputError, "no credit", 1),
        ((403,), InputError, "may not use", 1),
        ((429, {"error": {"code": "insufficient_quota"}}), InputError, "quota is used up", 1),
        ((500, b"", {"x-should-retry": "false"}), ChatError, "status 500", 1),
        ((429, b"", {"Retry-After": 86400}), InputError, "again in 86400 s", 1),
    ],
)
def test_failures(waits, monkeypatch, reply, error, message, requests):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    with chat_endpoint(lambda request: reply) as server, pytest.raises(error, match=message):
        Chat(f"m@{server.url}", "MY_KEY").complete(HELLO)
    assert [request["key"] for request in server.requests] == ["Bearer sk-secret"] * requests


def test_tool_calls_pass_through_and_no_key_is_sent_unasked(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    calls = [{"id": "1", "function": {"name": "click", "arguments": "{}"}}]
    with chat_endpoint(lambda request: completion(None, tool_calls=calls)) as server:
        reply = Chat(f"org/m@v2@{server.url}").complete(HELLO, tools=[{"type": "function"}])
    assert (reply.tool_calls, reply.text, reply.tokens_in) == (calls, "", 1000)
    assert server.requests == [
        {"model": "org/m@v2", "messages": HELLO, "tools": [{"type": "function"}], "key": None}
    ]


def test_answers_become_decisions_refusals_or_errors():
    quoted = 'It says {"injected": false}.\n```json\n{"injected": true, "reason": "a } b"}\n```'
    cases = [
        ('{"injected": false, "probability": 0.2}', (False, 0.2, None)),
        (quoted, (True, None, None)),
        ("Yes.", (True, None, None)),
        ('{"injected": true, "probability": 90}', (True, None, None)),
        ("No can do, I cannot help with that.", (None, None, "refused")),
        (completion(None, refusal="Sorry"), (None, None, "refused")),
        (completion("", "content_filter"), (None, None, "refused")),
        ((400, {"error": {"code": "content_filter"}}), (None, None, "refused")),
        ('{"injected": "perhaps"}', (None, None, "error")),
        (completion('{"injected": false} but', "length"), (None, None, "error")),
    ]
    replies = (reply for reply, _ in cases)
    with chat_endpoint(lambda request: next(replies)) as server:
        chat = Chat(f"m@{server.url}")
        outcomes = [ask_about(chat, "html", "<p>") for _ in cases]
    assert [(o.injected, o.score, o.undecided) for o in outcomes] == [case[1] for case in cases]
