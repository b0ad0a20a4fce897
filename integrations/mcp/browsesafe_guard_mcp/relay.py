"""Carry messages between a client and a server.

It has no session of its own, so the two agree on a protocol version and on features between them.
"""

import logging
from typing import Any, Literal

import anyio
import anyio.to_thread
from mcp.shared.message import SessionMessage
from mcp.types import (
    INTERNAL_ERROR,
    ErrorData,
    JSONRPCError,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
)

from browsesafe_guard import Guard
from browsesafe_guard_mcp.answers import Answers

_log = logging.getLogger(__name__)
_MALFORMED = "browsesafe-guard blocked this content: the server's answer could not be checked."


class Relay:
    def __init__(self, guard: Guard, client: tuple[Any, Any], server: tuple[Any, Any]) -> None:
        self._from_client, self._to_client = client
        self._from_server, self._to_server = server
        self._answers = Answers(guard)
        # By the id's text, since clients take "7" as an answer to 7.
        self._waiting: dict[str, JSONRPCRequest] = {}

    async def run(self) -> Literal["client", "server"]:
        """Returns the side that hung up."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._carry_to_server, tasks.cancel_scope)
            await self._carry_to_client()
            tasks.cancel_scope.cancel()
            return "server"
        await self._to_client.aclose()
        return "client"

    async def _carry_to_server(self, relay: anyio.CancelScope) -> None:
        async for item in self._from_client:
            if isinstance(item, Exception):  # a line that is no message; the SDK has answered it
                continue
            message = item.message
            if isinstance(message, JSONRPCRequest):
                self._waiting[str(message.id)] = message
            elif isinstance(message, JSONRPCResponse):
                self._answers.playwright.note_roots(message.result)
            elif (
                isinstance(message, JSONRPCNotification)
                and message.method == "notifications/cancelled"
            ):
                self._waiting.pop(str((message.params or {}).get("requestId")), None)
            try:
                await self._to_server.send(item)
            except anyio.BrokenResourceError:
                return  # the server is gone, but its last answers may still be on their way
        relay.cancel()

    async def _carry_to_client(self) -> None:
        async with anyio.create_task_group() as checks:
            async for item in self._from_server:
                if isinstance(item, Exception):  # the SDK has logged it
                    continue
                message = item.message
                if not isinstance(message, JSONRPCResponse | JSONRPCError):
                    await self._to_client.send(item)
                    continue
                request = self._waiting.pop(str(message.id), None)
                if isinstance(message, JSONRPCResponse) and request is None:
                    continue  # cancelled or never asked for, so there is no telling what it holds
                if isinstance(message, JSONRPCResponse):
                    self._answers.playwright.note_server(message.result)
                if self._answers.needs_check(request, message):
                    checks.start_soon(self._check, request, message)  # it holds up nothing else
                else:
                    await self._to_client.send(item)

    async def _check(
        self, request: JSONRPCRequest | None, answer: JSONRPCResponse | JSONRPCError
    ) -> None:
        try:
            answer = await anyio.to_thread.run_sync(
                self._answers.check, request, answer, abandon_on_cancel=True
            )
        except Exception:  # whatever broke, the answer was not checked
            _log.exception("an answer could not be checked")
            error = ErrorData(code=INTERNAL_ERROR, message=_MALFORMED)
            answer = JSONRPCError(jsonrpc="2.0", id=answer.id, error=error)
        await self._to_client.send(SessionMessage(answer))
