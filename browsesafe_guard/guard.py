"""The one path that every entry point takes: content, passages, scores, policy, verdict."""

import asyncio
import os
import secrets
import time

from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.scoring import Detector
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.events import log_decision
from browsesafe_guard.policy.decide import block_notice, decide, resolve_thresholds
from browsesafe_guard.policy.schema import Policy, load_policy
from browsesafe_guard.reading import Reader, Reading
from browsesafe_guard.verdict import Action, Content, Verdict
from browsesafe_guard.views import VIEWS
from browsesafe_guard.views.content import choose_view, decode, encode_like, is_media
from browsesafe_guard.views.json import json_problem
from browsesafe_guard.views.redact import redact
from browsesafe_guard.views.warn import add_warning, can_carry_warning

_REDACTION_ROUNDS = 3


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
        return self._scan(content, view, url, client, content_type, can_warn=True)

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

    def _scan(
        self,
        content: Content,
        view: str | None,
        url: str | None,
        client: str | None,
        content_type: str | None,
        *,
        can_warn: bool,
    ) -> Verdict[Content]:
        if not isinstance(content, str | bytes):
            raise TypeError(f"content must be str or bytes, not {type(content).__name__}")
        is_by_label = view is None
        view = choose_view(view, content_type)
        deadline = time.monotonic() + self._policy.limits.max_seconds
        encoding, text = "", None
        try:
            if is_by_label and is_media(content_type):
                raise Unreadable("images, sound, video and PDFs are not read")
            encoding, text = self._text_of(content, content_type)
        except Unreadable as error:
            reading = Reading(None, unscanned=(str(error),))
        else:
            if is_by_label and view == "json" and json_problem(text):
                view = "text"  # servers put that label on JSONP, JSON Lines and error pages
            reading = self._reader.read(text, view, deadline)

        would, rule = decide(
            self._policy, self._thresholds[view], reading.score, unscanned=bool(reading.unscanned)
        )
        if would == "warn" and not (can_warn and can_carry_warning(view)):
            would = "redact"
        would, changed = self._carry_out(would, text, view, reading, deadline)
        action = would if self._policy.enforce else "allow"
        reference = secrets.token_hex(8)
        readable: Content | str = content
        if action == "block":
            readable = block_notice(rule, reference, reading.unscanned)
        elif action != "allow" and isinstance(content, bytes):
            readable = encode_like(content, encoding, changed)
        elif action != "allow":
            readable = changed

        is_found = reading.score is not None and reading.score >= self._injected_from[view]
        verdict = Verdict(
            action=action,
            would=would,
            injected=is_found or (None if reading.unscanned else False),
            score=reading.score,
            findings=reading.findings(),
            content=readable,
            unscanned=reading.unscanned,
            rule=rule,
            id=reference,
        )
        log_decision(verdict, view, url, client)
        return verdict

    def _text_of(self, content: str | bytes, content_type: str | None) -> tuple[str, str]:
        limit = self._policy.limits.max_bytes
        if len(content) > limit:
            raise Unreadable(f"larger than {limit} bytes (limits.max_bytes)")
        return ("", content) if isinstance(content, str) else decode(content, content_type)

    def _carry_out(
        self, action: Action, text: str | None, view: str, reading: Reading, deadline: float
    ) -> tuple[Action, str]:
        """The changed text of a warning or redaction; `block` where that cannot be made."""
        if action in ("allow", "block"):
            return action, ""
        if text is None:
            return "block", ""
        if action == "warn":
            return action, add_warning(text, view)
        # Removing a passage gives its neighbours new neighbours, so the result is read again.
        for _ in range(_REDACTION_ROUNDS):
            if reading.unscanned:
                break
            text = redact(text, view, (passage for passage, _ in reading.suspects))
            reading = self._reader.read(text, view, deadline)
            if not reading.suspects and not reading.unscanned:
                return action, text
        return "block", ""
