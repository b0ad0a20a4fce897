"""What a second opinion needs from LangChain: a call to a model, and the user's task."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from browsesafe_guard import ModelReply

_TURNS = 3  # the last one alone may be no more than "yes"


def complete(model: BaseChatModel, system: str, user: str) -> ModelReply:
    # Without the run's callbacks, or the reply would be streamed as the agent's own words.
    reply = model.invoke([SystemMessage(system), HumanMessage(user)], {"callbacks": []})
    if usage := reply.usage_metadata:
        return ModelReply(reply.text, usage["input_tokens"], usage["output_tokens"])
    return ModelReply(reply.text)


def name_of(model: BaseChatModel) -> str:
    return str(getattr(model, "model_name", None) or getattr(model, "model", model.get_name()))


def task_in(history: list[BaseMessage]) -> str | None:
    """A tool or a summary can speak as the user too, and must not get to set the task."""
    turns, is_users_turn = [], True
    for message in history:
        if isinstance(message, AIMessage):
            is_users_turn = not message.tool_calls
        is_summary = "lc_source" in message.additional_kwargs
        if isinstance(message, HumanMessage) and is_users_turn and not is_summary:
            turns.append(message.text)
    return "\n".join(turns[-_TURNS:]) or None
