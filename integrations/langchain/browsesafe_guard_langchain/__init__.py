"""Check what a LangChain agent's tools return, and what the agent sends to them."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from browsesafe_guard import Channel, Guard
from browsesafe_guard.toolcalls import (
    Blocked,
    ModelOpinions,
    ResultChecker,
    ToolCall,
    check_description,
    default_guard,
    in_thread,
)
from browsesafe_guard_langchain.opinion import complete, name_of, task_in
from browsesafe_guard_langchain.results import ResultCheck

__all__ = ["GuardMiddleware"]

_Result = ToolMessage | Command[Any]


class GuardMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """List it first, so that it also checks what other middleware makes of a tool's result.

    Make one for each agent. `second_opinion` is True to ask the agent's own model about doubtful
    text, or another chat model to ask.
    """

    def __init__(
        self, guard: Guard | None = None, *, second_opinion: bool | BaseChatModel = False
    ) -> None:
        super().__init__()
        if not isinstance(second_opinion, bool | BaseChatModel):
            raise TypeError("second_opinion is True or a chat model; give a function to the Guard")
        guard = guard or default_guard()
        self._session = guard.session("langchain")
        described = guard.session("langchain-descriptions").through(Channel("redaction"))
        self._descriptions = ResultChecker(described)
        self._opinions = ModelOpinions(second_opinion, complete, name_of)
        self._agents_model: BaseChatModel | None = None

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        return handler(self._with_checked_tools(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return await handler(await in_thread(self._with_checked_tools, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        call = self._call(request)
        return _refusal(call, request) or _checked(call, request, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        call = self._call(request)
        if refusal := await in_thread(_refusal, call, request):
            return refusal
        return await in_thread(_checked, call, request, await handler(request))

    def _call(self, request: ToolCallRequest) -> ToolCall:
        task = task_in(_history(request))
        session = self._opinions.session_for(self._session, self._agents_model, task)
        schema = {"properties": request.tool.args} if request.tool else None
        return ToolCall(session, request.tool_call["name"], request.tool_call["args"], schema)

    def _with_checked_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        self._agents_model = request.model
        tools = (self._described(tool) for tool in request.tools)
        return request.override(tools=[tool for tool in tools if tool is not None])

    def _described(self, tool: BaseTool | dict[str, Any]) -> BaseTool | dict[str, Any] | None:
        """A tool that is defined by a JSON Schema, not by Python code, came from a server."""
        if not (isinstance(tool, BaseTool) and isinstance(tool.args_schema, dict)):
            return tool
        given = {"name": tool.name, "description": tool.description, "schema": tool.args_schema}
        checked = check_description(self._descriptions, given, "schema")
        if checked is None or checked["name"] != tool.name:
            return None
        changes = {"description": checked["description"], "args_schema": checked["schema"]}
        return tool if checked is given else tool.model_copy(update=changes)


def _history(request: ToolCallRequest) -> list[BaseMessage]:
    return request.state.get("messages", []) if isinstance(request.state, dict) else []


def _refusal(call: ToolCall, request: ToolCallRequest) -> ToolMessage | None:
    try:
        call.check_arguments()
    except Blocked as notice:
        name, call_id = request.tool_call["name"], request.tool_call["id"]
        return ToolMessage(str(notice), name=name, tool_call_id=call_id, status="error")
    return None


def _checked(call: ToolCall, request: ToolCallRequest, result: _Result) -> _Result:
    checked: _Result = ResultCheck(call, _history(request)).check(result)
    return checked
