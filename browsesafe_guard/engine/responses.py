"""Check an HTTP response on the wire, where media passes and only the prose in it is read."""

import dataclasses
import hashlib
from typing import Any, NamedTuple

from browsesafe_guard.documents import formats, media
from browsesafe_guard.documents.document import Content
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.engine import Engine
from browsesafe_guard.engine.notices import new_reference
from browsesafe_guard.engine.outcome import unscored_verdict
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.policy.decide import PRIVATE_ADDRESS, REFUSED_KIND, Decision
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.support.codings import decompress
from browsesafe_guard.verdict import Verdict

_LARGEST_REMEMBERED = 1 << 20  # it is hashed on the proxy's event loop
_LONGEST_NEAR_MISS = 4000


class CheckedBody(NamedTuple):
    """What a whole body turned out to be. Media whose prose is clean has no verdict."""

    verdict: Verdict[Any] | None
    media_kind: str | None = None
    is_pdf: bool = False


class ResponseCheck:
    """The questions that a proxy has about one response. Only the `check_` methods take long."""

    head_bytes = formats.HEAD_BYTES
    """How much of a body `media_kind` needs."""

    def __init__(self, engine: Engine, client: Client, origin: Origin) -> None:
        self._engine, self._client, self._origin = engine, client, origin
        self.label = origin.label or ""

    def is_exempt(self) -> bool:
        return self._engine.pipeline.rules.exempts(self._origin.url or "")

    def is_enforced(self) -> bool:
        return self._engine.pipeline.rules.matching(self._origin, "text").whole.enforce

    def may_be_media(self) -> bool:
        return media.may_be_media(self.label)

    def media_kind(self, head: bytes, *, is_from_start: bool) -> str | None:
        return media.media_kind(head[: self.head_bytes], self.label, is_from_start=is_from_start)

    def admit(self, kind: str) -> Verdict[Any] | None:
        """Pass it without a full scan. There is a verdict only if the policy refuses its kind."""
        policy = self._engine.pipeline.policy
        if policy.outbound.refuse_flagged:
            self._client.flagged.note_site(self._origin.url)
        if kind not in policy.proxy.refuse:
            return None
        why = f"content of the kind {kind} is not scanned"
        return self._refuse(REFUSED_KIND, why, is_enforced=self.is_enforced())

    def refuse_private_address(self, why: str) -> Verdict[Any]:
        return self._refuse(PRIVATE_ADDRESS, why, is_enforced=True)

    def prose_in(self, data: bytes) -> tuple[str, int]:
        """The sentences in a piece of media, and how many bytes come before an unfinished one."""
        return media.prose_in(data), len(data) - media.unfinished_run(data)

    def check_prose(self, prose: str) -> Verdict[Any] | None:
        """Text inside other data cannot be edited there. Harmless metadata gets no verdict."""
        if not prose:
            return None
        content = Content(prose, "text", self.label)
        channel = Channel("neither", records_clean=False)
        verdict = self._engine.pipeline.check(content, self._origin.url, self._client, channel)
        return None if verdict.is_clean else verdict

    def recall(self, raw: bytes, coding: str | None) -> Verdict[Any] | None:
        """A new verdict on a body that was clean before, without a scan."""
        pipeline = self._engine.pipeline
        key = self._key(pipeline, raw, coding)
        if key is None or (earlier := self._engine.clean_responses.get(key)) is None:
            return None
        verdict = dataclasses.replace(earlier.verdict, id=new_reference())
        return pipeline.record(earlier._replace(verdict=verdict), self._client)

    def check_body(self, raw: bytes, coding: str | None) -> CheckedBody:
        """Raises Unreadable if the content coding cannot be undone."""
        pipeline, content_type = self._engine.pipeline, self._origin.content_type or ""
        key = self._key(pipeline, raw, coding)
        body = decompress(raw, coding, pipeline.policy.limits.max_bytes)
        if kind := media.media_kind(body, self.label):
            return CheckedBody(self.check_prose(media.prose_in(body)), kind)
        is_page = formats.is_shown_as_text(content_type)  # all else is for a program
        channel = Channel("warning" if is_page else "redaction", shows_media=False)
        outcome = pipeline.assess(Content(body, None, content_type), self._origin, channel)
        verdict, near_miss = outcome.verdict, outcome.evidence.near_miss
        is_pdf = formats.is_pdf(body, content_type)
        is_short = not near_miss or len(near_miss.text) < _LONGEST_NEAR_MISS
        # Not what has findings: an exception that spares them can expire.
        if key and verdict.is_clean and not verdict.findings and is_short and not is_pdf:
            without_body = dataclasses.replace(verdict, content="")
            self._engine.clean_responses.put(key, outcome._replace(verdict=without_body))
        return CheckedBody(pipeline.record(outcome, self._client), is_pdf=is_pdf)

    def _key(self, pipeline: Pipeline, raw: bytes, coding: str | None) -> bytes | None:
        if len(raw) > _LARGEST_REMEMBERED or pipeline.thresholds is None:
            return None
        context = (pipeline.rules.version, pipeline.thresholds.model_version, coding, self._origin)
        return hashlib.sha256(ascii(context).encode() + raw).digest()

    def _refuse(self, rule: str, why: str, *, is_enforced: bool) -> Verdict[Any]:
        pipeline, decision = self._engine.pipeline, Decision("block", rule)
        verdict = unscored_verdict(decision, why, is_enforced=is_enforced, unscanned=(why,))
        unread = pipeline.unread(Content(b""), self._origin, why)
        return pipeline.record(unread._replace(verdict=verdict), self._client)
