"""Carry messages between one client and a server, on any transport.

It has no session of its own, so the two agree on a protocol version and on features between them.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from typing import Any

from browsesafe_guard import SecondOpinion
from browsesafe_guard.toolcalls import Blocked, in_thread
from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.checks import CALLS, Checks
from browsesafe_guard_mcp.sampling import Held, Sampling, questions_of_check
from browsesafe_guard_mcp.wire import Json, Send

OwnAnswer = Callable[[Send], Coroutine[Any, Any, None]]
"""Writes to the client what the guard has to say in the server's place."""

_log = logging.getLogger(__name__)
_UNCHECKED = "browsesafe-guard blocked this content: it could not be checked: {}."
_MALFORMED = _UNCHECKED.format("the message is not in the form that MCP gives it")
_TOO_DEEP = _UNCHECKED.format(f"its JSON is nested more than {wire.MAX_DEPTH} levels deep")
_ANSWERED = " The server did answer, so the call may have been carried out."


class Relay:
    def __init__(self, checks: Checks, sampling: Sampling | None) -> None:
        self._checks, self._sampling = checks, sampling
        # By the id's text, since clients take "7" as an answer to 7.
        self._waiting: dict[str, Json] = {}
        self._client_capabilities: Any = {}

    def fork(self, *, shares_state: bool) -> "Relay":
        """For another session, or for one request of a client that has none."""
        checks = self._checks if shares_state else self._checks.for_another_client()
        return Relay(checks, self._sampling)

    async def from_client(self, message: Json) -> OwnAnswer | None:
        """None if the message is to go on to the server."""
        if self._sampling and self._sampling.is_reply(message):
            return partial(self._sampling.take_reply, message)
        params = wire.params_of(message)
        if isinstance(message, wire.TooDeep):
            return partial(_say, wire.error(message.get("id"), _TOO_DEEP, wire.INVALID_REQUEST))
        is_watched = message.get("method") in CALLS and self._checks.session.watches_requests
        if is_watched and (
            refusal := await in_thread(self._checks.refusal, {"id": None} | message)
        ):
            return partial(_say, refusal)
        if wire.is_request(message):
            self._waiting[str(message["id"])] = message
        match message.get("method"):
            case "initialize":
                self._client_capabilities = params.get("capabilities")
            case "notifications/cancelled":
                self._waiting.pop(str(params.get("requestId")), None)
        replies = params.get("inputResponses")
        for result in replies.values() if isinstance(replies, dict) else [message.get("result")]:
            self._checks.playwright.note_roots(result)
        return None

    async def from_server(self, message: Json, to_client: Send, to_server: Send) -> None:
        if wire.is_answer(message):
            await self._answer(message, to_client)
            return
        try:
            checked = await _checked(message, self._checks.unprompted)
        except Blocked as notice:
            if wire.is_request(message):
                await to_server(wire.error(message["id"], str(notice), wire.INVALID_REQUEST))
            line = {"level": "warning", "logger": "browsesafe-guard", "data": str(notice)}
            checked = wire.notification("notifications/message", line)
        await to_client(checked)

    async def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Of those that come back from a server, only a challenge can hold words."""
        checked = dict(headers)
        if challenge := headers.get("www-authenticate"):
            checked["www-authenticate"] = await in_thread(self._checks.challenge, challenge)
        return checked

    async def _answer(self, answer: Json, to_client: Send) -> None:
        key = str(answer["id"])
        request, sampling = self._waiting.get(key), self._sampling
        if request is None and "error" not in answer:
            return  # cancelled or never asked for, so there is no telling what it holds
        if request and sampling and sampling.is_possible(request, self._client_capabilities):
            token = questions_of_check.set(asyncio.Queue())
            # A task of its own: it outlasts this request if the client has to repeat its call.
            check = asyncio.create_task(self._checked_answer(request, answer, sampling.opinion))
            held = Held(check, questions_of_check.get())
            questions_of_check.reset(token)
            await sampling.deliver(held, request, to_client)
        else:
            await to_client(await self._checked_answer(request, answer, None))
        # Only now: if the stream broke meanwhile, the server sends the answer again.
        if self._waiting.get(key) is request:
            self._waiting.pop(key, None)

    async def _checked_answer(
        self, request: Json | None, answer: Json, opinion: SecondOpinion | None
    ) -> Json:
        try:
            return await _checked(answer, lambda x: self._checks.answer(request, x, opinion))
        except Blocked as notice:
            return wire.error(answer["id"], f"{notice}{_ANSWERED}")


async def _checked(message: Json, check: Callable[[Json], Json]) -> Json:
    if isinstance(message, wire.TooDeep):
        raise Blocked(_TOO_DEEP)
    try:
        return await in_thread(check, message)
    except Blocked:
        raise
    except Exception as error:  # whatever broke, the message was not checked
        _log.error("a message could not be checked (%s)", type(error).__name__)
        raise Blocked(_MALFORMED) from None


async def _say(message: Json, to_client: Send) -> None:
    await to_client(message)
