"""Serve clients over Streamable HTTP."""

import ipaddress
import secrets
import socket
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
import uvicorn
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.relay import Relay
from browsesafe_guard_mcp.transports.exchange import SESSION_ID, Endpoint, Event
from browsesafe_guard_mcp.transports.responses import Response
from browsesafe_guard_mcp.wire import Json

PATH = "/mcp"
_REMEMBERED_SESSIONS = 4096
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_ABOUT_THIS_HOP = {
    *("accept-encoding", "connection", "content-length", "cookie", "expect", "host"),
    *("keep-alive", "origin", "proxy-authorization", "te", "transfer-encoding", "upgrade"),
}


class _Refused(Exception):
    def __init__(self, status: int, why: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(why)
        self.status, self.headers = status, headers or {}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class Listener:
    """An ASGI application. With a `token`, clients must show it, and it is not passed on."""

    def __init__(self, relay: Relay, server: Endpoint, host: str, token: str | None) -> None:
        self._sessionless, self._server, self._token = relay, server, token
        self._sessions: dict[str, Relay] = {}
        hosts = [name + port for name in (*_LOOPBACK_NAMES, host) for port in ("", ":*")]
        # A web page must not reach a server on its reader's own machine.
        self._security = TransportSecurityMiddleware(
            TransportSecuritySettings(
                allowed_hosts=hosts,
                allowed_origins=[f"http://{name}" for name in hosts],
                validate_host=is_loopback(host),
            )
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, response = Request(scope, receive), Response(send)
        if refusal := await self._security.validate_request(request, request.method == "POST"):
            await refusal(scope, receive, send)
            return
        try:
            headers = self._admit(request)
            message = await _message(request) if request.method == "POST" else None
            relay = self._relay_for(headers.get(SESSION_ID), message)
        except _Refused as refused:
            response.status, response.headers = refused.status, refused.headers
            await response.write_message(wire.error(None, str(refused), wire.INVALID_REQUEST))
            return
        except ClientDisconnect:
            return
        carry = partial(self._carry, relay, request.method, headers, message, response)
        await _until_hung_up(receive, carry)
        await response.end()

    def _admit(self, request: Request) -> dict[str, str]:
        """The headers to pass on."""
        if request.scope["path"].rstrip("/") != PATH:
            raise _Refused(404, f"MCP is served at {PATH}")
        if request.method not in ("GET", "POST", "DELETE"):
            raise _Refused(405, "use GET, POST or DELETE", {"allow": "GET, POST, DELETE"})
        headers = {k: v for k, v in request.headers.items() if k not in _ABOUT_THIS_HOP}
        if not all(value.isascii() for value in headers.values()):
            raise _Refused(400, "a header is not in ASCII")
        if self._token:
            scheme, _, shown = headers.pop("authorization", "").partition(" ")
            is_right = secrets.compare_digest(shown.encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise _Refused(401, "the token is missing or wrong", {"www-authenticate": "Bearer"})
        return headers

    def _relay_for(self, session_id: str | None, message: Json | None) -> Relay:
        if session_id is None:
            starts_session = message is not None and message.get("method") == "initialize"
            return self._sessionless.fork(shares_state=not starts_session)
        if session_id not in self._sessions:  # the protocol has the client start a new one
            raise _Refused(404, "the session has ended")
        self._sessions[session_id] = self._sessions.pop(session_id)  # now the most recent
        return self._sessions[session_id]

    async def _carry(
        self,
        relay: Relay,
        method: str,
        headers: dict[str, str],
        message: Json | None,
        response: Response,
    ) -> None:
        if message and (own_answer := await relay.from_client(message)):
            response.status = 200 if wire.is_request(message) else 202
            await own_answer(response.write_message)
            return

        async def to_server(answer: Json) -> None:
            async with self._server.exchange("POST", headers, answer):
                pass

        async with (
            self._server.exchange(method, headers, message) as reply,
            anyio.create_task_group() as tasks,
        ):
            response.status, response.headers = reply.status, await relay.headers(reply.headers)
            if SESSION_ID not in headers and SESSION_ID in reply.headers:
                self._remember(reply.headers[SESSION_ID], relay)
            elif method == "DELETE" and reply.status < 300:
                self._sessions.pop(headers.get(SESSION_ID, ""), None)
            if method == "GET" and reply.status == 200:
                await response.open_stream()
            tasks.start_soon(response.keep_alive)
            async for event in reply.events:
                if event.message:
                    # The id follows its message: a client that resumes from it has had that.
                    write = partial(_write, response, event)
                    await relay.from_server(event.message, write, to_server)
                elif event.id or event.retry is not None:
                    await response.write(event)
            tasks.cancel_scope.cancel()

    def _remember(self, session_id: str, relay: Relay) -> None:
        self._sessions[session_id] = relay
        if len(self._sessions) > _REMEMBERED_SESSIONS:
            del self._sessions[next(iter(self._sessions))]


async def serve_http(listener: Listener, listening: socket.socket) -> None:
    config = uvicorn.Config(
        listener, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=2
    )
    await uvicorn.Server(config).serve([listening])


async def _write(response: Response, event: Event, message: Json) -> None:
    """The guard's own question to the client has no place in the server's stream."""
    is_servers = event.message is not None and wire.is_answer(event.message) == wire.is_answer(
        message
    )
    await response.write(event._replace(message=message) if is_servers else Event(message))


async def _message(request: Request) -> Json:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > wire.MAX_BYTES:
            raise _Refused(413, wire.TOO_LARGE)
    try:
        [message] = wire.parse(bytes(body))
    except ValueError:
        raise _Refused(400, "the body is not one MCP message") from None
    return message


async def _until_hung_up(receive: Receive, work: Callable[[], Awaitable[None]]) -> None:
    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        await work()
        tasks.cancel_scope.cancel()
