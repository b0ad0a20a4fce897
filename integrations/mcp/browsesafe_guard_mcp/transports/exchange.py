"""What a server says to one request over Streamable HTTP."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.wire import Json

SESSION_ID, LAST_EVENT_ID = "mcp-session-id", "last-event-id"


class Event(NamedTuple):
    """One without a message tells the client from where, and when, to resume a broken stream."""

    message: Json | None
    id: str = ""
    retry: int | None = None


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    events: AsyncIterator[Event]


class Endpoint(Protocol):
    """A server as an HTTP client meets it. The names of headers are in lower case."""

    def exchange(
        self, method: str, headers: Mapping[str, str], message: Json | None = None
    ) -> AbstractAsyncContextManager[Reply]: ...


async def events_of(*messages: Json) -> AsyncIterator[Event]:
    for message in messages:
        yield Event(message)


def failure(status: int, request: Json | None, why: str, code: int = wire.INTERNAL_ERROR) -> Reply:
    return Reply(status, {}, events_of(wire.error((request or {}).get("id"), why, code)))
