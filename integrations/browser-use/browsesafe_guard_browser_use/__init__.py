"""Check what a browser-use agent reads."""

from typing import Any

from browser_use import Agent

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import ResultChecker, default_guard
from browsesafe_guard_browser_use.hooks import Hooks

__all__ = ["protect"]


def protect(agent: Agent[Any, Any], guard: Guard | None = None) -> None:
    """Check the pages, screenshots and action results that `agent` gives its models from now on."""
    if not isinstance(agent, Agent):
        raise TypeError(f"protect takes a browser_use.Agent, not {type(agent).__name__}")
    if isinstance(getattr(agent.multi_act, "__self__", None), Hooks):
        raise ValueError("this agent is already protected")
    Hooks(agent, ResultChecker((guard or default_guard()).session("browser-use"))).install()
