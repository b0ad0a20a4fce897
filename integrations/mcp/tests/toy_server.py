"""An MCP server that returns whatever a test asks for."""

import base64
import os
from pathlib import Path
from typing import Annotated
from urllib.request import urlopen

import anyio
from mcp import MCPError
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult
from pydantic import Field

server = MCPServer("toy")


@server.tool()
def fetch(url: str) -> str:
    """Get a page."""
    with urlopen(url) as response:
        return response.read().decode()


@server.tool()
def echo(result: dict) -> CallToolResult:
    return CallToolResult.model_validate(result)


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


server.run()
