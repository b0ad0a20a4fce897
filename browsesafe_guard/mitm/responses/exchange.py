"""One response on its way through: the steps that every way of inspecting it is made of."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from mitmproxy import http

from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.guard import Guard
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.flows import client_of, origin_of
from browsesafe_guard.mitm.operation.capacity import Capacity
from browsesafe_guard.mitm.operation.metrics import Metrics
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
from browsesafe_guard.mitm.seen import Seen
from browsesafe_guard.policy.decide import REFUSED_KIND, refusal_notice
from browsesafe_guard.policy.outbound.flagged import Flagged
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.verdict import Verdict


class Services(NamedTuple):
    guard: Callable[[], Guard]
    """The one with the newest policy: a stream can outlive many."""
    capacity: Capacity
    metrics: Metrics
    seen: Seen
    flagged_by_client: Cache[Flagged]
    flagged: Flagged
    """One client's, in what `of` returns."""

    def of(self, flow: http.HTTPFlow) -> "Services":
        """A client is a user name, or an address where there is none."""
        name = client_of(flow)
        key = digest(f"user {name}" if name else f"address {flow.client_conn.peername[0]}")
        flagged = self.flagged_by_client.get_many([key]).get(key)
        if flagged is None:
            self.flagged_by_client.put_many({key: (flagged := Flagged())})
        return self._replace(flagged=flagged)

    def record(self, guard: Guard, decided: Decided) -> Verdict[Any]:
        if guard._outbound.settings.refuse_flagged and not decided.evidence.outbound:
            self.flagged.note(*decided)
        self.metrics.count(decided.verdict)
        return guard._record(decided)

    def admit(self, kind: str, origin: Origin) -> Verdict[Any] | None:
        """Count what gets no full scan. There is a verdict only if the policy refuses its kind."""
        guard = self.guard()
        self.metrics.unscanned.labels(kind).inc()
        if guard._outbound.settings.refuse_flagged:
            self.flagged.note_site(origin.url)
        if kind not in guard._rules.policy.proxy.refuse:
            return None
        why = f"content of the kind {kind} is not scanned"
        is_enforced = guard._rules.applicable(origin, "text").whole.enforce
        return self.refuse(REFUSED_KIND, why, origin, is_enforced=is_enforced)

    def refuse(self, rule: str, why: str, origin: Origin, *, is_enforced: bool) -> Verdict[Any]:
        """Record a refusal that rests on no scan."""
        guard = self.guard()
        verdict, evidence = guard._unread(b"", "text", origin, why)
        refusal = dataclasses.replace(
            verdict,
            action="block" if is_enforced else "allow",
            would="block",
            rule=rule,
            content=refusal_notice(why, rule, verdict.id),
        )
        return self.record(guard, Decided(refusal, evidence))


class Exchange:
    def __init__(self, services: Services, flow: http.HTTPFlow, response: http.Response) -> None:
        self.services, self.flow, self.response = services.of(flow), flow, response
        self.guard = services.guard()
        self.limits = self.guard._rules.policy.limits
        labels = response.headers.get_all("content-type")
        self.origin = origin_of(flow, max(labels, key=len, default=None))
        self.label = self.origin.label or ""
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
        self.services.capacity.hold(self._reserved, size)
        self._reserved = size

    def in_thread(self, scan: Callable[..., Result], *arguments: Any) -> Steps[Result]:
        result: Result = yield Await(lambda: self.services.capacity.run(scan, *arguments))
        return result

    def record(self, decided: Decided) -> Verdict[Any]:
        return self.services.record(self.guard, decided)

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
        yield from self.stop_if_blocked(self.services.admit(kind, self.origin))
        self.response.headers.add(f"{replies.PREFIX}unscanned", kind)

    def give_up(self, why: str) -> Steps[None]:
        """Returns only if the policy lets through what was not read."""
        verdict = self.record(self.guard._unread(b"", "text", self.origin, why))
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
