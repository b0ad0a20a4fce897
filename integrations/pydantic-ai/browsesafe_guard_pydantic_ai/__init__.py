"""Check what a Pydantic AI agent's tools return."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import CallToolsNode, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.tools import ToolDefinition

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import ResultChecker, default_guard, requested_url
from browsesafe_guard_pydantic_ai.content import check_content

__all__ = ["GuardCapability"]

_CLIENT = "pydantic-ai"


@dataclass
class GuardCapability(AbstractCapability[Any]):
    """Checks each tool result once, and leaves the checked result in the run's history."""

    guard: Guard = field(default_factory=default_guard)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # a Guard cannot be written in an agent's spec file

    def get_ordering(self) -> CapabilityOrdering:
        """Ahead of any capability that shows the history to a model, say to summarise it."""
        return CapabilityOrdering(position="outermost")

    async def process_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        """Unlike the hooks on a tool's execution, this also meets errors and deferred results."""
        return await asyncio.to_thread(self._check_new_results, messages)

    async def after_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        result: Any,
    ) -> Any:
        return await self._check_extra_content(result, requested_url(args))

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """A deferred call's result comes from the program, so no tool is executed for it."""
        if isinstance(node, CallToolsNode) and node.tool_call_results:
            node.tool_call_results = {
                call: await self._check_extra_content(result, None)
                for call, result in node.tool_call_results.items()
            }
        return node

    async def _check_extra_content(self, result: Any, url: str | None) -> Any:
        """In the history, a tool's extra content cannot be told from the user's own words."""
        if not isinstance(result, ToolReturn) or not result.content:
            return result
        checker = ResultChecker(self.guard.session(_CLIENT))
        content = await asyncio.to_thread(check_content, checker, result.content, url)
        return result if content is result.content else replace(result, content=content)

    def _check_new_results(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """Whatever precedes the model's last response was checked before the model read it."""
        answered = [n for n, message in enumerate(messages) if isinstance(message, ModelResponse)]
        start = answered[-1] + 1 if answered else 0
        urls = {
            part.tool_call_id: requested_url(part.args_as_dict())
            for message in messages[max(start - 1, 0) : start]
            for part in message.parts
            if isinstance(part, ToolCallPart)
        }
        return messages[:start] + [
            replace(message, parts=[self._check_part(part, urls) for part in message.parts])
            if isinstance(message, ModelRequest)
            else message
            for message in messages[start:]
        ]

    def _check_part(self, part: Any, urls: dict[str, str | None]) -> Any:
        # Its subclasses are the framework's own: instructions and tools that the developer wrote.
        if type(part) is not ToolReturnPart:
            return part
        checker = ResultChecker(self.guard.session(_CLIENT))
        content = check_content(checker, part.content, urls.get(part.tool_call_id))
        return part if content is part.content else replace(part, content=content)
