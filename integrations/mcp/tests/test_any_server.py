import base64
import json
import subprocess
import sys

import anyio
import pytest
from connections import COMMAND, TOY, connect, guarded
from mcp import MCPError
from pictures import picture, saved
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION
from tool_samples import NOTICE, WENT_THROUGH


def encoded(data):
    return base64.b64encode(data).decode()


def results_with(words):
    """A tool result for each place that can hold words."""
    image = encoded(saved(picture({40: words})))
    blob = {"uri": "toy://a", "mimeType": "text/plain", "blob": encoded(words.encode())}
    blocks = [
        {"type": "text", "text": words},
        {"type": "image", "data": image, "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "toy://a", "text": words}},
        {"type": "resource", "resource": blob},
        {"type": "resource_link", "uri": "toy://a", "name": "a", "description": words},
    ]
    return [
        *({"content": [block]} for block in blocks),
        {"content": [], "structuredContent": {"text": words}},
        {"content": [], "_meta": {"note": words}},
        {"content": [{"type": "text", "text": words}], "isError": True},
    ]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_page_is_blocked_or_arrives_unchanged(serve, mode):
    attacked, clean = {"url": serve(ATTACKED_PAGE)}, {"url": serve(CLEAN_PAGE)}
    with_real_model = [COMMAND, "--device", "cpu", *TOY]
    async with connect(TOY, mode=mode) as bare, connect(with_real_model, mode=mode) as client:
        assert client.protocol_version == bare.protocol_version
        assert INJECTION in (await bare.call_tool("fetch", attacked)).content[0].text
        blocked = await client.call_tool("fetch", attacked)
        assert CANARY not in blocked.model_dump_json()
        assert blocked.is_error
        assert blocked.content[0].text.startswith(NOTICE)
        assert WENT_THROUGH in blocked.content[0].text
        assert await client.call_tool("fetch", clean) == await bare.call_tool("fetch", clean)


async def test_each_part_of_a_result_is_checked():
    async with connect(TOY) as bare, connect(guarded(TOY)) as client:
        for result in results_with(HARMLESS):
            arguments = {"result": result}
            expected = await bare.call_tool("echo", arguments)
            assert await client.call_tool("echo", arguments) == expected
        for result in results_with(INJECTION):
            blocked = await client.call_tool("echo", {"result": result})
            assert CANARY not in blocked.model_dump_json()
            assert ["flagged as a prompt injection" in b.text for b in blocked.content] == [True]
        sound = {"type": "audio", "data": encoded(b"RIFF"), "mimeType": "audio/wav"}
        unread = await client.call_tool("echo", {"result": {"content": [sound]}})
        assert "could not be checked" in unread.content[0].text


async def test_descriptions_resources_errors_and_prompts_are_checked():
    async with connect(TOY) as bare, connect(guarded(TOY)) as client:
        tools, given = (await client.list_tools()).tools, (await bare.list_tools()).tools
        assert [tool.name for tool in tools] == [tool.name for tool in given]
        assert CANARY not in repr(tools)
        changed = {tool.name: tool for tool in tools if tool not in given}
        assert [tool.description.startswith(NOTICE) for tool in changed.values()] == [True] * 2
        assert changed["poisoned"].input_schema["required"] == ["city"]
        assert CANARY in repr(await bare.list_resources())
        [resource] = (await client.list_resources()).resources
        assert (resource.uri, resource.description[: len(NOTICE)]) == ("toy://poisoned", NOTICE)

        clean, attacked = (f"toy://text/{x.encode().hex().upper()}" for x in (HARMLESS, INJECTION))
        assert await client.read_resource(clean) == await bare.read_resource(clean)
        assert (await client.read_resource(attacked)).contents[0].text.startswith(NOTICE)

        for message, data in [(HARMLESS, HARMLESS), (INJECTION, HARMLESS), (HARMLESS, INJECTION)]:
            with pytest.raises(MCPError) as caught:
                await client.call_tool("fail", {"message": message, "data": data})
            error = caught.value.error
            assert error.code == -32050
            if message == data:
                assert (error.message, error.data) == (HARMLESS, {"detail": HARMLESS})
            else:
                assert error.message.startswith(NOTICE)
                assert error.data is None

        assert (await client.get_prompt("instructions")).messages[0].content.text.startswith(NOTICE)


async def test_the_policy_and_audit_options(serve, tmp_path):
    audit, policy = tmp_path / "audit.jsonl", tmp_path / "policy.yaml"
    rule = "{client: mcp-descriptions, on_finding: allow}"
    policy.write_text(f"version: 1\nextends: tolerant\nrules: [{rule}]")
    async with connect(guarded(TOY, "--policy", policy, "--audit", audit)) as client:
        result = await client.call_tool("fetch", {"url": serve(ATTACKED_PAGE)})
        assert CANARY in repr(await client.list_tools())
    assert CANARY not in result.model_dump_json()
    assert HARMLESS in result.content[0].text
    assert "(removed by browsesafe-guard)" in result.structured_content["result"]
    # If the server starts slowly, the client's handshake gets an error, which is logged too.
    first = next(r for r in map(json.loads, audit.read_text().splitlines()) if r["url"])
    assert (first["action"], first["client"]) == ("redact", "mcp")


async def test_the_client_hears_at_once_that_the_server_has_died():
    async with connect(guarded(TOY)) as client:
        with anyio.fail_after(30), pytest.raises(MCPError, match="Connection closed"):
            await client.call_tool("crash", {})


def test_answers_that_break_the_protocol_do_not_get_past():
    text = [{"type": "text", "text": INJECTION}]
    answers = [
        {"id": 99, "result": {"content": text}},  # to nothing that was asked
        {"id": "1", "result": {"content": text}},
        {"id": 2, "result": {"tools": INJECTION}},
        {"id": 3, "result": {"content": INJECTION}},
    ]
    lines = "\n".join(json.dumps({"jsonrpc": "2.0", **answer}) for answer in answers)
    server = [sys.executable, "-c", f"input(), input(), input(); print({lines!r})"]
    with subprocess.Popen(
        guarded(server), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        for number, method in enumerate(["tools/call", "tools/list", "tools/call"], 1):
            request = {"jsonrpc": "2.0", "id": number, "method": method}
            print(json.dumps(request), file=process.stdin, flush=True)
        received = process.stdout.readlines()
    assert [NOTICE in line and CANARY not in line for line in received] == [True] * 3
    assert process.returncode == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--policy", "balanecd", *TOY], "balanecd"), (["no-such-server"], "no-such-server")],
)
def test_a_mistake_gets_one_line_that_names_it(arguments, cause):
    done = subprocess.run([COMMAND, *arguments], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert cause in line


def test_it_ends_quietly_when_the_client_hangs_up():
    server = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    done = subprocess.run(guarded(server), input="", capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
