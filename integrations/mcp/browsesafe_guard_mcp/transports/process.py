"""A server that runs as a child process, and speaks on its stdio."""

import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32 import utilities as windows

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.wire import Json

_log = logging.getLogger(__name__)
_GRACE_SECONDS = 2
_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class Process:
    def __init__(self, child: Any) -> None:
        self._child, self._writing = child, anyio.Lock()

    async def send(self, message: Json) -> None:
        """If the server is gone, `messages` ends, after its last answers."""
        async with self._writing:
            with suppress(*_GONE):
                await self._child.stdin.send(wire.encode(message) + b"\n")

    async def messages(self) -> AsyncIterator[Json]:
        lines = BufferedByteReceiveStream(self._child.stdout)
        while True:
            try:
                line = await lines.receive_until(b"\n", wire.MAX_BYTES)
            except anyio.DelimiterNotFound:
                _log.error(wire.TOO_LARGE)
                return
            except (anyio.IncompleteRead, *_GONE):
                return
            try:
                messages = wire.parse(line) if line.strip() else []
            except ValueError:
                _log.warning("the server wrote a line that is no MCP message, and it was dropped")
                continue
            for message in messages:
                yield message


@asynccontextmanager
async def running(command: list[str]) -> AsyncIterator[Process]:
    # The client has already chosen the environment that its server is to have.
    if sys.platform == "win32":
        program = windows.get_windows_executable_command(command[0])
        child = await windows.create_windows_process(program, command[1:], dict(os.environ))
    else:
        child = await anyio.open_process(command, stderr=None, start_new_session=True)
    try:
        yield Process(child)
    finally:
        with anyio.CancelScope(shield=True):
            await _stop(child)


async def _stop(child: Any) -> None:
    with suppress(*_GONE):
        await child.stdin.aclose()
    with anyio.move_on_after(_GRACE_SECONDS):
        await child.wait()
    if child.returncode is None and sys.platform == "win32":
        await windows.terminate_windows_process_tree(child)
    elif child.returncode is None:
        await terminate_posix_process_tree(child, _GRACE_SECONDS)
    with suppress(*_GONE):
        await child.stdout.aclose()
