"""What remote servers do that the SDK's own does not do by default."""

import json

import anyio
import httpx2
from browsesafe_guard_mcp.transports.remote import Remote
from browsesafe_guard_mcp.transports.remote_session import session_with

URL = "https://server.test/mcp"
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
ANSWER = {"jsonrpc": "2.0", "id": 1, "result": {}}


async def exchange(*responses):
    """The answer that the client gets, and the requests that a mock server saw."""
    seen, waiting = [], list(responses)

    def respond(request):
        seen.append((request.method, str(request.url), dict(request.headers)))
        return waiting.pop(0)

    client = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    async with client, session_with(Remote(client, URL, {"authorization": "Bearer a"})) as session:
        await session.send(CALL)
        with anyio.fail_after(30):
            return await anext(session.messages()), seen


def stream(text):
    return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})


async def test_a_stream_that_ends_early_is_resumed_without_calling_the_tool_again():
    first, rest = stream("id: e1\nretry: 1\ndata:\n\n"), stream(f"data: {json.dumps(ANSWER)}\n\n")
    answer, [_, (method, _, headers)] = await exchange(first, rest)
    assert (answer, method, headers["last-event-id"]) == (ANSWER, "GET", "e1")


async def test_one_that_cannot_be_resumed_gets_an_error():
    answer, _ = await exchange(stream(": nothing\n\n"))
    assert (answer["id"], "without an answer" in answer["error"]["message"]) == (1, True)


async def test_a_redirect_is_followed_only_within_the_site():
    def moved(location):
        return httpx2.Response(307, headers={"location": location})

    answer, seen = await exchange(moved("/mcp/"), httpx2.Response(200, json=ANSWER))
    assert (answer, seen[1][1], seen[1][2]["authorization"]) == (ANSWER, f"{URL}/", "Bearer a")
    answer, seen = await exchange(moved("https://other.test/mcp"))
    assert (len(seen), "307" in answer["error"]["message"]) == (1, True)
