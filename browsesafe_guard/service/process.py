"""Serve the API from this process."""

import asyncio
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from browsesafe_guard.errors import InputError
from browsesafe_guard.service.api import Api, Settings

_BACKLOG = 2048
_DRAIN_SECONDS = 25
# Longer than clients and load balancers keep theirs, so that they are the ones to close.
_KEEP_ALIVE_SECONDS = 75


def run_process(
    address: tuple[str, int], settings: Settings, on_ready: Callable[[str, int], None]
) -> None:
    """Until SIGINT or SIGTERM. Requests under way are answered first."""
    with _listener(address) as listener:
        api = Api(settings)
        server = _server(api)
        # Once it has stopped, uvicorn raises the signal again for the handler that was here before.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        on_ready(address[0], listener.getsockname()[1])

        async def serve() -> None:
            following = asyncio.create_task(api.follow_policy())
            await server.serve([listener])
            following.cancel()

        asyncio.run(serve())


def _server(api: Api) -> uvicorn.Server:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        response = await api.answer(Request(scope, receive))
        await response(scope, receive, send)

    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    return uvicorn.Server(config)


def _listener(address: tuple[str, int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        raise InputError(f"cannot listen on port {address[1]}: {error.strerror}") from None
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
