"""Check what a LangChain agent's tools return."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest
from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langgraph.types import Command

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import (
    Blocked,
    ResultChecker,
    check_block,
    default_guard,
    requested_url,
)

__all__ = ["GuardMiddleware"]

_Result = ToolMessage | Command[Any]


class GuardMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """List it first, so that it also checks what other middleware makes of a tool's result."""

    def __init__(self, guard: Guard | None = None) -> None:
        super().__init__()
        self._guard = guard or default_guard()

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        return self._check(request, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        return await asyncio.to_thread(self._check, request, await handler(request))

    def _check(self, request: ToolCallRequest, result: _Result) -> _Result:
        history = request.state.get("messages", []) if isinstance(request.state, dict) else []
        url = requested_url(request.tool_call["args"])
        checked: _Result = _ToolCall(
            ResultChecker(self._guard.session("langchain")), url, history
        ).check(result)
        return checked


@dataclasses.dataclass
class _ToolCall:
    checker: ResultChecker
    url: str | None
    history: list[BaseMessage]

    def check(self, result: Any) -> Any:
        if isinstance(result, list):
            return [self.check(item) for item in result]
        if isinstance(result, Command):
            return dataclasses.replace(result, update=self._update(result.update))
        return self._message(result)

    def _update(self, update: Any) -> Any:
        if isinstance(update, list):
            return self._messages(update)
        if isinstance(update, dict) and "messages" in update:
            return {**update, "messages": self._messages(update["messages"])}
        return update

    def _messages(self, messages: Any) -> list[BaseMessage]:
        """A tool that hands over to another agent sends the whole conversation along."""
        known = {message.id: message for message in self.history}
        return [
            message if known.get(message.id) == message else self._message(message)
            for message in convert_to_messages(
                messages if isinstance(messages, list) else [messages]
            )
        ]

    def _message(self, message: BaseMessage) -> BaseMessage:
        content: Any = message.content
        try:
            if isinstance(content, str):
                content = self.checker.text(content, self.url)
            else:
                content = [check_block(self.checker, block, self.url) for block in content]
        except Blocked as notice:
            content = str(notice)
        if content == message.content:
            return message
        return message.model_copy(update={"content": content})
