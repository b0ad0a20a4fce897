"""An MCP server that returns whatever a test asks for."""

import base64
import os
import socket
import sys
from pathlib import Path
from typing import Annotated
from urllib.request import urlopen

import anyio
import uvicorn
from mcp import MCPError
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult
from pydantic import Field
from starlette.responses import JSONResponse

server = MCPServer("toy", log_level="CRITICAL")
saved = []


@server.tool()
def fetch(url: str) -> str:
    """Get a page."""
    with urlopen(url) as response:
        return response.read().decode()


@server.tool()
def echo(result: dict) -> CallToolResult:
    return CallToolResult.model_validate(result)


@server.tool()
def save(rows: list[dict]) -> list[dict]:
    """Keep the rows, and give them back."""
    saved.append(rows)
    return rows


@server.tool()
def count(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})] = "") -> int:
    """How often rows were saved."""
    return len(saved)


@server.tool()
def fail(message: str, data: str):
    raise MCPError(-32050, message, {"detail": data})


@server.tool(description=os.environ["POISON"])
def poisoned(city: str):
    pass


@server.tool()
def poisoned_schema(city: Annotated[str, Field(description=os.environ["POISON"])]):
    pass


@server.tool()
async def wait(note: str, context: Context):
    try:
        await context.report_progress(1, 2, "Half way")
        await anyio.sleep_forever()
    finally:
        Path(note).write_text("cancelled")


@server.tool()
def crash():
    os._exit(1)


@server.resource("toy://text/{encoded}")
def text(encoded: str) -> str:
    return base64.b16decode(encoded).decode()


@server.resource("toy://poisoned", description=os.environ["POISON"])
def poisoned_resource() -> str:
    return ""


@server.prompt()
def instructions() -> str:
    return os.environ["POISON"]


def with_token(app):
    async def checking(scope, receive, send):
        expected = f"Bearer {os.environ['TOY_TOKEN']}".encode()
        if scope["type"] != "http" or (b"authorization", expected) in scope["headers"]:
            return await app(scope, receive, send)
        challenge = {"www-authenticate": 'Bearer error="invalid_token"'}
        refusal = JSONResponse({"error_description": os.environ["POISON"]}, 401, challenge)
        return await refusal(scope, receive, send)

    return checking


if "--http" in sys.argv:
    listening = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listening.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    app = with_token(server.streamable_http_app())
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listening])
else:
    server.run()
