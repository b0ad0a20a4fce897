"""Where content enters an agent's prompts.

The model sees a page only through what its own Python prints, so that output is what is checked.
"""

from functools import partial
from typing import Any

from browser_use import llm
from pydantic_ai import RunContext, capabilities
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelRetry, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelRequest, UserPromptPart

from browsesafe_guard import ModelReply, Session
from browsesafe_guard.toolcalls import Blocked, ModelOpinions, ToolCall, in_thread
from browsesafe_guard_browser_use.v1.results import check_failure, check_result, urls_in


class Hooks:
    def __init__(self, agent: Any, session: Session, second_opinion: Any) -> None:
        self._agent, self._session = agent, session
        if not isinstance(second_opinion, bool):
            second_opinion, _ = llm.resolve_model(llm.as_chat_model(second_opinion))
        self._opinions = ModelOpinions(second_opinion, _complete, lambda model: model.model_name)
        self._build, self._final_screenshot = agent._build, agent._final_screenshot
        self._for_run = session

    def install(self) -> None:
        agent = self._agent
        agent._build, agent._final_screenshot = self.build, self.final_screenshot
        if agent._agent is not None:  # it has run before
            self._add_capability()

    def build(self) -> None:
        self._build()
        self._add_capability()

    def _add_capability(self) -> None:
        hooks = capabilities.Hooks(
            before_run=self.before_run,
            tool_execute=self.execute,
            # Around browser-use's own, which takes `sensitive_data` out of results.
            ordering=capabilities.CapabilityOrdering(position="outermost"),
        )
        inner = self._agent._agent
        inner.run = partial(inner.run, capabilities=[hooks])

    async def before_run(self, ctx: RunContext[Any]) -> None:
        task = ctx.prompt if isinstance(ctx.prompt, str) else None
        self._for_run = self._opinions.session_for(self._session, self._agent._model, task)
        repl = ctx.deps.repl
        repl.call = partial(self.call_repl, partial(type(repl).call, repl))

    async def execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        name, arguments = call.tool_name, call.args_as_dict()
        checked = ToolCall(self._for_run, name, arguments, tool_def.parameters_json_schema)
        urls = urls_in(arguments["code"]) if name == "python" else []
        try:
            await in_thread(checked.check_arguments, urls=urls)
        except Blocked as notice:
            raise ToolFailed(str(notice)) from None
        try:
            result = await handler(args)
        except (ModelRetry, ToolFailed, ToolRetryError, ToolFailedError) as error:
            await in_thread(check_failure, checked, error)
            raise
        return await in_thread(check_result, checked, result)

    async def call_repl(
        self, call: Any, operation: str, code: str, *args: Any, **kwargs: Any
    ) -> Any:
        """`finish_from_repl` is no ordinary tool. It runs code too, and delivers what a page wrote
        to the judge and to the caller."""
        if operation != "eval":
            return await call(operation, code, *args, **kwargs)
        delivery = ToolCall(self._for_run, "finish_from_repl", {"expression": code})
        try:
            await in_thread(delivery.check_arguments, urls=urls_in(code))
            reply = await call(operation, code, *args, **kwargs)
            for key in ("value", "error"):
                reply[key] = await in_thread(delivery.checker.text, reply.get(key), None)
        except Blocked as notice:
            return {"value": None, "error": str(notice)}
        return reply

    async def final_screenshot(self) -> bytes | None:
        """It goes to the judge, and has no room for a notice."""
        image: bytes | None = await self._final_screenshot()
        checker = ToolCall(self._for_run, "screenshot", None).checker
        try:
            return image and await in_thread(checker.file, image, "image/jpeg", None)
        except Blocked:
            return None


async def _complete(model: Any, system: str, user: str) -> ModelReply:
    reply = await model_request(model, [ModelRequest([UserPromptPart(user)], instructions=system)])
    return ModelReply(reply.text or "", reply.usage.input_tokens, reply.usage.output_tokens)
