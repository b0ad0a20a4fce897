"""The checks of one run. Each result is checked once, at the first place where it is met."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeGuard

from pydantic_ai import ModelRetry, RunContext, ToolFailed
from pydantic_ai.exceptions import ToolFailedError, ToolRetryError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from browsesafe_guard import Session
from browsesafe_guard.toolcalls import Blocked, ToolCall, in_thread
from browsesafe_guard_pydantic_ai.content import check_content, check_message
from browsesafe_guard_pydantic_ai.enqueued import Enqueued, running_call

# The framework's own tools give instructions and names of tools, which the developer wrote.
_OWN_KINDS = ("capability-load", "tool-search")


class GuardedRun:
    def __init__(self, session_for: Callable[[RunContext[Any]], Session]) -> None:
        self._session_for = session_for
        self.enqueued = Enqueued()
        self._checked_calls: set[str] = set()
        self._checked_prompts = self.enqueued.checked

    async def check_arguments(
        self, ctx: RunContext[Any], part: ToolCallPart, tool: ToolDefinition
    ) -> None:
        try:
            await in_thread(self._call(ctx, part, tool).check_arguments)
        except Blocked as notice:
            self._checked_calls.add(part.tool_call_id)
            raise ToolFailed(str(notice)) from None

    async def execute(
        self,
        ctx: RunContext[Any],
        part: ToolCallPart,
        tool: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        if tool.tool_kind in _OWN_KINDS:
            return await handler(args)
        call = self._call(ctx, part, tool)
        token = running_call.set(call)
        try:
            result = await handler(args)
        except (ModelRetry, ToolFailed, ToolRetryError, ToolFailedError) as error:
            await in_thread(_check_failure, call, error)
            self._checked_calls.add(part.tool_call_id)
            raise
        finally:
            running_call.reset(token)
            await self.enqueued.check()
        checked = await in_thread(self._check_result, call, result, bool(tool.tool_kind))
        self._checked_calls.add(part.tool_call_id)
        if isinstance(checked, ToolFailed):
            raise checked
        return checked

    def check_deferred(
        self, ctx: RunContext[Any], response: ModelResponse, results: dict[str, Any]
    ) -> dict[str, Any]:
        """In the history, their extra content could not be told from the user's next prompt."""
        calls = self._calls_in(ctx, [response])
        return {
            call_id: self._with_checked_extra(calls[call_id], result)
            if isinstance(result, ToolReturn) and call_id in calls
            else result
            for call_id, result in results.items()
        }

    def check_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        """Whatever precedes the model's last response was checked before the model read it."""
        answered = [n for n, message in enumerate(messages) if isinstance(message, ModelResponse)]
        start = answered[-1] + 1 if answered else 0
        calls = self._calls_in(ctx, messages[max(start - 1, 0) : start])
        checked = [
            replace(message, parts=self._check_request(ctx, message, calls))
            if isinstance(message, ModelRequest)
            else message
            for message in messages[start:]
        ]
        self._checked_calls.clear()  # some models use the same ids at every step
        return messages[:start] + checked

    def _check_result(self, call: ToolCall, result: Any, is_typed: bool) -> Any:
        given = result if isinstance(result, ToolReturn) else ToolReturn(result)
        try:
            value = check_content(call.checker, given.return_value, call.url)
        except Blocked as notice:
            if is_typed:  # the notice is not of the type that its kind of tool must return
                return ToolFailed(str(notice))
            value = str(notice)
            call.checker.warnings.clear()
        checked = self._with_checked_extra(call, replace(given, return_value=value))
        if checked.content is not given.content:
            return checked
        if value is given.return_value:
            return result
        return checked if result is given else value

    def _with_checked_extra(self, call: ToolCall, result: ToolReturn[Any]) -> ToolReturn[Any]:
        """Extra content reaches the model beside the result, so it is the place for warnings."""
        content: Any = result.content and check_message(call, result.content)
        if call.checker.warnings:
            items = [content] if isinstance(content, str) and content else content or []
            content = [*items, *call.checker.warnings]
        self._checked_prompts.append(content)
        return result if content is result.content else replace(result, content=content)

    def _check_request(
        self, ctx: RunContext[Any], request: ModelRequest, calls: dict[str, ToolCall]
    ) -> list[Any]:
        parts: list[Any] = []
        warnings: list[str] = []
        # The first request of a run may join the user's prompt to the results of earlier calls.
        has_only_tools = ctx.run_step > 1 and any(map(_is_result, request.parts))
        for part in request.parts:
            if _is_result(part) and part.tool_call_id not in self._checked_calls:
                call = calls.get(part.tool_call_id) or self._unknown_call(ctx, part.tool_name)
                part = _check_part(call, part)
                warnings += call.checker.warnings
            elif has_only_tools and isinstance(part, UserPromptPart) and self._is_new(part):
                call = self._unknown_call(ctx, "deferred")
                part = replace(part, content=check_message(call, part.content))
            parts.append(part)
        return [*parts, *map(UserPromptPart, warnings)]

    def _is_new(self, part: UserPromptPart) -> bool:
        return part.content not in self._checked_prompts

    def _call(self, ctx: RunContext[Any], part: ToolCallPart, tool: ToolDefinition) -> ToolCall:
        schema = tool.parameters_json_schema
        return ToolCall(self._session_for(ctx), part.tool_name, part.args_as_dict(), schema)

    def _calls_in(self, ctx: RunContext[Any], messages: list[Any]) -> dict[str, ToolCall]:
        session = self._session_for(ctx)
        return {
            part.tool_call_id: ToolCall(session, part.tool_name, part.args_as_dict())
            for message in messages
            for part in message.parts
            if isinstance(part, ToolCallPart)
        }

    def _unknown_call(self, ctx: RunContext[Any], tool: str) -> ToolCall:
        return ToolCall(self._session_for(ctx), tool, None)


def _is_result(part: Any) -> TypeGuard[ToolReturnPart[Any, Any]]:
    return isinstance(part, ToolReturnPart) and part.tool_kind not in _OWN_KINDS


def _check_part(call: ToolCall, part: ToolReturnPart[Any, Any]) -> ToolReturnPart[Any, Any]:
    if part.outcome != "success":
        return replace(part, content=check_message(call, part.content))
    try:
        return replace(part, content=check_content(call.checker, part.content, call.url))
    except Blocked as notice:
        call.checker.warnings.clear()
        return replace(part, content=str(notice), outcome="failed" if part.tool_kind else "success")


def _check_failure(call: ToolCall, error: Exception) -> None:
    """Changes what `error` will tell the model."""
    if isinstance(error, ModelRetry | ToolFailed):
        error.message = check_message(call, error.message)
    elif isinstance(error, ToolRetryError):
        retry = error.tool_retry
        error.tool_retry = replace(retry, content=check_message(call, retry.content))
    elif isinstance(error, ToolFailedError):
        failed = error.tool_failed
        error.tool_failed = replace(failed, content=check_message(call, failed.content))
