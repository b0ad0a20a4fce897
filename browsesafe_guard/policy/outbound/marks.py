"""Agents save what they read. Where a mark stands for removed text, that would destroy the text."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from browsesafe_guard.policy.outbound.rules import CALL, Outgoing
from browsesafe_guard.policy.outbound.secrets import Needle, first_in
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.support.places import address_of
from browsesafe_guard.verdict import REMOVED

_REMEMBERED = 10_000
_TOOLS = digest("")
_MARKS = [
    Needle(words)
    for words in (REMOVED.strip("()"), "browsesafe-guard warning", "browsesafe-guard end mark")
]


class MarkedSources:
    """The sites and tools from which one client has been given a mark."""

    def __init__(self) -> None:
        self._sources: Cache[bool] = Cache(_REMEMBERED)

    def is_empty(self) -> bool:
        return not len(self._sources)

    def note(self, url: str | None, tool: str | None) -> None:
        self._sources.put_many(dict.fromkeys(_keys([url], bool(tool)), True))

    def could_get(self, outgoing: Outgoing) -> bool:
        """Whether it takes data to one of them."""
        is_call = bool(outgoing.tool) or outgoing.method == CALL
        if self.is_empty() or not (is_call or outgoing.sends_data):
            return False
        return bool(self._sources.get_many(_keys(outgoing.urls, is_call)))


def would_save_mark(outgoing: Outgoing, inside: Iterable[bytes]) -> bool:
    """A model must be told what the agent has read, marks and all, and saves none of it."""
    has_mark = first_in([*outgoing.parts(), *inside], _MARKS) is not None
    return has_mark and not (outgoing.tool is None and _is_for_a_model(outgoing.body))


def _keys(urls: Iterable[str | None], is_tool: bool) -> Iterator[bytes]:
    """Tools count as one: an agent reads with `get_issue`, and saves with `update_issue`."""
    if is_tool:
        yield _TOOLS
    for host, port, _ in map(address_of, urls):
        if host:
            site = host.removeprefix("www.").removeprefix("api.")
            yield digest(f"{site} {None if port in (80, 443) else port}")


def _is_for_a_model(body: bytes) -> bool:
    """By its shape, since a model's API can be at any address, even that of the application."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        return False
    if not isinstance(request, dict):
        return False
    return (
        ("model" in request and not request.keys().isdisjoint(("messages", "input", "prompt")))
        or _lists(request.get("messages"), "role")  # Azure and Bedrock name the model in the URL
        or _lists(request.get("contents"), "parts")  # Gemini
        or _lists(request.get("requests"), "params")  # Anthropic's batches
        or request.get("type") in ("conversation.item.create", "response.create")  # Realtime
        or not request.keys().isdisjoint(("clientContent", "toolResponse"))  # Gemini Live
    )


def _lists(value: Any, key: str) -> bool:
    return isinstance(value, list) and any(isinstance(x, dict) and key in x for x in value)
