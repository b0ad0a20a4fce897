"""A guard at work on one target: where its scans run, and who hears of them."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from browsesafe_guard.audit.events import logger
from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.guard import Guard
from browsesafe_guard.playwright.either_api import is_async, resolved, run_now
from browsesafe_guard.policy.outbound.flagged import Flagged
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import Verdict

Result = TypeVar("Result")


Site = tuple[str, int | None]


@dataclass
class Trail:
    """What the outbound policy remembers of one context."""

    flagged: Flagged = field(default_factory=Flagged)
    approved_sites: set[Site] = field(default_factory=set)
    cleared_loads: set[tuple[Site, str]] = field(default_factory=set)
    """Sites and rules that a `goto` under way has been let past."""
    has_files: bool = False
    has_secret_file: bool = False
    """Of those that were put into a page. The browser does not show where they go from there."""
    typed_at: str = field(default="", repr=False)
    typed: bytes = field(default=b"", repr=False)


@dataclass(eq=False)
class Checker:
    target: Any
    guard: Guard
    on_verdict: Callable[[Verdict[Any]], object] | None
    approve: Callable[[Any], object] | None = None
    trail: Trail = field(default_factory=Trail)
    on_flagged: Callable[[], Awaitable[None]] | None = None
    by_context: dict[object, "Checker"] = field(default_factory=dict)
    """Under a browser's checker: what one context has read must not hold back another."""
    loads: deque[tuple[str, Verdict[Any] | None]] = field(default_factory=lambda: deque(maxlen=256))
    """The URLs that the load hook checked last, with the verdict if it blocked them."""
    last_event: asyncio.Future[None] | None = None
    """Done once every event so far has been checked and handed to its handler."""
    _tasks: set[asyncio.Future[Any]] = field(default_factory=set)

    @property
    def watches_requests(self) -> bool:
        settings = self.guard._outbound.settings
        return settings.has_limits or not self.trail.flagged.is_empty()

    def within(self, context: Any) -> "Checker":
        if context not in self.by_context:
            shared = (self.target, self.guard, self.on_verdict, self.approve)
            self.by_context[context] = Checker(*shared, on_flagged=self.on_flagged)
            context.once("close", lambda _: self.by_context.pop(context, None))
        return self.by_context[context]

    async def work(self, scan: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(scan) if is_async(self.target) else scan()

    async def check(
        self, content: Any, view: str | None, url: str | None, content_type: str | None = None
    ) -> Verdict[Any]:
        origin = Origin(url, content_type=content_type)
        return await self.report(await self.work(lambda: self.guard._decide(content, view, origin)))

    async def report(self, decided: Decided) -> Verdict[Any]:
        self.guard._record(decided)
        if self.guard._outbound.settings.refuse_flagged and not decided.evidence.outbound:
            self.trail.flagged.note(*decided)
            if decided.evidence.destinations and self.on_flagged is not None:
                await self.on_flagged()
        if self.on_verdict is not None:
            try:
                await resolved(self.on_verdict(decided.verdict))
            except Exception:  # an observer's fault must not undo a decision
                logger().exception("on_verdict failed", id=decided.verdict.id)
        return decided.verdict

    def report_if_flagged(self, decided: Decided | None) -> None:
        """For properties, events and errors, whose clean verdicts would drown all others."""
        if decided is None or (decided.verdict.would == "allow" and not decided.verdict.unscanned):
            return
        if is_async(self.target) and _is_loop_running():
            self.in_background(self.report(decided))
        else:
            run_now(self.report(decided))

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
