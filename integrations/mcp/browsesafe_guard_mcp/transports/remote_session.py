"""A remote server for a client on stdio, which knows nothing of sessions, headers and streams."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import TaskGroup
from mcp.shared import inbound

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.transports.exchange import LAST_EVENT_ID, SESSION_ID, Endpoint, Event
from browsesafe_guard_mcp.wire import Json

_log = logging.getLogger(__name__)
_RESUMPTIONS = 3  # in a row, that bring nothing new
_RETRY_MS = 1000
_GOODBYE_SECONDS = 2


class RemoteSession:
    def __init__(self, endpoint: Endpoint, tasks: TaskGroup) -> None:
        self._endpoint, self._tasks = endpoint, tasks
        self._headers: dict[str, str] = {}
        self._header_maps: dict[str, dict[tuple[str, ...], str]] = {}
        self._stateless_calls: dict[str, anyio.CancelScope] = {}
        self._arrived, self._arrivals = anyio.create_memory_object_stream[Json]()

    def messages(self) -> AsyncIterator[Json]:
        """Ends when the server has dropped the session, so that the client starts afresh."""
        return self._arrivals

    async def send(self, message: Json) -> None:
        if wire.is_request(message):
            scope = anyio.CancelScope()
            if wire.stateless_version(message):
                self._stateless_calls[str(message["id"])] = scope
            self._tasks.start_soon(self._call, message, scope)
            return
        method, cancelled = message.get("method"), str(wire.params_of(message).get("requestId"))
        if method == "notifications/cancelled" and cancelled in self._stateless_calls:
            self._stateless_calls[cancelled].cancel()  # closing its stream is the signal
            return
        async with self._endpoint.exchange("POST", self._headers_for(message), message) as reply:
            if reply.status >= 300:
                _log.warning("the server refused a message with HTTP status %d", reply.status)
        if method == "notifications/initialized":
            self._tasks.start_soon(self._follow, None)

    async def end(self) -> None:
        if SESSION_ID in self._headers:
            with anyio.move_on_after(_GOODBYE_SECONDS, shield=True):
                async with self._endpoint.exchange("DELETE", self._headers):
                    pass

    async def _call(self, request: Json, scope: anyio.CancelScope) -> None:
        with scope:
            if not await self._follow(request):
                why = "the server's stream ended without an answer"
                await self._hand_over(wire.error(request["id"], why))
        self._stateless_calls.pop(str(request["id"]), None)

    async def _follow(self, request: Json | None) -> bool:
        """Reads the request's stream, or else the server's own. True if the request is answered."""
        last, fruitless, unsent = Event(None), 0, request
        while fruitless < _RESUMPTIONS:
            resumed = {LAST_EVENT_ID: last.id} if last.id else {}
            method, headers = "GET", self._headers | resumed
            if unsent:
                method, headers = "POST", self._headers_for(unsent)
            async with self._endpoint.exchange(method, headers, unsent) as reply:
                if not unsent and reply.status != 200:
                    return False
                if unsent and unsent["method"] == "initialize" and SESSION_ID in reply.headers:
                    self._headers[SESSION_ID] = reply.headers[SESSION_ID]
                # Gateways end an idle stream, and the server's own may well be idle for hours.
                unsent, fruitless = None, fruitless + bool(request)
                async for event in reply.events:
                    if event.message or event.id:
                        fruitless = 0
                    last = Event(None, event.id or last.id, event.retry or last.retry)
                    if event.message and await self._receive(request, event.message):
                        if reply.status == 404 and SESSION_ID in headers:
                            self._arrived.close()
                        return True
            if request and not last.id:
                return False
            await anyio.sleep((last.retry or _RETRY_MS) / 1000)
        return False

    async def _receive(self, request: Json | None, message: Json) -> bool:
        is_its_answer = request is not None and wire.is_answer(message)
        if request and is_its_answer:
            message["id"] = request["id"]  # an error may name none
            self._note(request["method"], wire.result_of(message))
        await self._hand_over(message)
        return is_its_answer

    async def _hand_over(self, message: Json) -> None:
        with suppress(anyio.ClosedResourceError):
            await self._arrived.send(message)

    def _note(self, method: str, result: Json) -> None:
        match method, result:
            case "initialize", {"protocolVersion": str(version)}:
                header = inbound.encode_header_value(version)
                self._headers[inbound.MCP_PROTOCOL_VERSION_HEADER] = header
            case "tools/list", {"tools": list(tools)}:
                for tool in tools:
                    match tool:
                        case {"name": str(name), "inputSchema": schema}:
                            if not inbound.find_invalid_x_mcp_header(schema):
                                self._header_maps[name] = inbound.x_mcp_header_map(schema)

    def _headers_for(self, message: Json) -> dict[str, str]:
        """A stateless request repeats parts of its body in headers, for gateways to route by."""
        if (version := wire.stateless_version(message)) is None:
            return dict(self._headers)
        method, params = message["method"], wire.params_of(message)
        values = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        name = params.get(inbound.NAME_BEARING_METHODS.get(method, "taskId"))
        if isinstance(name, str):
            values[inbound.MCP_NAME_HEADER] = name
        headers = {key: inbound.encode_header_value(value) for key, value in values.items()}
        header_map = self._header_maps.get(str(name), {}) if method == "tools/call" else {}
        return headers | inbound.mcp_param_headers(header_map, params.get("arguments") or {})


@asynccontextmanager
async def session_with(endpoint: Endpoint) -> AsyncIterator[RemoteSession]:
    async with anyio.create_task_group() as tasks:
        session = RemoteSession(endpoint, tasks)
        try:
            yield session
        finally:
            tasks.cancel_scope.cancel()
            await session.end()
