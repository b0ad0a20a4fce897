"""Check an HTTP response on the wire, where media passes and only the prose in it is read."""

import dataclasses
import hashlib
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from browsesafe_guard.documents import formats, media
from browsesafe_guard.documents.charsets import starts_as_binary
from browsesafe_guard.documents.document import Content
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.engine import Engine
from browsesafe_guard.engine.envelopes import envelope_of, is_harmless, with_notice
from browsesafe_guard.engine.heads import head_text
from browsesafe_guard.engine.notices import new_reference
from browsesafe_guard.engine.outcome import Outcome, unscored_verdict
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.policy.decide import PRIVATE_ADDRESS, REFUSED_KIND, Decision
from browsesafe_guard.policy.rules import Origin, RuleSettings
from browsesafe_guard.support.codings import decompress
from browsesafe_guard.verdict import Verdict

_LARGEST_REMEMBERED = 1 << 20  # it is hashed on the proxy's event loop
_LONGEST_NEAR_MISS = 4000
_CODE = ("javascript", "ecmascript", "jscript", "/css")
_INSIDE_OTHER_DATA = Channel("neither", records_clean=False, asks=False)

Use = Literal["reading", "saving", "script", "code", "installing"]
"""What the client wants a body for. `script` is a request by a page's own script."""


class Body(NamedTuple):
    """A whole body, as it came."""

    raw: bytes
    coding: str | None
    use: Use


class AssessedBody(NamedTuple):
    """What a body turned out to be. It has not been recorded, and may come from another process."""

    outcome: Outcome | None
    """None for media whose prose is clean."""
    edited: bytes | None = None
    """What the client gets in its place. If it is blocked, this is its envelope."""
    media_kind: str | None = None
    is_pdf: bool = False
    key: bytes | None = None
    """Set if it may be recalled."""


class ResponseCheck:
    """The questions that a proxy has about one response. `assess_` and `check_` take long."""

    head_bytes = formats.HEAD_BYTES
    """How much of a body `media_kind` needs."""

    def __init__(self, engine: Engine, client: Client, origin: Origin) -> None:
        self._engine, self._client, self._origin = engine, client, origin
        self.label = origin.label or ""

    # What passes without a full scan.

    def is_exempt(self) -> bool:
        return self._engine.pipeline.rules.exempts(self._origin.url or "")

    def is_enforced(self) -> bool:
        return self._settings().enforce

    def refuses_unread(self) -> bool:
        return self.is_enforced() and self._settings().on_unscanned == "block"

    def allows_binary(self, use: Use) -> bool:
        """Most of a large package is left unread anyway."""
        allowed = self._settings().allow_binary
        return allowed == "always" or (allowed == "embedded" and use == "installing")

    def may_be_media(self) -> bool:
        return media.may_be_media(self.label)

    def media_kind(self, head: bytes, *, is_from_start: bool) -> str | None:
        return media.media_kind(head[: self.head_bytes], self.label, is_from_start=is_from_start)

    def is_binary(self, head: bytes) -> bool:
        return self.may_be_media() and starts_as_binary(head[: self.head_bytes])

    def admit(self, kind: str) -> Verdict[Any] | None:
        """There is a verdict only if the policy refuses its kind."""
        policy = self._engine.pipeline.policy
        if policy.outbound.refuse_flagged:
            self._client.flagged.note_site(self._origin.url)
        if kind not in policy.proxy.refuse:
            return None
        why = f"content of the kind {kind} is not scanned"
        return self._refuse(REFUSED_KIND, why, is_enforced=self.is_enforced())

    def refuse_private_address(self, why: str) -> Verdict[Any]:
        return self._refuse(PRIVATE_ADDRESS, why, is_enforced=True)

    # Text inside other data, which cannot be edited there. If it is clean, it gets no verdict.

    def prose_in(self, data: bytes) -> tuple[str, int]:
        """The sentences in a piece of media, and how many bytes come before an unfinished one."""
        return media.prose_in(data), len(data) - media.unfinished_run(data)

    def check_prose(self, prose: str) -> Verdict[Any] | None:
        outcome = self._assess_prose(self._engine.pipeline, prose)
        return self.record(AssessedBody(outcome))

    def new_head(self, reason: str, headers: Iterable[tuple[str, str]]) -> str | None:
        """The text of a head, unless it was clean before."""
        text = head_text(reason, headers)
        key = self._head_key(self._engine.pipeline, text)
        return None if key and self._engine.clean_responses.get(key) else text

    def check_head(self, text: str) -> Verdict[Any] | None:
        pipeline = self._engine.pipeline
        outcome = pipeline.assess(Content(text, "text"), self._origin, _INSIDE_OTHER_DATA)
        if not outcome.verdict.is_clean:
            return pipeline.record(outcome, self._client)
        if (key := self._head_key(pipeline, text)) and _may_recall(outcome):
            self._engine.clean_responses.put(key, _without_text(outcome))
        return None

    # A whole body.

    def recall(self, body: Body) -> AssessedBody | None:
        """A new verdict on a body that was clean before, without a scan."""
        key = self._body_key(self._engine.pipeline, body)
        if key is None or (earlier := self._engine.clean_responses.get(key)) is None:
            return None
        verdict = dataclasses.replace(earlier.verdict, id=new_reference())
        return AssessedBody(Outcome(verdict, earlier.evidence._replace(seconds={})))

    def assess_body(self, body: Body) -> AssessedBody:
        """Raises Unreadable if the content coding cannot be undone."""
        pipeline, content_type = self._engine.pipeline, self._origin.content_type or ""
        data = decompress(body.raw, body.coding, pipeline.policy.limits.max_bytes)
        if kind := media.media_kind(data, self.label):
            return AssessedBody(self._assess_prose(pipeline, media.prose_in(data)), None, kind)
        content = Content(data, None, content_type, is_for_installer=body.use == "installing")
        outcome = pipeline.assess(content, self._origin, self._channel(body.use))
        verdict, is_pdf = outcome.verdict, formats.is_pdf(data, content_type)
        if verdict.action == "block":
            shows_marks = body.use == "script" and self._settings().on_blocked_record == "redact"
            return AssessedBody(outcome, self._envelope(data, verdict) if shows_marks else None)
        edited = verdict.content if outcome.evidence.has_mark else None
        key = self._body_key(pipeline, body) if _may_recall(outcome) and not is_pdf else None
        return AssessedBody(_without_text(outcome), edited, None, is_pdf, key)  # type: ignore[arg-type]

    def record(self, assessed: AssessedBody) -> Verdict[Any] | None:
        if assessed.outcome is None:
            return None
        if assessed.key:
            self._engine.clean_responses.put(assessed.key, assessed.outcome)
        if assessed.edited is not None:
            self._client.marked.note(self._origin.url, None)
        return self._engine.pipeline.record(assessed.outcome, self._client)

    def _channel(self, use: Use) -> Channel:
        """A warning goes into the body only where that is shown, and not parsed or kept."""
        if use == "code" or self.label.endswith(_CODE):
            return Channel("neither", shows_media=False)
        is_shown = use == "reading" and formats.is_shown_as_text(self.label)
        is_shown |= use == "script" and self.label == "text/html"
        return Channel("warning" if is_shown else "redaction", shows_media=False)

    def _envelope(self, data: bytes, verdict: Verdict[Any]) -> bytes | None:
        if not verdict.findings or not formats.is_json(text := data.decode(errors="replace")):
            return None
        envelope = envelope_of(text)
        if not is_harmless(self._engine.pipeline, self._origin, envelope):
            return None
        return with_notice(envelope, verdict).encode()

    def _assess_prose(self, pipeline: Pipeline, prose: str) -> Outcome | None:
        if not prose:
            return None
        outcome = pipeline.assess(Content(prose, "text"), self._origin, _INSIDE_OTHER_DATA)
        return None if outcome.verdict.is_clean else outcome

    def _settings(self) -> RuleSettings:
        return self._engine.pipeline.rules.matching(self._origin, "text").whole

    def _head_key(self, pipeline: Pipeline, text: str) -> bytes | None:
        """Without rules, a head that is clean at one URL is clean at all."""
        origin = self._origin if pipeline.policy.rules else None
        return _key(pipeline, ("head", origin), text.encode(errors="replace"))

    def _body_key(self, pipeline: Pipeline, body: Body) -> bytes | None:
        return _key(pipeline, (self._origin, body.coding, body.use), body.raw)

    def _refuse(self, rule: str, why: str, *, is_enforced: bool) -> Verdict[Any]:
        pipeline, went_through = self._engine.pipeline, self._origin.went_through
        verdict = unscored_verdict(
            Decision("block", rule),
            why,
            is_enforced=is_enforced,
            unscanned=(why,),
            went_through=went_through,
        )
        unread = pipeline.unread(Content(b""), self._origin, why)
        return pipeline.record(unread._replace(verdict=verdict), self._client)


def _key(pipeline: Pipeline, setting: object, data: bytes) -> bytes | None:
    if len(data) > _LARGEST_REMEMBERED or pipeline.thresholds is None:
        return None
    context = (pipeline.rules.version, pipeline.thresholds.model_version, setting)
    return hashlib.sha256(ascii(context).encode() + data).digest()


def _may_recall(outcome: Outcome) -> bool:
    """Not what has findings, since an exception can expire, nor what a call has cleared."""
    verdict, near_miss = outcome.verdict, outcome.evidence.near_miss
    is_short = not near_miss or len(near_miss.text) < _LONGEST_NEAR_MISS
    return verdict.is_clean and not verdict.findings and not verdict.second_opinion and is_short


def _without_text(outcome: Outcome) -> Outcome:
    """The proxy has the body already, and the log quotes no passage that merely came close."""
    verdict, evidence = outcome
    others = tuple(dataclasses.replace(other, text="") for other in evidence.others)
    return Outcome(dataclasses.replace(verdict, content=""), evidence._replace(others=others))
