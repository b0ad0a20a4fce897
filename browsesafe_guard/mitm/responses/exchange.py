"""One response on its way through: the steps that every way of inspecting it is made of."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from mitmproxy import http

from browsesafe_guard import Session, Verdict
from browsesafe_guard.engine.responses import AssessedBody, Body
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
from browsesafe_guard.policy.outbound.rules import ONLY_ASK


class Exchange:
    """A response, the bytes of it that are held, and the session's check on it."""

    def __init__(self, state: ProxyState, flow: http.HTTPFlow, response: http.Response) -> None:
        self.state, self.flow, self.response = state, flow, response
        self.session = state.session_of(flow).answering(flow.request.method, response.status_code)
        self.url = url_of(flow.request)
        # 503 asks the client to try again, and the site would then act twice.
        self.may_be_repeated = flow.request.method in ONLY_ASK
        self.limits = self.session.policy.limits
        self.content_type = max(response.headers.get_all("content-type"), key=len, default=None)
        self.check = self.session.response(self.url, self.content_type)
        self.label = self.check.label
        self.held = bytearray()
        self._reserved = 0
        self._has_begun = self._is_head_clean = False

    def check_head(self) -> Steps[None]:
        fields = (
            (name.decode(errors="replace"), value.decode(errors="replace"))
            for name, value in self.response.headers.fields
        )
        if text := self.check.new_head(self.response.data.reason.decode(errors="replace"), fields):
            may_refuse = self.may_be_repeated
            verdict = yield from self.in_thread(self.check.check_head, text, may_refuse=may_refuse)
            yield from self.apply(verdict)
        self._is_head_clean = True

    def hold(self, size: int, until: bytes | None = None) -> Steps[None]:
        """Receive until that much is held, or those bytes are, or the body ends."""
        deadline = None
        while len(self.held) < size and not (until and until in self.held):
            if not (data := (yield Receive())):
                break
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

    def assess(self, body: Body) -> Steps[AssessedBody]:
        method, status = self.flow.request.method, self.response.status_code
        scan = partial(_assess, body, self.url, self.content_type, method, status)
        run, may_refuse = self.state.capacity.run_anywhere, self.may_be_repeated
        assessed: AssessedBody = yield Await(
            lambda: run(self.session, scan, size=len(body.raw), may_refuse=may_refuse)
        )
        return assessed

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
        yield from self.apply(self.check.admit(kind))
        self.response.headers.add(f"{replies.PREFIX}unscanned", kind)

    def give_up(self, why: str) -> Steps[None]:
        """Returns only if the policy lets through what was not read."""
        yield from self.apply(self.session.unread(why, self.url, self.content_type))
        if self._has_begun:  # it was sent decoded so far, and cannot go on as it comes
            yield Abort()

    def apply(self, verdict: Verdict[Any] | None) -> Steps[None]:
        """Returns unless it blocks."""
        if verdict is None:
            return
        if verdict.action == "block":
            refusal = replies.refusal(verdict, self.flow.request, self.label)
            replies.carry_over(self.response, refusal, is_head_clean=self._is_head_clean)
            yield from self.stop_with(refusal)
        replies.mark(self.response, verdict)

    def stop_with(self, response: http.Response) -> Steps[None]:
        """Never returns: either step ends the inspection."""
        yield Abort() if self._has_begun else Answer(response, response.raw_content or b"")


def _assess(
    body: Body, url: str, content_type: str | None, method: str, status: int, session: Session
) -> AssessedBody:
    """It may run in a worker, with a session of that process."""
    return session.answering(method, status).response(url, content_type).assess_body(body)
