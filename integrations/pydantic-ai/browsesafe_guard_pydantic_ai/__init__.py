"""Check what a Pydantic AI agent's tools return, and what the agent sends to them."""

import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from pydantic_ai import CallToolsNode, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessage, ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext, infer_model
from pydantic_ai.tools import ToolDefinition

from browsesafe_guard import Channel, Guard
from browsesafe_guard.toolcalls import (
    ModelOpinions,
    ResultChecker,
    check_description,
    default_guard,
    in_thread,
)
from browsesafe_guard_pydantic_ai.opinion import complete, task_of
from browsesafe_guard_pydantic_ai.run import GuardedRun

__all__ = ["GuardCapability"]


@dataclass
class GuardCapability(AbstractCapability[Any]):
    """Checks each tool result once, and leaves the checked result in the run's history.

    Make one for each agent. `second_opinion` is True to ask the agent's own model about doubtful
    text, or another model to ask.
    """

    guard: Guard = field(default_factory=default_guard)
    _: KW_ONLY
    second_opinion: bool | Model | str = False

    def __post_init__(self) -> None:
        choice = self.second_opinion
        if not isinstance(choice, bool | Model | str):
            raise TypeError("second_opinion is True or a model; give a function to the Guard")
        model = choice if isinstance(choice, bool) else infer_model(choice)
        self._opinions = ModelOpinions(model, complete, lambda model: model.model_name)
        self._session = self.guard.session("pydantic-ai")
        described = self.guard.session("pydantic-ai-descriptions").through(Channel("redaction"))
        self._descriptions = ResultChecker(described)
        self._run = self._new_run()

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # a Guard cannot be written in an agent's spec file

    def get_ordering(self) -> CapabilityOrdering:
        """Ahead of any capability that shows the history to a model, say to summarise it."""
        return CapabilityOrdering(position="outermost")

    async def for_run(self, ctx: RunContext[Any]) -> "GuardCapability":
        capability = copy.copy(self)
        capability._run = self._new_run()  # noqa: SLF001
        return capability

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        with self._run.enqueued.watching(ctx):
            return await handler()

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        if not any(map(_is_from_mcp, tool_defs)):
            return tool_defs
        return await in_thread(lambda: [t for t in map(self._described, tool_defs) if t])

    async def after_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        """A call that is deferred to the program gets this far too."""
        await self._run.check_arguments(ctx, call, tool_def)
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Any,
    ) -> Any:
        """Here, a result is checked before the run's events show it."""
        return await self._run.execute(ctx, call, tool_def, args, handler)

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """A deferred call's result comes from the program, so no tool is executed for it."""
        if isinstance(node, CallToolsNode) and node.tool_call_results:
            node.tool_call_results = await in_thread(
                self._run.check_deferred, ctx, node.model_response, node.tool_call_results
            )
        return node

    async def process_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        """It meets whatever has come by another way than a tool's execution."""
        await self._run.enqueued.check()
        return await in_thread(self._run.check_history, ctx, messages)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        await self._run.enqueued.check()  # a tool's background task can add to it until now
        return request_context

    def _new_run(self) -> GuardedRun:
        return GuardedRun(
            lambda ctx: self._opinions.session_for(self._session, ctx.model, task_of(ctx))
        )

    def _described(self, tool: ToolDefinition) -> ToolDefinition | None:
        if not _is_from_mcp(tool):
            return tool
        given = {
            "name": tool.name,
            "description": tool.description,
            "parameters_json_schema": tool.parameters_json_schema,
            "return_schema": tool.return_schema,
        }
        checked = check_description(self._descriptions, given, "parameters_json_schema")
        if checked is None or checked["name"] != tool.name:
            return None
        changes: dict[str, Any] = {"return_schema": None} | checked
        return tool if checked is given else replace(tool, **changes)


def _is_from_mcp(tool: ToolDefinition) -> bool:
    """The others were described by the developer."""
    return {"meta", "annotations"} <= (tool.metadata or {}).keys()
