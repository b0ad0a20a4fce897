"""Put what the agent sends to the outbound policy."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from browsesafe_guard.audit.log import Evidence
from browsesafe_guard.engine.client import Client
from browsesafe_guard.engine.outcome import Outcome, unscored_verdict
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.errors import Unreadable, too_large
from browsesafe_guard.policy.decide import Decision
from browsesafe_guard.policy.outbound.rules import MESSAGE, TYPING, Objection, Outgoing
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.support.codings import coding_of, decompress
from browsesafe_guard.verdict import Verdict

_TYPED_TAIL = 4096  # bytes


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """What a person is asked to approve. It is not for the agent: a page may have written `url`."""

    url: str = field(repr=False)
    method: str
    rule: str
    id: str


class HeldRequest:
    """A request that the policy objects to. Nothing is recorded until it is settled."""

    def __init__(
        self, pipeline: Pipeline, client: Client, outgoing: Outgoing, objection: Objection
    ) -> None:
        self._pipeline, self._client, self._outgoing = pipeline, client, outgoing
        what = {TYPING: "input", MESSAGE: "message"}.get(outgoing.method, "request")
        decision, is_enforced = Decision("block", objection.rule), pipeline.policy.enforces_outbound
        self.verdict = unscored_verdict(decision, objection.why, is_enforced=is_enforced, what=what)
        url = pipeline.outbound.masked(outgoing.url)
        self.refusal = Refusal(
            url=url, method=outgoing.method, rule=objection.rule, id=self.verdict.id
        )

    def settle(self, *, approved: bool = False) -> Verdict[Any]:
        """Record it. It may be sent unless the verdict's action is `block`."""
        verdict = dataclasses.replace(self.verdict, action="allow") if approved else self.verdict
        url, method = self._outgoing[:2]
        if method == TYPING and verdict.action != "block":
            self._client.typed = url, b""  # or every later key would be objected to as well
        evidence = Evidence(
            "text", Origin(url, self._client.name), outbound=method, approved=approved
        )
        return self._pipeline.record(Outcome(verdict, evidence), self._client)


def hold_request(pipeline: Pipeline, client: Client, outgoing: Outgoing) -> HeldRequest | None:
    if not pipeline.policy.outbound.is_on:
        return None
    outgoing = _decoded(outgoing, pipeline.policy.limits.max_bytes)
    if outgoing.method == TYPING:  # a secret can be typed key by key, or in pieces
        url, earlier = client.typed
        before = (earlier if url == outgoing.url else b"") + b"\n" * (len(outgoing.body) > 1)
        outgoing = outgoing._replace(body=before + outgoing.body)
    if objection := pipeline.outbound.objection(outgoing, client.flagged):
        return HeldRequest(pipeline, client, outgoing, objection)
    if outgoing.method == TYPING:
        client.typed = outgoing.url, outgoing.body[-_TYPED_TAIL:]
    return None


def _decoded(outgoing: Outgoing, max_bytes: int) -> Outgoing:
    """The headers of a message are those of its handshake, and say nothing of it."""
    if not outgoing.body or outgoing.unread or outgoing.method == MESSAGE:
        return outgoing
    try:
        if len(outgoing.body) > max_bytes:
            raise too_large(max_bytes)
        return outgoing._replace(
            body=decompress(outgoing.body, coding_of(outgoing.headers), max_bytes)
        )
    except Unreadable as error:
        return outgoing._replace(unread=str(error))
