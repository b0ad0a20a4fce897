"""One response on its way through: the steps that every way of inspecting it is made of."""

import time
from collections.abc import Callable
from typing import Any

from mitmproxy import http

from browsesafe_guard import Verdict
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.flows import url_of
from browsesafe_guard.mitm.responses.steps import (
    Abort,
    Answer,
    Await,
    Begin,
    Receive,
    Result,
    Send,
    Steps,
)
from browsesafe_guard.mitm.state import ProxyState


class Exchange:
    """A response, the bytes of it that are held, and the session's check on it."""

    def __init__(self, state: ProxyState, flow: http.HTTPFlow, response: http.Response) -> None:
        self.state, self.flow, self.response = state, flow, response
        self.session, self.url = state.session_of(flow), url_of(flow.request)
        self.limits = self.session.policy.limits
        self.content_type = max(response.headers.get_all("content-type"), key=len, default=None)
        self.check = self.session.response(self.url, self.content_type)
        self.label = self.check.label
        self.held = bytearray()
        self._reserved = 0
        self._has_begun = False

    def hold(self, size: int) -> Steps[None]:
        """Receive until that much is held, or the body ends."""
        deadline = None
        while len(self.held) < size and (data := (yield Receive())):
            self.held += data
            self.reserve(len(self.held))
            if deadline and time.monotonic() > deadline:
                raise Unreadable("the body was still arriving after limits.max_seconds")
            deadline = deadline or time.monotonic() + max(self.limits.max_seconds, 1)

    def take_held(self) -> bytes:
        data, self.held = bytes(self.held), bytearray()
        self.reserve(0)
        return data

    def reserve(self, size: int) -> None:
        """Count this many bytes against the proxy's memory. Raises Overloaded."""
        self.state.capacity.hold(self._reserved, size)
        self._reserved = size

    def in_thread(
        self, scan: Callable[..., Result], *arguments: Any, may_refuse: bool = False
    ) -> Steps[Result]:
        run = self.state.capacity.run
        result: Result = yield Await(
            lambda: run(self.session, scan, *arguments, may_refuse=may_refuse)
        )
        return result

    def send(self, data: bytes) -> Steps[None]:
        if not self._has_begun:
            self._has_begun = True
            yield Begin(self.response)
        yield Send(data)

    def relay(self) -> Steps[None]:
        yield from self.send(self.take_held())
        while data := (yield Receive()):
            yield Send(data)

    def admit(self, kind: str) -> Steps[None]:
        self.state.metrics.unscanned.labels(kind).inc()
        yield from self.stop_if_blocked(self.check.admit(kind))
        self.response.headers.add(f"{replies.PREFIX}unscanned", kind)

    def give_up(self, why: str) -> Steps[None]:
        """Returns only if the policy lets through what was not read."""
        verdict = self.session.unread(why, self.url, self.content_type)
        yield from self.stop_if_blocked(verdict)
        if self._has_begun:  # it was sent decoded so far, and cannot go on as it comes
            yield Abort()
        replies.mark(self.response, verdict)

    def stop_if_blocked(self, verdict: Verdict[Any] | None) -> Steps[None]:
        if verdict is not None and verdict.action == "block":
            yield from self.stop_with(replies.refusal(verdict, self.flow.request, self.label))

    def stop_with(self, response: http.Response) -> Steps[None]:
        """Never returns: either step ends the inspection."""
        yield Abort() if self._has_begun else Answer(response, response.raw_content or b"")
