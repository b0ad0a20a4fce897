"""Check what a browser-use agent reads, and what it sends."""

from importlib import import_module
from typing import Any
from weakref import WeakSet

from browser_use import Agent

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import default_guard

__all__ = ["protect"]

_protected: WeakSet[Any] = WeakSet()


def protect(agent: Any, guard: Guard | None = None, *, second_opinion: Any = False) -> None:
    """Check the pages, screenshots and action results that `agent` gives its models from now on.

    `second_opinion` is True to ask the agent's own model about doubtful text, or another model of
    any kind that the agent's `llm` may be.
    """
    if not isinstance(agent, Agent):
        raise TypeError(f"protect takes a browser_use.Agent, not {type(agent).__name__}")
    if agent in _protected:
        raise ValueError("this agent is already protected")
    # The two share a name and nothing else, so neither's hooks can be imported beside the other.
    version = "v0" if hasattr(Agent, "multi_act") else "v1"
    session = (guard or default_guard()).session("browser-use")
    import_module(f"{__name__}.{version}.hooks").Hooks(agent, session, second_opinion).install()
    _protected.add(agent)
