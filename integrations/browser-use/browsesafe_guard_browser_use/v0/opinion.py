"""Ask one of browser-use's chat models for a second opinion."""

from typing import Any

from browser_use.llm.messages import SystemMessage, UserMessage

from browsesafe_guard import ModelReply


async def complete(agent: Any, model: Any, system: str, user: str) -> ModelReply:
    # As in the agent's own prompts, its `sensitive_data` is replaced by names.
    question = agent.message_manager._filter_sensitive_data(UserMessage(content=user))
    reply = await model.ainvoke([SystemMessage(content=system), question])
    if usage := reply.usage:
        return ModelReply(reply.completion, usage.prompt_tokens, usage.completion_tokens)
    return ModelReply(reply.completion)
