"""A guard at work on one target: where its scans run, and who hears of them."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from browsesafe_guard import Channel, Guard, Session, Verdict
from browsesafe_guard.audit.events import logger
from browsesafe_guard.playwright.either_api import is_async, resolved, run_now
from browsesafe_guard.support.calls import in_thread

Result = TypeVar("Result")


Site = tuple[str, int | None]

VALUES = Channel("redaction")
"""A program may go on to use a value, so it gets no warning. The verdict has that."""
INCIDENTAL_VALUES = Channel("redaction", records_clean=False, asks=False)
"""Properties, events and errors. They are many, and some hold up the event loop."""


@dataclass
class SendingState:
    """What was approved in one context, and what was put into its pages."""

    approved_sites: set[Site] = field(default_factory=set)
    cleared_loads: set[tuple[Site, str]] = field(default_factory=set)
    """Sites and rules that a `goto` under way has been let past."""
    has_files: bool = False
    has_secret_file: bool = False
    """Of those that were put into a page. The browser does not show where they go from there."""


@dataclass(eq=False)
class Checker:
    """A session, with the thread that its scans run in and the program's callbacks."""

    target: Any
    guard: Guard
    session: Session
    on_verdict: Callable[[Verdict[Any]], object] | None = None
    approve: Callable[[Any], object] | None = None
    sending: SendingState = field(default_factory=SendingState)
    hold_requests: Callable[[], Awaitable[None]] | None = None
    """Has the browser hold requests, if a session has begun to watch them."""
    by_context: dict[object, "Checker"] = field(default_factory=dict)
    """Under a browser's checker: what one context has read must not hold back another."""
    loads: deque[tuple[str, Verdict[Any] | None]] = field(default_factory=lambda: deque(maxlen=256))
    """The URLs that the load hook checked last, with the verdict if it blocked them."""
    notices: deque[tuple[str, Verdict[Any]]] = field(default_factory=lambda: deque(maxlen=256))
    """The last of those that were blocked."""
    has_findings: bool = False
    last_event: asyncio.Future[None] | None = None
    """Done once every event so far has been checked and handed to its handler."""
    _tasks: set[asyncio.Future[Any]] = field(default_factory=set)

    def within(self, context: Any) -> "Checker":
        if context not in self.by_context:
            session = self.guard.session(task=self.session.task)
            shared = (self.target, self.guard, session, self.on_verdict, self.approve)
            self.by_context[context] = Checker(*shared, hold_requests=self.hold_requests)
            context.once("close", lambda _: self.by_context.pop(context, None))
        return self.by_context[context]

    async def work(self, scan: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        if is_async(self.target):
            return await in_thread(scan, *arguments, **options)
        return scan(*arguments, **options)

    async def check(
        self, content: Any, view: str | None, url: str | None, **facts: Any
    ) -> Verdict[Any]:
        return await self.report(await self.work(self.session.check, content, view, url, **facts))

    async def suspects(self, page: str, view: str, url: str | None) -> bool:
        """Whether a whole page may hold a withheld record. If not, its HTML needs no scan."""
        preview = self.session.through(Channel("neither", asks=False)).preview
        return self.has_findings or bool((await self.work(preview, page, view, url)).findings)

    def note_load(self, url: str, verdict: Verdict[Any]) -> None:
        is_blocked = verdict.action == "block"
        self.loads.append((url, verdict if is_blocked else None))
        if is_blocked:
            self.notices.append((url, verdict))

    async def report(self, verdict: Verdict[Any]) -> Verdict[Any]:
        """The session has recorded it. These follow here, since they need Playwright's thread."""
        self.has_findings |= bool(verdict.findings)
        if verdict.findings and self.hold_requests is not None:
            await self.hold_requests()
        if self.on_verdict is not None:
            try:
                await resolved(self.on_verdict(verdict))
            except Exception:  # an observer's fault must not undo a decision
                logger().exception("on_verdict failed", id=verdict.id)
        return verdict

    def report_unless_clean(self, verdict: Verdict[Any] | None) -> None:
        if verdict is None or verdict.is_clean:
            return
        if is_async(self.target) and _is_loop_running():
            self.in_background(self.report(verdict))
        else:
            run_now(self.report(verdict))

    def in_background(self, work: Awaitable[Result]) -> asyncio.Future[Result]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)  # the loop itself holds only a weak reference
        task.add_done_callback(self._tasks.discard)
        return task

    async def events_delivered(self) -> None:
        if self.last_event is not None and not self.last_event.done():
            await asyncio.shield(self.last_event)


def _is_loop_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
