"""A guardrail for the LiteLLM proxy. It checks what tools return, and what they are called with."""

import functools
from collections.abc import AsyncGenerator
from typing import Any

from cachetools import TTLCache
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.proxy.guardrails.guardrail_hooks.unified_guardrail.unified_guardrail import (
    UnifiedLLMGuardrails,
)
from litellm.types.guardrails import GuardrailEventHooks

from browsesafe_guard import Guard, Session
from browsesafe_guard.toolcalls import Blocked, ToolCall, in_thread
from browsesafe_guard_litellm.answers import Answers
from browsesafe_guard_litellm.conversation import (
    Checked,
    Conversation,
    Untrusted,
    last_user_text,
    tool_and_arguments,
)

__all__ = ["Guardrail"]

_CONVERSATIONS = ("messages", "input")
_CALLS_UNDER_WAY, _LONGEST_CALL_SECONDS = 100_000, 2 * 3600
_Unified: Any = UnifiedLLMGuardrails  # it has no types


class Guardrail(CustomGuardrail):
    """`policy`, `guard_model`, `device` and `audit` come from the entry's `litellm_params`."""

    # LiteLLM's common form of a request leaves out files, and cannot replace a block by a notice.
    use_native_lifecycle_hooks = True

    def __init__(
        self,
        policy: str = "balanced",
        guard_model: str | None = None,
        device: str = "auto",
        audit: str | None = None,
        **options: Any,
    ) -> None:
        # Whatever `mode` says: in any other, the model would get the unchecked request.
        options["event_hook"] = [GuardrailEventHooks.pre_call, GuardrailEventHooks.post_call]
        if options.get("run_in_parallel") or options.get("scan_raw_request"):
            raise ValueError("LiteLLM would drop this guardrail's edits: use neither option")
        super().__init__(**options)
        self._guard = Guard(policy, guard_model, device, audit)
        self._answers = Answers(self._guard)
        self._usual_session = functools.lru_cache(self._guard.session)  # it reads nothing
        self._watching: TTLCache[Any, list[Session]] = TTLCache(
            _CALLS_UNDER_WAY, _LONGEST_CALL_SECONDS
        )

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: Any
    ) -> dict[str, Any]:
        client = user_api_key_dict.key_alias or "litellm"
        sessions = [self._usual_session(client)]

        def checked(items: list[Any]) -> list[Any]:
            task = last_user_text(items)

            def check(part: Untrusted) -> Checked:
                answer = self._answers.get(part, client, task)
                sessions.extend(filter(None, [answer.session]))
                is_same = answer.checked.content is None
                return answer.checked._replace(content=part.content) if is_same else answer.checked

            return Conversation(check).checked(items)

        for key in _CONVERSATIONS:
            if isinstance(data.get(key), list):
                data[key] = await in_thread(checked, data[key])
        if watching := [session for session in sessions if session.watches_requests]:
            self._watching[data.get("litellm_call_id")] = watching
        return data

    # LiteLLM finds the tool calls in each kind of answer, and hands them to `apply_guardrail`.

    async def async_post_call_success_hook(
        self, data: dict[str, Any], user_api_key_dict: Any, response: Any
    ) -> Any:
        if not self._is_watched(data):
            return response
        data["guardrail_to_apply"] = self
        return await _Unified().async_post_call_success_hook(data, user_api_key_dict, response)

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: Any, response: Any, request_data: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        if self._is_watched(request_data):
            response = _Unified().async_post_call_streaming_iterator_hook(
                user_api_key_dict,
                response,
                request_data,
                guardrail_to_apply=self,
                buffer_until_moderated_default=True,
            )
        async for chunk in response:
            yield chunk

    async def apply_guardrail(
        self, inputs: Any, request_data: dict[str, Any], input_type: str, logging_obj: Any = None
    ) -> Any:
        if input_type != "response":  # such as from /apply_guardrail, which would call it clean
            raise ValueError("this guardrail checks whole requests to a model, and no bare text")
        for call in inputs.get("tool_calls") or ():
            name, arguments = tool_and_arguments(
                call if isinstance(call, dict) else call.model_dump()
            )
            try:
                for session in self._watching.get(request_data.get("litellm_call_id"), ()):
                    await in_thread(ToolCall(session, name, arguments).check_arguments)
            except Blocked as notice:
                self.raise_passthrough_exception(str(notice), request_data)
        return inputs

    def _is_watched(self, request: dict[str, Any]) -> bool:
        """An answer that no rule could object to streams on at once."""
        return request.get("litellm_call_id") in self._watching
