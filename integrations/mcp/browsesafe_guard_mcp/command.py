"""Start an MCP server, and serve its checked answers on this process's stdio."""

import logging
import os
import sys
from typing import Annotated, NoReturn

import anyio
import typer
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.server.stdio import stdio_server

from browsesafe_guard import Guard
from browsesafe_guard.cli.common import (
    FAILED,
    AuditOption,
    DeviceOption,
    ModelOption,
    PolicyOption,
    print_error,
)
from browsesafe_guard.errors import InputError
from browsesafe_guard_mcp.relay import Relay

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
def wrap(
    server: Annotated[list[str], typer.Argument(help="The server's command, with its arguments.")],
    policy: PolicyOption = "balanced",
    model: ModelOption = None,
    device: DeviceOption = "auto",
    audit: AuditOption = None,
) -> None:
    """Run a stdio MCP server, and check what it returns for prompt injection."""
    logging.basicConfig(format="browsesafe-guard-mcp: %(message)s")  # clients keep stderr as a log
    try:
        guard = Guard(policy, model, device, audit=audit)
        # The client has already chosen the environment that its server is to have.
        parameters = StdioServerParameters(command=server[0], args=server[1:], env=dict(os.environ))
        anyio.run(_serve, guard, parameters)
    except (InputError, OSError) as error:
        print_error(str(error))
        raise typer.Exit(FAILED) from None


async def _serve(guard: Guard, parameters: StdioServerParameters) -> None:
    async with stdio_client(parameters) as server, stdio_server() as client:
        if await Relay(guard, client, server).run() == "server":
            await anyio.sleep(0.2)  # for the SDK to write out the last answer
            _exit_now("the server has stopped")


def _exit_now(message: str) -> NoReturn:
    """The SDK reads stdin in a thread that nothing but the client's next line would end."""
    print_error(message)
    sys.stderr.flush()
    os._exit(FAILED)
