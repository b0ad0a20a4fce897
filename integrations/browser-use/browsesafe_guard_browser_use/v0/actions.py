"""Put an action to the outbound policy before it is taken."""

from typing import Any

from browsesafe_guard import Session
from browsesafe_guard.toolcalls import Blocked, ToolCall

_TYPED = {"input": "text", "send_keys": "keys", "select_dropdown": "text"}


def name_of(action: Any) -> str:
    return str(next(iter(action.model_dump(exclude_unset=True, exclude_none=True)), "unknown"))


def refusal(agent: Any, session: Session, action: Any, page_url: str) -> str | None:
    name = name_of(action)
    arguments = getattr(action.root if hasattr(action, "root") else action, name, None)
    if name == "done" or arguments is None:  # the model's answer to the user
        return None
    if agent.sensitive_data:  # the model writes their names, and the page gets their values
        registry = agent.tools.registry
        arguments = registry._replace_sensitive_data(arguments, agent.sensitive_data, page_url)
    values = arguments.model_dump()
    typed = [values[_TYPED[name]]] if _TYPED.get(name) in values else []
    try:
        ToolCall(session, name, values).check_arguments(page_url if typed else None, typed)
    except Blocked as notice:
        return str(notice)
    return None
