"""What an inspection asks of the stream that runs it.

An inspection is a generator of these, so that it reads from top to bottom, and so that the
steps which need no waiting cost no turn of the event loop.
"""

from collections.abc import Awaitable, Callable, Generator
from typing import Any, NamedTuple, TypeVar

from mitmproxy import http

Result = TypeVar("Result")


class Receive(NamedTuple):
    """Answered with the bytes that have come since, or with none at the end of the body."""


class Await(NamedTuple):
    """Answered with the result, or the error is raised."""

    start: Callable[[], Awaitable[Any]]


class Answer(NamedTuple):
    """Send a whole response."""

    response: http.Response
    body: bytes


class Begin(NamedTuple):
    """Send the headers. The body follows by `Send`, and ends when the inspection does."""

    response: http.Response


class Send(NamedTuple):
    data: bytes


class KeepTrailers(NamedTuple):
    """They are never scanned, so they are dropped unless this is asked."""


class Abort(NamedTuple):
    """Break off a body that has begun, so that the client can tell that it is not whole."""


Step = Receive | Await | Answer | Begin | Send | KeepTrailers | Abort
Steps = Generator[Step, Any, Result]
