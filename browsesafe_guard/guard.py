"""The one path that every entry point takes: content, passages, scores, policy, verdict."""

import asyncio
import os
import secrets
import time
from typing import Any, NamedTuple

from browsesafe_guard.content.screenshot import LazyOcr, Screenshot
from browsesafe_guard.content.text import Text
from browsesafe_guard.content.unread import Unread
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.scoring import Detector
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.events import log_decision
from browsesafe_guard.policy.decide import block_notice, decide, resolve_thresholds
from browsesafe_guard.policy.schema import Policy, load_policy
from browsesafe_guard.reading import Reader, why_unread
from browsesafe_guard.verdict import Content, Verdict
from browsesafe_guard.views import SCREENSHOT, VIEWS
from browsesafe_guard.views.content import choose_view
from browsesafe_guard.vision.layout import PageText

_ILLEGIBLE = "the image has text that could not be read"


class Decided(NamedTuple):
    verdict: Verdict[Any]
    view: str


class Guard:
    """Scans content and applies a policy. Safe to share between threads and tasks.

    `policy` is a preset's name, a file or a Policy. `model` is a bundle's folder or
    `hf:org/name[@revision]`. `device` is `auto`, `cpu` or `cuda`. Raises ValueError if any of
    them cannot be used.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] | Policy = "balanced",
        model: str | os.PathLike[str] | None = None,
        device: str = "auto",
    ) -> None:
        self._policy = load_policy(policy)
        folder, manifest = open_bundle(model)
        calibrations = {view: manifest.calibration_for(view) for view in VIEWS}
        self._injected_from = {view: calibrations[view].injected for view in VIEWS}
        self._thresholds = {
            view: resolve_thresholds(self._policy, manifest.name, calibrations[view].threshold)
            for view in VIEWS
        }
        everything = self._policy.judge == "everything"
        detector = Detector(folder, manifest, device, judge_everything=everything)
        detector.self_test()
        lowest = {v: min(self._injected_from[v], *self._thresholds[v].values()) for v in VIEWS}
        self._reader = Reader(detector, lowest)
        self._ocr = LazyOcr(detector.provider)

    def scan(
        self,
        content: Content,
        view: str | None = None,
        url: str | None = None,
        client: str | None = None,
        *,
        content_type: str | None = None,
    ) -> Verdict[Content]:
        """Decide what the agent may read of `content`. Needs a view or a content type."""
        verdict, view = self._decide(content, view, content_type)
        log_decision(verdict, view, url, client)
        return verdict

    async def ascan(
        self,
        content: Content,
        view: str | None = None,
        url: str | None = None,
        client: str | None = None,
        *,
        content_type: str | None = None,
    ) -> Verdict[Content]:
        """`scan`, in a thread, so that the event loop goes on."""
        return await asyncio.to_thread(
            lambda: self.scan(content, view, url, client, content_type=content_type)
        )

    def _decide(
        self,
        content: Content,
        view: str | None,
        content_type: str | None = None,
        *,
        can_warn: bool = True,
        page_text: PageText | None = None,
    ) -> Decided:
        """`scan` without the log event, which is for the caller to send."""
        read = self._read(content, view, content_type, page_text)
        reading = read.reading
        scored_as = "text" if read.view == SCREENSHOT else read.view
        would, rule = decide(
            self._policy,
            self._thresholds[scored_as],
            reading.score,
            unscanned=bool(reading.unscanned),
            illegible=read.has_illegible_text,
        )
        if would == "warn" and not (can_warn and read.can_warn):
            would = "redact"
        readable: str | bytes | None = content
        if would in ("warn", "redact"):
            readable = read.warned() if would == "warn" else read.redacted()
        if readable is None:
            would = "block"
        action = would if self._policy.enforce else "allow"
        reference = secrets.token_hex(8)
        unscanned = reading.unscanned + (_ILLEGIBLE,) * read.has_illegible_text
        if action == "allow":
            readable = content
        elif action == "block":
            readable = block_notice(rule, reference, unscanned)

        is_found = reading.score is not None and reading.score >= self._injected_from[scored_as]
        verdict: Verdict[Any] = Verdict(
            action=action,
            would=would,
            injected=is_found or (None if unscanned else False),
            score=reading.score,
            findings=read.findings(),
            content=readable,
            unscanned=unscanned,
            rule=rule,
            id=reference,
        )
        return Decided(verdict, read.view)

    def _read(
        self,
        content: str | bytes,
        given_view: str | None,
        content_type: str | None,
        page_text: PageText | None,
    ) -> Text | Screenshot | Unread:
        if not isinstance(content, str | bytes):
            raise TypeError(f"content must be str or bytes, not {type(content).__name__}")
        view = choose_view(given_view, content_type)
        if given_view and view == SCREENSHOT and isinstance(content, str):
            raise TypeError("a screenshot must be the bytes of an image, not a str")
        limits, reader = self._policy.limits, self._reader
        deadline = time.monotonic() + limits.max_seconds
        try:
            if len(content) > limits.max_bytes:
                raise Unreadable(f"larger than {limits.max_bytes} bytes (limits.max_bytes)")
            if view == SCREENSHOT and isinstance(content, bytes):
                ocr = self._ocr.get()
                return Screenshot(content, page_text, ocr, reader, limits.max_pixels, deadline)
            return Text(content, view, content_type, reader, deadline, is_by_label=not given_view)
        except Exception as error:  # whatever broke, the content was not read
            return Unread(view, why_unread(error, view))
