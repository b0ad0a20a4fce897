"""Serve the client that started this process."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal, Protocol

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.relay import Relay
from browsesafe_guard_mcp.wire import Json


class Server(Protocol):
    async def send(self, message: Json) -> None: ...

    def messages(self) -> AsyncIterator[Json]: ...


class _Client:
    def __init__(self) -> None:
        self._output, self._writing = os.fdopen(os.dup(1), "wb"), anyio.Lock()
        os.dup2(2, 1)  # a library's print must not end up among the messages

    async def send(self, message: Json) -> None:
        async with self._writing:
            await anyio.to_thread.run_sync(self._write, message, abandon_on_cancel=True)

    async def lines(self) -> AsyncIterator[bytes]:
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def read() -> None:
            with open(0, "rb", closefd=False) as source, suppress(RuntimeError):  # a closed loop
                while line := source.readline(wire.MAX_BYTES):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
                loop.call_soon_threadsafe(lines.put_nowait, b"")

        # A daemon, since nothing but the client's next line would end it.
        threading.Thread(target=read, daemon=True).start()
        while line := await lines.get():
            yield line

    def _write(self, message: Json) -> None:
        with suppress(OSError):  # the client is gone, and its lines end too
            self._output.write(wire.encode(message) + b"\n")
            self._output.flush()


async def serve_stdio(relay: Relay, server: Server) -> Literal["client", "server"]:
    """Returns the side that hung up."""
    client = _Client()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_carry_to_server, relay, client, server, tasks)
        async with anyio.create_task_group() as answers:
            async for message in server.messages():
                if wire.is_answer(message):  # a long check holds up nothing else
                    answers.start_soon(relay.from_server, message, client.send, server.send)
                else:  # progress must come in order, and before its result
                    await relay.from_server(message, client.send, server.send)
        tasks.cancel_scope.cancel()
        return "server"
    return "client"


async def _carry_to_server(relay: Relay, client: _Client, server: Server, tasks: TaskGroup) -> None:
    async for line in client.lines():
        try:
            messages = wire.parse(line) if line.strip() else []
        except ValueError:
            await client.send(wire.error(None, "this is no MCP message", wire.PARSE_ERROR))
            continue
        for message in messages:
            if own_answer := await relay.from_client(message):
                tasks.start_soon(own_answer, client.send)
            else:
                await server.send(message)
    tasks.cancel_scope.cancel()
