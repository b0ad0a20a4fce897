"""Start an MCP server, and serve its checked answers on this process's stdio."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import anyio
import typer
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.server.stdio import stdio_server

from browsesafe_guard import Guard
from browsesafe_guard_mcp.relay import Relay

_FAILED = 2

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
def wrap(
    server: Annotated[list[str], typer.Argument(help="The server's command, with its arguments.")],
    policy: Annotated[str, typer.Option(help="A preset's name, or a policy file.")] = "balanced",
    model: Annotated[str | None, typer.Option(help="A bundle, or a service's URL.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    audit: Annotated[Path | None, typer.Option(help="A file for the audit log.")] = None,
) -> None:
    """Run a stdio MCP server, and check what it returns for prompt injection."""
    logging.basicConfig(format="browsesafe-guard-mcp: %(message)s")  # clients keep stderr as a log
    try:
        guard = Guard(policy, model, device, audit=audit)
        # The client has already chosen the environment that its server is to have.
        parameters = StdioServerParameters(command=server[0], args=server[1:], env=dict(os.environ))
        anyio.run(_serve, guard, parameters)
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(_FAILED) from None


async def _serve(guard: Guard, parameters: StdioServerParameters) -> None:
    async with stdio_client(parameters) as server, stdio_server() as client:
        if await Relay(guard, client, server).run() == "server":
            await anyio.sleep(0.2)  # for the SDK to write out the last answer
            _exit_now("the server has stopped")


def _exit_now(message: str) -> NoReturn:
    """The SDK reads stdin in a thread that nothing but the client's next line would end."""
    print(f"error: {message}", file=sys.stderr, flush=True)
    os._exit(_FAILED)
