"""Ask the client's own model for a second opinion, while a result waits.

Before 2026-07-28 the question is a request to the client. Since then it is an interim result, and
the client repeats its call with the reply. The guard answers that call: the tool runs only once.
"""

import asyncio
import secrets
from contextvars import ContextVar
from typing import Any, NamedTuple

from browsesafe_guard import ChatJudge, SecondOpinion
from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.wire import Json, Send

_METHOD = "sampling/createMessage"
_PREFIX = "browsesafe-guard-"
_MAX_TOKENS = 500
_KEPT_SECONDS = 600  # for a client that never repeats its call
_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_MAY_BE_INTERRUPTED = ("tools/call", "resources/read", "prompts/get")


class _Question(NamedTuple):
    params: Json
    reply: asyncio.Future[Json]


class Held(NamedTuple):
    """An answer whose check is under way."""

    checked: asyncio.Future[Json]
    questions: asyncio.Queue[_Question]


questions_of_check: ContextVar[asyncio.Queue[_Question]] = ContextVar("questions_of_check")


async def _complete(system: str, user: str) -> str:
    message = {"role": "user", "content": {"type": "text", "text": user}}
    params = {"systemPrompt": system, "messages": [message], "maxTokens": _MAX_TOKENS}
    question = _Question(params, asyncio.get_running_loop().create_future())
    questions_of_check.get().put_nowait(question)
    content = (await question.reply)["content"]  # if it is missing, the client has declined
    blocks = content if isinstance(content, list) else [content]
    return "".join(block.get("text", "") for block in blocks)


class Sampling:
    def __init__(self) -> None:
        self.opinion = SecondOpinion(ChatJudge(_complete, "the MCP client's model"))
        self._open: dict[str, tuple[_Question, Held]] = {}

    def is_possible(self, request: Json, declared: Json) -> bool:
        """`declared` is what the client said that it can do in its handshake, if there was one."""
        capabilities = wire.meta_of(request).get(_CAPABILITIES, declared)
        can_sample = isinstance(capabilities, dict) and "sampling" in capabilities
        return can_sample and request["method"] in _MAY_BE_INTERRUPTED

    async def deliver(self, held: Held, request: Json, to_client: Send) -> None:
        """Sends the check's questions, and then the checked answer."""
        while question := await _next_question(held):
            key = _PREFIX + secrets.token_hex(16)
            self._open[key] = question, held
            asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._open.pop, key, None)
            asking = {"method": _METHOD, "params": question.params}
            if wire.stateless_version(request):
                interim = {"inputRequests": {key: asking}, "requestState": key}
                await to_client(
                    wire.answer(request["id"], {"resultType": "input_required"} | interim)
                )
                return
            await to_client({"jsonrpc": "2.0", "id": key} | asking)
        await to_client(held.checked.result() | {"id": request["id"]})

    def is_reply(self, message: Json) -> bool:
        return _key_of(message).startswith(_PREFIX)

    async def take_reply(self, message: Json, to_client: Send) -> None:
        key, is_repeated_call = _key_of(message), wire.is_request(message)
        question, held = self._open.pop(key, (None, None))
        if question and not question.reply.done():  # or it has come too late
            replies = wire.params_of(message).get("inputResponses")
            reply = replies.get(key) if isinstance(replies, dict) else wire.result_of(message)
            question.reply.set_result(reply or {})
        if is_repeated_call and held:
            await self.deliver(held, message, to_client)
        elif is_repeated_call:
            why = "the call was carried out, but browsesafe-guard no longer has its result"
            await to_client(wire.error(message["id"], why))


def _key_of(message: Json) -> str:
    is_answer = wire.is_answer(message)
    return str(message["id"] if is_answer else wire.params_of(message).get("requestState"))


async def _next_question(held: Held) -> _Question | None:
    waiting = asyncio.ensure_future(held.questions.get())
    try:
        either: list[asyncio.Future[Any]] = [waiting, held.checked]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return None if held.checked.done() else waiting.result()
    finally:
        waiting.cancel()
