"""Stand between an MCP client and a server, on stdio or Streamable HTTP."""

import logging
import os
import re
import shutil
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from string import Template
from typing import Annotated, NamedTuple, NoReturn
from urllib.parse import urlsplit

import anyio
import typer

from browsesafe_guard import Guard
from browsesafe_guard_mcp.checks import Checks
from browsesafe_guard_mcp.relay import Relay
from browsesafe_guard_mcp.sampling import Sampling
from browsesafe_guard_mcp.transports.exchange import Endpoint
from browsesafe_guard_mcp.transports.listener import PATH, Listener, is_loopback, serve_http
from browsesafe_guard_mcp.transports.process import running
from browsesafe_guard_mcp.transports.processes import processes_of
from browsesafe_guard_mcp.transports.remote import connected
from browsesafe_guard_mcp.transports.remote_session import session_with
from browsesafe_guard_mcp.transports.stdio import Server, serve_stdio

TOKEN_VARIABLE = "BROWSESAFE_GUARD_MCP_TOKEN"
_FAILED = 2
_HEADER = re.compile(r"([\w-]+):[ \t]*([ -~]*?)\s*", re.ASCII)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class _Target(NamedTuple):
    """The server: at a URL, or else started by a command."""

    url: str | None
    headers: dict[str, str]
    command: list[str]


@app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)
def wrap(
    server: Annotated[list[str], typer.Argument(help="The server's URL, or its whole command.")],
    policy: Annotated[str, typer.Option(help="A preset's name, or a policy file.")] = "balanced",
    model: Annotated[str | None, typer.Option(help="A bundle, or a service's URL.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    audit: Annotated[Path | None, typer.Option(help="A file for the audit log.")] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Serve HTTP in place of stdio.")
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(help="For a server at a URL, as in 'Authorization: Bearer $TOKEN'."),
    ] = None,
    second_opinion: Annotated[
        bool, typer.Option("--second-opinion", help="Ask the client's model about doubtful text.")
    ] = False,
) -> None:
    """Check what an MCP server says for prompt injection, and what the agent sends to it."""
    logging.basicConfig(format="browsesafe-guard-mcp: %(message)s")  # clients keep stderr as a log
    try:
        target = _target(server, header or [])
        token = os.environ.pop(TOKEN_VARIABLE, "").strip() or None  # the server need not know it
        address = None if listen is None else _address(listen, target, token)
        guard = Guard(policy, model, device, audit=audit)
        is_here = target.url is None or is_loopback(urlsplit(target.url).hostname or "")
        relay = Relay(Checks(guard, shares_files=is_here), Sampling() if second_opinion else None)
        if address:
            family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
            with socket.create_server(address, family=family) as listening:
                anyio.run(_serve_http, relay, target, address[0], listening, token)
        elif anyio.run(_serve_stdio, relay, target) == "server":
            _fail("the server has ended the session" if target.url else "the server has stopped")
    except (ValueError, OSError) as error:
        _fail(str(error))


def _fail(why: str) -> NoReturn:
    print(f"error: {why}", file=sys.stderr)
    raise typer.Exit(_FAILED)


def _target(server: list[str], headers: list[str]) -> _Target:
    if not server[0].lower().startswith(("http://", "https://")):
        if headers:
            raise ValueError("--header is for a server at a URL")
        if not shutil.which(server[0]):
            raise ValueError(f"{server[0]} is neither a program nor an http(s) URL")
        return _Target(None, {}, server)
    if len(server) > 1:
        raise ValueError("options go before the server's URL")
    parts = urlsplit(server[0])
    if not parts.hostname or parts.port == 0:
        raise ValueError("the server's URL needs a host")
    if parts.username:
        raise ValueError("give credentials with --header, not in the URL")
    return _Target(server[0], dict(map(_header, headers)), [])


def _header(written: str) -> tuple[str, str]:
    """Other users of a machine can read a command line, so a token comes from a variable."""
    try:
        match = _HEADER.fullmatch(Template(written).substitute(os.environ))
    except KeyError as name:
        raise ValueError(f"--header names the variable {name}, which is not set") from None
    except ValueError:
        raise ValueError("in --header, write $$ for a dollar sign") from None
    if not match:
        raise ValueError("write --header as 'Name: value', in ASCII")
    return match[1].lower(), match[2]


def _address(listen: str, target: _Target, token: str | None) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise ValueError("write --listen as PORT or HOST:PORT")
    host = host.strip("[]") or "127.0.0.1"
    # A local server, or a remote one with our credentials, would be open to everyone.
    if not (is_loopback(host) or token) and (target.command or target.headers):
        raise ValueError(f"set {TOKEN_VARIABLE} to listen on an address other than loopback")
    return host, int(port)


async def _serve_stdio(relay: Relay, target: _Target) -> str:
    async with AsyncExitStack() as stack:
        server: Server
        if target.url:
            remote = await stack.enter_async_context(connected(target.url, target.headers))
            server = await stack.enter_async_context(session_with(remote))
        else:
            server = await stack.enter_async_context(running(target.command))
        return await serve_stdio(relay, server)


async def _serve_http(
    relay: Relay, target: _Target, host: str, listening: socket.socket, token: str | None
) -> None:
    host = f"[{host}]" if ":" in host else host
    server: Endpoint
    opened = connected(target.url, target.headers) if target.url else processes_of(target.command)
    async with opened as server:
        url = f"http://{host}:{listening.getsockname()[1]}{PATH}"
        print(f"browsesafe-guard-mcp: listening on {url}", file=sys.stderr, flush=True)
        await serve_http(Listener(relay, server, host, token), listening)
