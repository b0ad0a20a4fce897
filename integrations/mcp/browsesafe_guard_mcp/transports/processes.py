"""A stdio server for clients on HTTP.

Each session gets a process of its own. Stateless requests, which have no session, share one.
"""

import asyncio
import math
import secrets
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple

import anyio
from anyio.abc import TaskGroup, TaskStatus

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.transports.exchange import SESSION_ID, Event, Reply, events_of, failure
from browsesafe_guard_mcp.transports.process import Process, running
from browsesafe_guard_mcp.wire import Json

MAX_PROCESSES = 32
_IDLE_SECONDS = 1800
_KEPT_FOR_NO_STREAM = 256
_STATELESS = ""
_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"

_Queue = asyncio.Queue[Json | None]


class _Call(NamedTuple):
    request: Json
    queue: _Queue


class _Server:
    """Sorts what one process writes onto the streams that wait for it."""

    def __init__(self, process: Process, stop: anyio.CancelScope, *, is_shared: bool) -> None:
        self.process, self.stop, self._is_shared = process, stop, is_shared
        self.unprompted: _Queue = asyncio.Queue()
        self._calls: dict[str, _Call] = {}
        self._users, self._last_used = 0, time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return -math.inf if self._users else time.monotonic() - self._last_used

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users, self._last_used = self._users - 1, time.monotonic()

    @asynccontextmanager
    async def call(self, request: Json) -> AsyncIterator[_Queue]:
        sent = _renumbered(request) if self._is_shared else request
        key, call = str(sent["id"]), _Call(request, asyncio.Queue())
        self._calls[key] = call
        try:
            await self.process.send(sent)
            yield call.queue
        finally:
            # A stateless client cancels by hanging up.
            if self._calls.pop(key, None) and self._is_shared:
                with anyio.move_on_after(1, shield=True):
                    cancelled = wire.notification("notifications/cancelled", {"requestId": key})
                    await self.process.send(cancelled)

    async def sort(self) -> None:
        try:
            async for message in self.process.messages():
                if not wire.is_answer(message):
                    self._sort_other(message)
                elif call := self._calls.pop(str(message["id"]), None):
                    message["id"] = call.request["id"]
                    call.queue.put_nowait(message)
        finally:
            for call in self._calls.values():
                call.queue.put_nowait(wire.error(call.request["id"], "the server has stopped"))
            self.unprompted.put_nowait(None)

    def _sort_other(self, message: Json) -> None:
        params, meta, calls = wire.params_of(message), wire.meta_of(message), self._calls
        if not self._is_shared:
            if calls:  # any stream of the session reaches the same client
                next(reversed(calls.values())).queue.put_nowait(message)
            elif self.unprompted.qsize() < _KEPT_FOR_NO_STREAM:
                self.unprompted.put_nowait(message)
        elif call := calls.get(str(params.get("progressToken"))):
            params["progressToken"] = wire.meta_of(call.request).get("progressToken")
            call.queue.put_nowait(message)
        elif call := calls.get(str(meta.get(_SUBSCRIPTION))):
            meta[_SUBSCRIPTION] = call.request["id"]
            call.queue.put_nowait(message)
        elif len(calls) == 1 and message["method"] == "notifications/message":
            next(iter(calls.values())).queue.put_nowait(message)  # a log line names no request


class Processes:
    def __init__(self, command: list[str], tasks: TaskGroup) -> None:
        self._command, self._tasks = command, tasks
        self._servers: dict[str, _Server] = {}
        self._starting = anyio.Lock()

    @asynccontextmanager
    async def exchange(
        self, method: str, headers: Mapping[str, str], message: Json | None = None
    ) -> AsyncIterator[Reply]:
        found = await self._find(headers, message)
        if isinstance(found, Reply):
            yield found
            return
        session_id, server = found
        named = {SESSION_ID: session_id} if session_id else {}
        with server.in_use():
            if method == "DELETE":
                self._end(session_id)
                yield Reply(200, {}, events_of())
            elif message is None:
                yield Reply(200, named, _until_answered(server.unprompted))
            elif wire.is_request(message):
                async with server.call(message) as queue:
                    yield Reply(200, named, _until_answered(queue))
            else:
                await server.process.send(message)
                yield Reply(202, named, events_of())

    async def _find(
        self, headers: Mapping[str, str], message: Json | None
    ) -> tuple[str, _Server] | Reply:
        if session_id := headers.get(SESSION_ID):
            if session_id not in self._servers:
                return failure(404, message, "the session has ended", wire.INVALID_REQUEST)
            return session_id, self._servers[session_id]
        if message and wire.stateless_version(message):
            session_id = _STATELESS
        elif message and message.get("method") == "initialize":
            session_id = secrets.token_hex(16)
        else:
            return failure(400, message, "the request names no session", wire.INVALID_REQUEST)
        async with self._starting:
            if session_id not in self._servers:
                for name, server in list(self._servers.items()):
                    if server.idle_seconds > _IDLE_SECONDS:
                        self._end(name)
                if len(self._servers) >= MAX_PROCESSES:
                    return failure(503, message, f"{MAX_PROCESSES} sessions are open already")
                try:
                    await self._tasks.start(self._run, session_id)
                except OSError as error:
                    return failure(502, message, f"the server did not start: {error.strerror}")
            return session_id, self._servers[session_id]

    async def _run(self, session_id: str, *, task_status: TaskStatus[None]) -> None:
        async with running(self._command) as process:
            with anyio.CancelScope() as stop:
                server = _Server(process, stop, is_shared=session_id == _STATELESS)
                self._servers[session_id] = server
                task_status.started()
                await server.sort()
                self._end(session_id)

    def _end(self, session_id: str) -> None:
        if server := self._servers.pop(session_id, None):
            server.stop.cancel()


@asynccontextmanager
async def processes_of(command: list[str]) -> AsyncIterator[Processes]:
    async with anyio.create_task_group() as tasks:
        yield Processes(command, tasks)
        tasks.cancel_scope.cancel()


def _renumbered(request: Json) -> Json:
    """Clients that share a process choose the same ids."""
    key = secrets.token_hex(8)
    meta: dict[str, Any] = wire.meta_of(request)
    if "progressToken" in meta:
        meta = meta | {"progressToken": key}
    return request | {"id": key, "params": wire.params_of(request) | {"_meta": meta}}


async def _until_answered(queue: _Queue) -> AsyncIterator[Event]:
    while (message := await queue.get()) is not None:
        yield Event(message)
        if wire.is_answer(message):
            return
