"""Put what the agent sends to the outbound policy."""

import dataclasses
import time
from dataclasses import dataclass, field
from typing import Any

from browsesafe_guard.audit.evidence import Evidence
from browsesafe_guard.documents.contents import contents_of
from browsesafe_guard.engine.client import Client
from browsesafe_guard.engine.outcome import Outcome, unscored_verdict
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.engine.scoring import why_unread
from browsesafe_guard.errors import too_large
from browsesafe_guard.policy.decide import Decision
from browsesafe_guard.policy.outbound.marks import would_save_mark
from browsesafe_guard.policy.outbound.rules import (
    CALL,
    MESSAGE,
    ON_MARK,
    REASONS,
    TYPING,
    Objection,
    Outgoing,
)
from browsesafe_guard.policy.rules import Origin, RuleSettings
from browsesafe_guard.support.codings import coding_of, decompress
from browsesafe_guard.support.pacing import time_limit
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
        self,
        pipeline: Pipeline,
        client: Client,
        outgoing: Outgoing,
        objection: Objection,
        *,
        is_enforced: bool,
    ) -> None:
        self._pipeline, self._client, self._outgoing = pipeline, client, outgoing
        what = {TYPING: "input", MESSAGE: "message", CALL: "call"}.get(outgoing.method, "request")
        decision = Decision("block", objection.rule)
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
        origin = _origin(self._client, self._outgoing)
        evidence = Evidence("text", origin, outbound=method, approved=approved)
        return self._pipeline.record(Outcome(verdict, evidence), self._client)


def hold_request(pipeline: Pipeline, client: Client, outgoing: Outgoing) -> HeldRequest | None:
    watches_marks = _watches_marks(pipeline, client, outgoing)
    if not (pipeline.policy.outbound.is_on or watches_marks):
        return None
    outgoing, inside = opened(pipeline, outgoing, needs_inside=watches_marks)
    keys = outgoing
    if outgoing.method == TYPING:  # a secret can be typed key by key, or in pieces
        url, earlier = client.typed
        before = (earlier if url == outgoing.url else b"") + b"\n" * (len(outgoing.body) > 1)
        keys = outgoing._replace(body=before + outgoing.body)
    objection = pipeline.outbound.objection(keys, client.flagged, inside)
    if objection and pipeline.policy.enforces_outbound:
        return HeldRequest(pipeline, client, outgoing, objection, is_enforced=True)
    if watches_marks and would_save_mark(outgoing, inside):
        mark = Objection(_settings(pipeline, client, outgoing).key(ON_MARK), REASONS[ON_MARK])
        is_enforced = pipeline.policy.outbound.enforce is not False  # the mark itself was enforced
        return HeldRequest(pipeline, client, outgoing, mark, is_enforced=is_enforced)
    if objection:
        return HeldRequest(pipeline, client, outgoing, objection, is_enforced=False)
    if outgoing.method == TYPING:
        client.typed = outgoing.url, keys.body[-_TYPED_TAIL:]
    return None


def needs_body(pipeline: Pipeline, client: Client, outgoing: Outgoing) -> bool:
    """A mark is sent by accident, so a body that is too large to search for one may pass."""
    length = _header(outgoing, "content-length") or ""
    fits = not length.isdecimal() or float(length) <= pipeline.policy.limits.max_bytes
    return pipeline.outbound.needs_body(outgoing) or (
        fits and _watches_marks(pipeline, client, outgoing)
    )


def opened(
    pipeline: Pipeline, outgoing: Outgoing, *, needs_inside: bool = False
) -> tuple[Outgoing, list[bytes]]:
    """With its body decompressed; and the text of the files in that, if it must be searched."""
    limits, inside = pipeline.policy.limits, list[bytes]()
    if not outgoing.body or outgoing.unread:
        return outgoing, inside
    # The headers of a message are those of its handshake, and say nothing of it.
    head = outgoing._replace(headers=()) if outgoing.method == MESSAGE else outgoing
    try:
        if len(outgoing.body) > limits.max_bytes:
            raise too_large(limits.max_bytes)
        body = decompress(outgoing.body, coding_of(head.headers), limits.max_bytes)
        outgoing = outgoing._replace(body=body)
        if needs_inside or pipeline.outbound.needs_body(outgoing):
            with time_limit(time.monotonic() + limits.max_seconds):
                for text in contents_of(body, _header(head, "content-type"), limits):
                    inside.append(text)  # what came before a locked member is searched too
    except Exception as error:  # whatever broke, the body was not searched in full
        outgoing = outgoing._replace(unread=why_unread(error))
    return outgoing, inside


def _watches_marks(pipeline: Pipeline, client: Client, outgoing: Outgoing) -> bool:
    if not client.marked.could_get(outgoing):
        return False
    return _settings(pipeline, client, outgoing).on_mark == "block"


def _settings(pipeline: Pipeline, client: Client, outgoing: Outgoing) -> RuleSettings:
    return pipeline.rules.matching(_origin(client, outgoing), "").whole


def _origin(client: Client, outgoing: Outgoing) -> Origin:
    return Origin(outgoing.url, client.name, tool=outgoing.tool)


def _header(outgoing: Outgoing, name: str) -> str | None:
    return next((value for key, value in outgoing.headers if key.lower() == name), None)
