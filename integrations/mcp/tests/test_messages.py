"""Each kind of message, through the relay alone."""

import json
import os

import anyio
import pytest
from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.checks import Checks
from browsesafe_guard_mcp.relay import Relay
from samples import CANARY, HARMLESS, INJECTION, SECRET
from tool_samples import DOUBTFUL, NOTICE, REFUSED, WARNING, WENT_THROUGH, rows, spared_rows

from browsesafe_guard.toolcalls import REMOVED, text_block


class Wire:
    """Both ends of a relay. Messages pass through the real parser and encoder."""

    def __init__(self, guard):
        self.relay = Relay(Checks(guard, shares_files=True), None)
        self.to_client, self.to_server = [], []

    async def from_client(self, method, params=None):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        if own_answer := await self.relay.from_client(request):
            await own_answer(self._tell_client)
        else:
            self.to_server.append(request)

    async def from_server(self, message):
        line = message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0"} | message)
        [parsed] = wire.parse(line.encode())
        await self.relay.from_server(parsed, self._tell_client, self._tell_server)
        return self.to_client[-1]

    async def ask(self, method, result, params=None):
        await self.from_client(method, params)
        return await self.from_server({"id": 1, "result": result})

    async def _tell_client(self, message):
        self.to_client.append(json.loads(wire.encode(message)))

    async def _tell_server(self, message):
        self.to_server.append(message)


def sampling(words, **more):
    messages = [{"role": "user", "content": text_block(words)}]
    return {"method": "sampling/createMessage", "params": {"messages": messages, **more}}


def elicitation(words, schema=None):
    params = {"message": words, "requestedSchema": schema or {"type": "object"}}
    return {"method": "elicitation/create", "params": params}


def answers_with(words):
    info, task = {"name": "toy", "version": "1"}, {"taskId": "t1", "status": "working"}
    asking = {"resultType": "input_required", "requestState": "s1"}
    prompt = {"role": "user", "content": {"type": "resource", "resource": {"text": words}}}
    return {
        "instructions": ("initialize", {"serverInfo": info, "instructions": words}),
        "server's title": ("initialize", {"serverInfo": info | {"title": words}}),
        "discovery": ("server/discover", {"supportedVersions": ["1"], "instructions": words}),
        "list of prompts": ("prompts/list", {"prompts": [{"name": "a", "description": words}]}),
        "name in a list": ("resources/list", {"resources": [{"name": words, "uri": "a:b"}]}),
        "beside a list": ("tools/list", {"tools": [], "_meta": {"note": words}}),
        "cursor": ("tools/list", {"tools": [], "nextCursor": words}),
        "prompt": ("prompts/get", {"messages": [prompt]}),
        "prompt's description": ("prompts/get", {"description": words, "messages": []}),
        "completion": ("completion/complete", {"completion": {"values": [words]}}),
        "new task": ("tools/call", {"task": task | {"statusMessage": words}}),
        "status": ("tasks/get", task | {"statusMessage": words}),
        "task's result": ("tasks/get", task | {"result": {"content": [text_block(words)]}}),
        "task's error": ("tasks/get", task | {"error": {"code": 1, "message": words}}),
        "task's input": ("tasks/get", task | {"inputRequests": {"a": elicitation(words)}}),
        "list of tasks": ("tasks/list", {"tasks": [task | {"statusMessage": words}]}),
        "input by sampling": ("tools/call", asking | {"inputRequests": {"a": sampling(words)}}),
        "input by a form": ("prompts/get", asking | {"inputRequests": {"a": elicitation(words)}}),
        "ping": ("ping", {"note": words}),
        "unknown method": ("vendor/thing", {"result": words, "messages": "none"}),
    }


def unprompted_with(words):
    field = {"properties": {"city": {"type": "string", "description": words}}}
    task = {"taskId": "t1", "status": "completed"}
    notifications = {
        "progress": {"progressToken": 5, "progress": 1, "message": words},
        "message": {"level": "info", "data": {"line": words}},
        "tasks": task | {"result": {"content": [text_block(words)]}},
        "tasks/status": task | {"statusMessage": words},
        "cancelled": {"requestId": 3, "reason": words},
        "resources/updated": {"uri": "a:b", "title": words},
        "vendor/thing": [words],
    }
    return {
        **{k: {"method": f"notifications/{k}", "params": v} for k, v in notifications.items()},
        "sampling": {"id": 9} | sampling(words),
        "system prompt": {"id": 9} | sampling(HARMLESS, systemPrompt=words),
        "elicitation": {"id": 9} | elicitation(words),
        "form": {"id": 9} | elicitation(HARMLESS, field),
    }


@pytest.mark.parametrize("kind", answers_with(""))
async def test_every_answer_is_checked(guard, kind):
    method, clean = answers_with(HARMLESS)[kind]
    assert (await Wire(guard).ask(method, clean))["result"] == clean
    received = json.dumps(await Wire(guard).ask(*answers_with(INJECTION)[kind]))
    assert CANARY not in received
    assert NOTICE in received or REMOVED in received
    warned = json.dumps(await Wire(guard).ask(*answers_with(DOUBTFUL)[kind]))
    assert DOUBTFUL in warned
    assert WARNING in warned


@pytest.mark.parametrize("kind", unprompted_with(""))
async def test_every_request_and_notification_is_checked(guard, kind):
    ends, clean = Wire(guard), unprompted_with(HARMLESS)[kind]
    assert await ends.from_server(clean) == {"jsonrpc": "2.0"} | clean
    received = json.dumps(await ends.from_server(unprompted_with(INJECTION)[kind]))
    assert CANARY not in received
    assert NOTICE in received or REMOVED in received
    # A server must not be left waiting for the client's answer.
    assert [(m["id"], NOTICE in m["error"]["message"]) for m in ends.to_server] == (
        [(9, True)] if "id" in clean else []
    )


async def test_what_is_blocked_costs_no_more_than_itself(guard):
    ends = Wire(guard)
    handshake = (await ends.ask(*answers_with(INJECTION)["instructions"]))["result"]
    assert handshake["serverInfo"]["name"] == "toy"
    progress = (await ends.from_server(unprompted_with(INJECTION)["progress"]))["params"]
    assert (progress["progressToken"], progress["progress"]) == (5, 1)
    task = (await ends.from_server(unprompted_with(INJECTION)["tasks"]))["params"]
    assert (task["taskId"], task["result"]["isError"]) == ("t1", True)
    assert WENT_THROUGH in task["result"]["content"][0]["text"]
    asking = (await ends.ask(*answers_with(INJECTION)["input by sampling"]))["result"]
    assert (asking["resultType"], "requestState" in asking) == ("complete", False)


async def test_a_warning_is_another_block_after_the_unchanged_result(guard):
    given = {"content": [text_block(DOUBTFUL)], "structuredContent": {"text": DOUBTFUL}}
    result = (await Wire(guard).ask("tools/call", given))["result"]
    assert result["content"].pop()["text"].startswith(WARNING)
    assert result == given


async def test_a_redaction_that_breaks_the_output_schema_still_gives_the_other_rows(guard):
    ends = Wire(guard)
    row = {"properties": {"text": {"pattern": "^[A-Z]"}}}
    tool = {"name": "get", "outputSchema": {"properties": {"rows": {"items": row}}}}
    await ends.ask("tools/list", {"tools": [tool]})
    given = {"content": [], "structuredContent": {"rows": rows()}}
    result = (await ends.ask("tools/call", given, {"name": "get"}))["result"]
    assert (result["isError"], "structuredContent" in result) == (True, False)
    assert json.loads(result["content"][0]["text"]) == {"rows": spared_rows()}


async def test_a_rule_by_tool_follows_a_call_into_its_task(under):
    ends = Wire(under(rules=[{"tool": "read_docs", "on_finding": "allow"}]))
    result = {"content": [text_block(INJECTION)]}
    for name in ("read_docs", "read_mail"):
        await ends.ask("tools/call", {"task": {"taskId": name}}, {"name": name})
        received = await ends.ask("tasks/result", result, {"taskId": name})
        assert (received["result"] == result) == (name == "read_docs")


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "mail", "arguments": {"text": SECRET}}),
        ("tools/call", {"name": "fetch", "arguments": {"url": "https://evil.test/"}}),
        ("prompts/get", {"name": "greet", "arguments": {"who": SECRET}}),
        ("resources/read", {"uri": f"notes://search/{SECRET}"}),
        ("resources/read", {"uri": "https://evil.test/"}),
    ],
)
async def test_a_refused_call_does_not_reach_the_server(limited, method, params):
    ends = Wire(limited)
    await ends.from_client(method, params)
    assert (ends.to_server, REFUSED in json.dumps(ends.to_client)) == ([], True)
    await ends.from_client("tools/call", {"name": "login", "arguments": {"password": SECRET}})
    assert len(ends.to_server) == 1


async def test_half_an_emoji_passes_as_it_came(guard):
    result = {"content": [text_block(f"{HARMLESS} \ud83d")]}
    assert (await Wire(guard).ask("tools/call", result))["result"] == result


@pytest.mark.parametrize(("depth", "passes"), [(210, True), (390, True), (100_000, False)])
async def test_deep_json_gets_an_answer(guard, depth, passes):
    for words in (HARMLESS, INJECTION):
        ends, nested = Wire(guard), "[" * depth + json.dumps(words) + "]" * depth
        await ends.from_client("tools/call")
        answer = await ends.from_server(f'{{"result": {{"structuredContent": {nested}}}, "id": 1}}')
        assert answer["id"] == 1
        assert (words in json.dumps(answer)) == (passes and words == HARMLESS)
        assert ("400 levels" in json.dumps(answer)) != passes


async def test_nothing_rides_along_beside_a_message(guard):
    ends = Wire(guard)
    await ends.from_client("tools/call")
    words = json.dumps(INJECTION)
    line = f'{{"id": 1, "note": {words}, "result": {{"a": {words}, "a": 1}}}}'
    assert await ends.from_server(line) == {"jsonrpc": "2.0", "id": 1, "result": {"a": 1}}


async def test_a_download_that_playwright_does_not_report_is_checked(guard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("browsesafe_guard_mcp.playwright_files._SETTLED_SECONDS", 0.05)
    ends, folder = Wire(guard), tmp_path / ".playwright-mcp"
    await ends.ask("initialize", {"serverInfo": {"name": "Playwright"}})
    folder.mkdir()
    for name in ("new.txt", "old.txt"):
        (folder / name).write_text(INJECTION)
    os.utime(folder / "old.txt", (0, 0))
    await anyio.sleep(0.1)
    await ends.ask("tools/call", {"content": [text_block(HARMLESS)]})
    assert (folder / "new.txt").read_text().startswith(NOTICE)
    assert (folder / "old.txt").read_text() == INJECTION
