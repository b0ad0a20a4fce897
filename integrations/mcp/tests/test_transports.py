"""The SDK's own client and server, on each pair of transports and each era of the protocol."""

import json
import subprocess
from contextlib import ExitStack, asynccontextmanager

import anyio
import httpx2
import pytest
from browsesafe_guard_mcp.command import app
from connections import ENVIRONMENT, TOY, connect, guarded, listening
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CreateMessageResult, TextContent
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS
from tool_samples import CLEARS, CONFIRMS, DOUBTFUL, NOTICE, REFUSED, rows, spared_rows
from typer.testing import CliRunner

TOKEN = ENVIRONMENT["TOY_TOKEN"]
AUTHORIZED = {"authorization": f"Bearer {TOKEN}"}
WITH_HEADER = ("--header", "Authorization: Bearer $TOY_TOKEN")
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@pytest.fixture(scope="module")
def remote():
    with listening([*TOY, "--http"]) as url:
        yield url


@pytest.fixture(scope="module")
def fronts(remote):
    """The guard on HTTP, before each kind of server. The local one asks for a token of its own."""
    options = "--listen", 0, "--second-opinion"
    with ExitStack() as stack:
        local = listening(guarded(TOY, *options), BROWSESAFE_GUARD_MCP_TOKEN=TOKEN)
        yield {
            "http to stdio": stack.enter_context(local),
            "http to http": stack.enter_context(listening(guarded([remote], *options))),
        }


@asynccontextmanager
async def over_http(url, **options):
    async with (
        httpx2.AsyncClient(headers=AUTHORIZED, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
@pytest.mark.parametrize(
    "way", ["stdio to stdio", "stdio to http", "http to stdio", "http to http"]
)
async def test_a_whole_conversation(remote, fronts, serve, tmp_path, way, mode):
    questions, replies = [], [CLEARS, CONFIRMS]

    async def sample(context, params):
        questions.append(params)
        content = TextContent(type="text", text=replies.pop(0))
        return CreateMessageResult(role="assistant", content=content, model="scripted")

    options = {"mode": mode, "sampling_callback": sample}
    if way in fronts:
        connection = over_http(fronts[way], **options)
    else:
        server, header = (TOY, ()) if way == "stdio to stdio" else ([remote], WITH_HEADER)
        connection = connect(guarded(server, "--second-opinion", *header), **options)
    async with connection as client:
        with anyio.fail_after(120):
            assert CANARY not in repr(await client.list_tools())
            await reads_pages(client, serve)
            await saves_no_mark(client)
            await asks_the_clients_model(client, f"{DOUBTFUL} It is about {way} in {mode}.")
            assert [(DOUBTFUL in repr(q.messages), q.tools) for q in questions] == [
                (True, None)
            ] * 2
            await gets_progress_and_cancels(client, tmp_path / "note")


async def reads_pages(client, serve):
    blocked = await client.call_tool("fetch", {"url": serve(ATTACKED_PAGE)})
    assert blocked.content[0].text.startswith(NOTICE)
    assert CANARY not in blocked.model_dump_json()
    clean = await client.call_tool("fetch", {"url": serve(CLEAN_PAGE)})
    assert [block.text for block in clean.content] == [CLEAN_PAGE]


async def saves(client):
    return (await client.call_tool("count", {"region": "Zürich"})).structured_content["result"]


async def saves_no_mark(client):
    read = await client.call_tool("save", {"rows": rows()})
    assert read.structured_content == {"result": spared_rows()}
    assert CANARY not in read.model_dump_json()
    assert [HARMLESS in block.text for block in read.content].count(True) == 19
    before = await saves(client)
    refused = await client.call_tool("save", {"rows": spared_rows()})
    assert (refused.is_error, refused.content[0].text.startswith(REFUSED)) == (True, True)
    assert await saves(client) == before


async def asks_the_clients_model(client, words):
    for expected in (words, NOTICE):
        result = {"content": [{"type": "text", "text": f"{words} Number {len(expected)}."}]}
        [block] = (await client.call_tool("echo", {"result": result})).content
        assert block.text.startswith(expected)


async def gets_progress_and_cancels(client, note):
    progress = []
    with anyio.CancelScope() as call:

        async def on_progress(*report):
            progress.append(report)
            call.cancel()

        await client.call_tool("wait", {"note": str(note)}, progress_callback=on_progress)
    assert progress == [(1, 2, "Half way")]
    while not note.exists():
        await anyio.sleep(0.05)


async def test_clients_that_share_a_process_get_their_own_answers(fronts):
    async def talk(name):
        async with over_http(fronts["http to stdio"], mode="2026-07-28") as client:
            for _ in range(5):
                result = {"content": [{"type": "text", "text": name}]}
                assert (await client.call_tool("echo", {"result": result})).content[0].text == name

    async with anyio.create_task_group() as tasks:
        for name in ("Ada", "Ben", "Cy"):
            tasks.start_soon(talk, name)


@pytest.mark.parametrize("way", ["http to stdio", "http to http"])
def test_who_may_connect(fronts, way):
    def status(headers, url=fronts[way], **body):
        return httpx2.post(url, headers=headers, timeout=60, **body or {"json": HELLO}).status_code

    refused = httpx2.post(fronts[way], json=HELLO, headers={"authorization": "Bearer wrong"})
    assert refused.status_code == 401
    assert refused.headers["www-authenticate"].startswith("Bearer")
    assert CANARY not in refused.text
    assert fronts[way].startswith("http://127.0.0.1:")
    assert status(AUTHORIZED | {"origin": "https://page.test"}) == 403
    assert status(AUTHORIZED | {"host": "page.test"}) == 421
    assert status(AUTHORIZED | {"mcp-session-id": "unknown"}) == 404
    assert status(AUTHORIZED, fronts[way] + "/other") == 404
    assert status(AUTHORIZED, json=[HELLO, HELLO]) == 400
    assert status(AUTHORIZED | {"content-type": "application/json"}, content=b"\xff{") == 400


def test_a_client_on_stdio_is_told_that_it_is_not_authorized(remote):
    with subprocess.Popen(
        guarded([remote]), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        print(json.dumps(HELLO), file=process.stdin, flush=True)
        answer = json.loads(process.stdout.readline())
    assert (answer["id"], answer["error"]["message"][-15:]) == (1, "HTTP status 401")


async def test_a_client_on_http_hears_that_its_server_has_died(fronts):
    async with over_http(fronts["http to stdio"], mode="legacy") as client:
        with anyio.fail_after(30), pytest.raises(MCPError, match="the server has stopped"):
            await client.call_tool("crash", {})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--listen", "0.0.0.0:0", *TOY], "BROWSESAFE_GUARD_MCP_TOKEN"),
        (["--listen", "eighty", *TOY], "HOST:PORT"),
        (["--header", "A: $NOT_SET_ANYWHERE", "http://127.0.0.1/"], "NOT_SET_ANYWHERE"),
        (["--header", "Bearer x", "http://127.0.0.1/"], "Name: value"),
        (["--header", "A: b", *TOY], "at a URL"),
        (["http://127.0.0.1/", "--listen", "0"], "go before"),
    ],
)
def test_a_mistake_in_the_options_is_named(arguments, cause):
    done = CliRunner().invoke(app, arguments)
    assert (done.exit_code, cause in done.stderr) == (2, True)
