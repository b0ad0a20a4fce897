"""The one path that every entry point takes: content, passages, scores, policy, verdict."""

import asyncio
import copy
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from browsesafe_guard.audit.events import log_decision
from browsesafe_guard.audit.log import AuditLog, as_record, withholding_secrets
from browsesafe_guard.documents.charsets import choose_view
from browsesafe_guard.documents.opening import Opener
from browsesafe_guard.documents.unread import Unread
from browsesafe_guard.engine.outcome import Decided, conclude, refuse_outgoing
from browsesafe_guard.engine.scoring import Reader, Reading, Sieve, why_unread
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.outbound.flagged import Flagged
from browsesafe_guard.policy.outbound.rules import OutboundRules, Outgoing
from browsesafe_guard.policy.rules import Origin, Rules
from browsesafe_guard.policy.schema import Policy, load_policy
from browsesafe_guard.policy.thresholds import Rulebook
from browsesafe_guard.verdict import Content, Verdict
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.vision.layout import PageText


class Guard:
    """Scans content and applies a policy. Safe to share between threads and tasks.

    `policy` is a preset's name, a file or a Policy. `model` is a bundle's folder,
    `hf:org/name[@revision]` or the URL of a detector service. `device` is `auto`, `cpu` or
    `cuda`. `audit` is a file to append a record of each decision to. Raises ValueError if any
    of them cannot be used.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] | Policy = "balanced",
        model: str | os.PathLike[str] | None = None,
        device: str = "auto",
        audit: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = load_policy(policy)
        self._audit = None if audit is None else AuditLog(Path(audit))
        self._opener = Opener(model, device, settings.judge)
        self._adopt(settings)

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
        return self._record(self._decide(content, view, Origin(url, client, content_type)))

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

    @property
    def _reader(self) -> Reader:
        return self._opener.reader

    def _adopt(self, policy: Policy) -> None:
        self._rules = Rules(policy)
        self._outbound = OutboundRules(policy)
        self._book: Rulebook | None = None
        with suppress(Unreadable):  # a service that is down; the first scan asks it again
            self._rulebook()

    def _with_policy(self, policy: Policy) -> "Guard":
        """A guard that shares this one's model, caches and log. Scans under way are untouched."""
        other = copy.copy(self)
        other._opener = self._opener.with_judge(policy.judge)
        other._adopt(policy)
        return other

    def _rulebook(self) -> Rulebook:
        manifest, book = self._reader.detector.manifest, self._book
        if book is None or book.manifest is not manifest:
            if book is not None:
                self._reader.forget()  # a service has changed its model
            self._book = book = Rulebook(self._rules, manifest, uses_ocr=not self._reader.image)
        return book

    def _record(self, decided: Decided) -> Verdict[Any]:
        verdict, evidence = withholding_secrets(*decided, self._outbound)
        log_decision(verdict, evidence.view, evidence.origin.url, evidence.origin.client)
        if self._audit is not None:
            self._audit.write(as_record(verdict, evidence, self._rules))
        return decided.verdict

    def _decide_outgoing(
        self, outgoing: Outgoing, flagged: Flagged, client: str | None = None
    ) -> Decided | None:
        """None if the outbound policy has nothing against it. The caller makes the record."""
        rules = self._outbound
        if not rules.is_on or (objection := rules.objection(outgoing, flagged)) is None:
            return None
        return refuse_outgoing(outgoing, objection, client, is_enforced=rules.is_enforced)

    def _decide(
        self,
        content: str | bytes,
        view: str | None,
        origin: Origin,
        *,
        can_warn: bool = True,
        can_redact: bool = True,
        page_text: PageText | None = None,
    ) -> Decided:
        """`scan` without the record, which is for the caller to make."""
        if not isinstance(content, str | bytes):
            raise TypeError(f"content must be str or bytes, not {type(content).__name__}")
        chosen = choose_view(view, origin.content_type)
        if view and chosen == SCREENSHOT and isinstance(content, str):
            raise TypeError("a screenshot must be the bytes of an image, not a str")
        limits = self._rules.policy.limits
        deadline = time.monotonic() + limits.max_seconds
        try:
            book = self._rulebook()

            def sieve(view: str) -> Sieve:
                return book.sieve(view, self._rules.applicable(origin, view))

            def read(text: str, view: str) -> Reading:
                read_as = "text" if view == SCREENSHOT else view
                return self._reader.read(text, read_as, sieve(view), deadline)

            opened = self._opener.open(
                content, view, origin.content_type, page_text, read, sieve, limits, deadline
            )
        except Exception as error:  # whatever broke, the content was not read
            return self._unread(content, chosen, origin, why_unread(error, chosen))
        applicable = self._rules.applicable(origin, opened.view)
        return conclude(
            content, opened, origin, applicable, book, can_warn=can_warn, can_redact=can_redact
        )

    def _unread(self, content: str | bytes, view: str, origin: Origin, why: str) -> Decided:
        """The decision on content of which nothing could be read."""
        applicable = self._rules.applicable(origin, view)
        return conclude(content, Unread(view, why), origin, applicable, self._book)
